"""Everything that a table of votes says about its methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from analysis.answers import Answers, Part, Question, blank, encode_answers
from analysis.boundary import Boundary
from analysis.comparisons import Comparison, Identical, compare
from analysis.differences import Difference, differences
from analysis.intervals import holm, numbers
from analysis.pairing import sides_by_criterion
from analysis.places import MeanRank, PickShare, mean_ranks, pick_shares
from analysis.ranking import Ranking, rank
from analysis.ratings import Mean, means
from analysis.votes import TIE, Pair
from analysis.wording import counted, interval_name

# The lists of a Summary whose entries each belong to one criterion.
RESULTS = ("comparisons", "rankings", "means", "category_means", "differences", "mean_ranks", "picks")


@dataclass(frozen=True)
class Summary:
    """`votes`, `raters` and `prompts` count what the results rest on; the last two are None where never given.

    A vote is one answer to one criterion: a choice, a rating, a whole ranking or a pick. Ratings give `means`,
    `category_means` and `differences`. Every other kind gives `comparisons` and `rankings`; rankings also give
    `mean_ranks`, and picks among several images `picks`.
    """

    votes: int
    raters: int | None
    prompts: int | None
    excluded_votes: int
    alpha: float
    live: bool
    planned_votes: int | None
    baseline: str | None
    questions: list[Question]
    comparisons: list[Comparison]
    rankings: list[Ranking]
    means: list[Mean]
    category_means: list[Mean]
    differences: list[Difference]
    mean_ranks: list[MeanRank]
    picks: list[PickShare]
    notes: list[str]

    @property
    def criteria(self) -> list[str | None]:
        return [each.criterion for each in self.questions]

    @property
    def tests(self) -> list[Comparison | Difference]:
        return [*self.comparisons, *self.differences]

    @property
    def methods(self) -> set[str]:
        """Those that have votes."""
        compared = {method for each in self.comparisons if each.votes for method in (each.a, each.b)}
        return compared | {each.method for each in self.means}

    @property
    def family(self) -> int:
        """How many comparisons and differences Holm's correction is over."""
        return sum(each.votes > 0 for each in self.tests)

    @property
    def intervals(self) -> str:
        return interval_name(self.alpha, self.live)

    def on(self, criterion: str | None) -> "Summary":
        """The same with only one criterion's results."""
        lists = {name: getattr(self, name) for name in ("questions", *RESULTS)}
        kept: dict[str, Any] = {
            name: [each for each in rows if each.criterion == criterion] for name, rows in lists.items()
        }
        return replace(self, **kept)

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data, ready for JSON."""
        plain = _plain(replace(self, rankings=[]))
        plain["comparisons"] = [{"a": each["a"], "b": each["b"], **each} for each in plain["comparisons"]]
        plain["rankings"] = [
            [{**_plain(standing), "criterion": ranking.criterion} for standing in ranking.standings]
            for ranking in self.rankings
        ]
        return plain


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if is_dataclass(value):
        return {name: _plain(each) for name, each in vars(value).items()}
    return list(map(_plain, value))


def _remarks(given: Part, kept: Part) -> Iterator[str]:
    void = int(np.count_nonzero(given.void & ~given.rows.excluded))
    if void and given.kind in ("rank", "pick"):
        yield f"Left out: {counted(void, 'trial')} with only one method."
    elif void:
        yield f"Left out: {counted(void, 'vote')} on a method against itself."
    if not given.scale.given:
        yield (
            f"The scale is taken to run from {given.scale.lowest:g} to {given.scale.highest:g}. If it does not, give "
            "its ends with --scale, or in the columns rating_min and rating_max."
        )
    if kept.kind in ("rank", "pick") and kept.size and kept.marks.sizes.min() < len(np.unique(kept.marks.method)):
        yield (
            f"Not every trial held every method, so a {'mean rank' if kept.kind == 'rank' else 'share of the picks'} "
            "depends on which others a method met. The Bradley-Terry scores allow for that."
        )


def _notes(given: Answers, kept: Answers, rankings: list[Ranking]) -> list[str]:
    notes = []
    for name in ("rater", "prompt"):
        unknown = np.count_nonzero(~kept.column(name).known)
        if unknown:
            which = "The votes name" if unknown == kept.size else f"{unknown:,} of the votes name"
            notes.append(
                f"{which} no {name}, so the intervals cannot account for votes that share one and may be too narrow."
            )
    concerned: dict[str, list[str | None]] = {}
    for criterion, part in given.parts.items():
        for remark in _remarks(part, kept.parts[criterion]):
            concerned.setdefault(remark, []).append(criterion)
    for remark, criteria in concerned.items():
        shared = len(criteria) == len(given.parts) and (len(criteria) == 1 or not remark.startswith("Left out"))
        notes += [remark] if shared else [f"{each or 'No criterion'}: {remark}" for each in criteria]
    for criterion, groups in groupby(rankings, attrgetter("criterion")):
        remarks = [ranking.note for ranking in groups]
        if len(remarks) > 1:
            unlinked = f"No votes link these {len(remarks):,} groups of methods, so compare scores within a group only."
            remarks.insert(0, unlinked)
        notes += [f"{criterion}: {remark}" if criterion else remark for remark in remarks if remark]
    return notes


def _asked(answers: Answers, questions: Sequence[Question]) -> Answers:
    """With `questions` first and in their order, whether or not they have votes."""
    if not questions:
        return answers
    parts = {}
    for question in questions:
        part = answers.parts.get(question.criterion)
        if part is None or not part.size:
            part = blank(question, next(iter(answers.parts.values())).rows)
        elif (part.kind, question.kind) == ("choice", "graded") and not (part.votes.choice < TIE).any():
            part = replace(part, kind="graded")  # Ties have no margin to tell it by.
        parts[question.criterion] = part
    return Answers(parts | {name: part for name, part in answers.parts.items() if part.size and name not in parts})


def _corrected(summary: Summary) -> Summary:
    """The same with `p_holm`. The family is every comparison or difference with votes: one without tests nothing."""
    adjusted = iter(numbers(holm(np.array([each.p_value for each in summary.tests if each.votes], dtype=float))))
    return replace(
        summary,
        comparisons=[replace(each, p_holm=next(adjusted)) if each.votes else each for each in summary.comparisons],
        differences=[replace(each, p_holm=next(adjusted)) if each.votes else each for each in summary.differences],
    )


def summarise(
    votes: Any,
    *,
    comparisons: Sequence[Pair] | None = None,
    identical: Identical | None = None,
    identical_by_category: Mapping[str, Identical] | None = None,
    live: bool = False,
    planned_votes: int | None = None,
    alpha: float = 0.05,
    questions: Sequence[Question] = (),
    baseline: str | None = None,
    majority: bool = False,
) -> Summary:
    """Win rates, means, tests and rankings, with intervals for new raters and new prompts.

    Args:
        votes: A polars or pandas frame, or a mapping of columns: `rater`, `prompt`, and then `left`, `right`, `choice`
            (left, right, tie or both_bad) and, if graded, `margin` (1 or 2); or `method` with a `rating`, a `rank` or
            `picked`. Optional are `category`, `criterion`, `sample`, `trial`, `excluded`, `rating_min` and
            `rating_max`. Each criterion has its own results, and excluded votes are not counted.
        comparisons: The pairs `(a, b)` to report first, in order, with or without votes. Any other pair has its
            leader as `a`.
        identical: For a pair, how many of its items went unshown because their images are identical, and how many
            there are in all.
        identical_by_category: The same for each category.
        live: Give intervals and p-values that stay valid however often they are looked at.
        planned_votes: With `live`, the number of counted votes (on each criterion) that was fixed before the first
            look. Intervals are then far narrower at that size, and somewhat wider well before it or past it.
        alpha: One minus the intervals' level.
        questions: The criteria to report first, in order, with or without votes.
        baseline: The method that the others are set against. Ratings are then compared with it alone.
        majority: Also give each comparison's result by the majority of each item's votes.
    """
    given = _asked(encode_answers(votes), questions)
    kept, same = given.counted(), identical or {}
    found: dict[str, list[Any]] = {name: [] for name in RESULTS}
    found["rankings"] = rank(kept, live=live, planned_votes=planned_votes, alpha=alpha)
    for criterion, pairs in sides_by_criterion(kept, comparisons, baseline).items():
        part = kept.parts[criterion]
        boundary = Boundary.after(part.size, alpha, live, planned_votes)
        if part.kind == "scale":
            overall, by_category = means(part.marks, criterion, part.scale, boundary)
            found["means"] += overall
            found["category_means"] += by_category
            found["differences"] += differences(part.marks, criterion, pairs, part.scale, boundary)
            continue
        found["comparisons"] += compare(part, criterion, pairs, same, identical_by_category or {}, boundary, majority)
        if part.kind == "rank" and part.size:
            found["mean_ranks"] += mean_ranks(part.marks, criterion, same, boundary)
        elif part.kind == "pick" and part.size:
            found["picks"] += pick_shares(part.marks, criterion, same, boundary)
    notes = _notes(given, kept, found["rankings"])
    if found["rankings"] and any(each.identical_share for each in found["comparisons"]):
        notes.append("The ranking rests on votes alone: unlike the overall rates, it leaves identical pairs out.")
    labels = {each.criterion: tuple(each.labels) for each in questions}
    summary = Summary(
        votes=kept.size,
        raters=kept.column("rater").distinct() or (None if kept.size else 0),
        prompts=kept.column("prompt").distinct() or (None if kept.size else 0),
        excluded_votes=given.excluded_votes,
        alpha=alpha,
        live=live,
        planned_votes=planned_votes if live else None,
        baseline=baseline,
        questions=[Question(name, part.kind, labels.get(name, ()), part.size) for name, part in kept.parts.items()],
        notes=notes,
        **found,
    )
    return _corrected(summary)


def decided(summary: Summary) -> list[Pair]:
    """The pairs that adaptive dealing may stop: on every criterion, their live p-value passes Holm's correction."""
    if not summary.live:
        raise ValueError("Stopping early is valid only on a summary made with live=True.")
    undecided = {(each.a, each.b) for each in summary.tests if each.p_holm is None or each.p_holm >= summary.alpha}
    return list(dict.fromkeys((each.a, each.b) for each in summary.tests if (each.a, each.b) not in undecided))
