"""Results in the one shape that the commands, the dashboard and datasets show."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from analysis.answers import Answers
from analysis.raters import sole
from analysis.reliability import Agreement
from analysis.summary import Summary
from analysis.wording import counted, listed


@dataclass(frozen=True)
class Excluded:
    raters: int
    votes: int

    @classmethod
    def among(cls, answers: Answers) -> Self:
        excluded = np.concatenate([part.heads.excluded for part in answers.parts.values()])
        return cls(answers.column("rater")[excluded].distinct(), answers.excluded_votes)


@dataclass(frozen=True)
class Results:
    """The statistics of some votes, and what a reader must know about where those came from.

    `warnings` of a careless crowd, and then `caveats`, come before any number. `look` says what it costs to see the
    results of a study that has not closed. A file of votes has no `study`, `state` or `missing` images, but may have
    `notes` on how it was read. Where votes came from several `sources`, each has its own summary as well.
    """

    summary: Summary
    agreements: dict[str | None, Agreement]
    excluded: Excluded
    simulated: bool
    warnings: list[str]
    caveats: list[str]
    study: str | None = None
    state: str | None = None
    look: str | None = None
    missing: dict[str, dict[str, int]] = field(default_factory=dict)
    votes_on_withdrawn: int = 0
    notes: list[str] = field(default_factory=list)
    sources: dict[str, Summary] = field(default_factory=dict)

    @property
    def agreement(self) -> Agreement | None:
        return sole(self.agreements)

    @property
    def lacking(self) -> dict[str, dict[str, int]]:
        """The part of `missing` whose pairs are left out. A withdrawn image's pairs keep their votes."""
        reasons = {method: {k: n for k, n in why.items() if k != "withdrawn"} for method, why in self.missing.items()}
        return {method: why for method, why in reasons.items() if why}

    @property
    def withdrawals(self) -> str:
        """A sentence on withdrawn images, or nothing if there are none."""
        numbers = {method: why["withdrawn"] for method, why in self.missing.items() if "withdrawn" in why}
        if not numbers:
            return ""
        images = listed([f"{counted(number, 'image')} of {method}" for method, number in numbers.items()], len(numbers))
        it = "it" if sum(numbers.values()) == 1 else "them"
        votes = self.votes_on_withdrawn
        kept = f"the {counted(votes, 'vote')} already cast on {it} still {'counts' if votes == 1 else 'count'}"
        return f"We withdrew {images} from voting; {kept if votes else f'no counted vote is on {it}'}."

    def to_dict(self) -> dict[str, Any]:
        """The same as flat, plain data, ready for JSON."""
        return {
            "study": self.study,
            "state": self.state,
            "simulated": self.simulated,
            "warnings": self.warnings,
            "caveats": self.caveats,
            "look": self.look,
            **self.summary.to_dict(),
            "notes": self.notes + self.summary.notes,
            "agreement": self.agreement and asdict(self.agreement),
            "agreements": [{"criterion": criterion, **asdict(each)} for criterion, each in self.agreements.items()],
            "excluded": asdict(self.excluded),
            "missing": self.missing,
            "votes_on_withdrawn": self.votes_on_withdrawn,
            "sources": [{"source": name, **summary.to_dict()} for name, summary in self.sources.items()],
        }
