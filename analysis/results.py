"""Results in the one shape that the commands, the dashboard and datasets show."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from analysis.raters import Agreement
from analysis.summary import Summary
from analysis.votes import Votes


@dataclass(frozen=True)
class Excluded:
    raters: int
    votes: int

    @classmethod
    def among(cls, votes: Votes) -> Self:
        excluded = votes.where(votes.excluded)
        return cls(excluded.rater.distinct(), len(excluded))


@dataclass(frozen=True)
class Results:
    """The statistics of some votes, and what a reader must know about where those came from.

    `caveats` come before any number. A file of votes has no `study`, `state` or `missing` images, but may have `notes`
    on how it was read.
    """

    summary: Summary
    agreement: Agreement
    excluded: Excluded
    simulated: bool
    caveats: list[str]
    study: str | None = None
    state: str | None = None
    missing: dict[str, dict[str, int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The same as flat, plain data, ready for JSON."""
        return {
            "study": self.study,
            "state": self.state,
            "simulated": self.simulated,
            "caveats": self.caveats,
            **self.summary.to_dict(),
            "notes": self.notes + self.summary.notes,
            "agreement": asdict(self.agreement),
            "excluded": asdict(self.excluded),
            "missing": self.missing,
        }
