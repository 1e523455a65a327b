"""Everything that a table of votes says about its methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from analysis.boundary import Boundary
from analysis.comparisons import Comparison, Identical, compare, corrected, sides_by_criterion
from analysis.ranking import Ranking, rank
from analysis.votes import Pair, Votes, encode
from analysis.wording import counted, interval_name


@dataclass(frozen=True)
class Summary:
    """`votes`, `raters` and `prompts` count what the results rest on; the last two are None where never given."""

    votes: int
    raters: int | None
    prompts: int | None
    excluded_votes: int
    alpha: float
    live: bool
    planned_votes: int | None
    comparisons: list[Comparison]
    rankings: list[Ranking]
    notes: list[str]

    @property
    def criteria(self) -> list[str | None]:
        return list(dict.fromkeys(each.criterion for each in self.comparisons))

    @property
    def methods(self) -> set[str]:
        """Those that have votes."""
        return {method for each in self.comparisons if each.votes for method in (each.a, each.b)}

    @property
    def family(self) -> int:
        """How many comparisons Holm's correction is over."""
        return sum(each.votes > 0 for each in self.comparisons)

    @property
    def intervals(self) -> str:
        return interval_name(self.alpha, self.live)

    def on(self, criterion: str | None) -> "Summary":
        """The same with only one criterion's comparisons and rankings."""
        comparisons = [each for each in self.comparisons if each.criterion == criterion]
        rankings = [each for each in self.rankings if each.criterion == criterion]
        return replace(self, comparisons=comparisons, rankings=rankings)

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data, ready for JSON."""
        comparisons = [
            {"a": each.a, "b": each.b, **_plain(each), "categories": [_plain(part) for part in each.categories]}
            for each in self.comparisons
        ]
        rankings = [
            [{**_plain(standing), "criterion": ranking.criterion} for standing in ranking.standings]
            for ranking in self.rankings
        ]
        return {**vars(self), "comparisons": comparisons, "rankings": rankings, "notes": list(self.notes)}


def _plain(record: object) -> dict[str, Any]:
    return {name: list(value) if type(value) is tuple else value for name, value in vars(record).items()}


def _notes(given: Votes, votes: Votes, rankings: list[Ranking]) -> list[str]:
    notes = []
    for name, column in (("rater", votes.rater), ("prompt", votes.prompt)):
        unknown = np.count_nonzero(~column.known)
        if unknown:
            which = "The votes name" if unknown == len(votes) else f"{unknown:,} of the votes name"
            notes.append(
                f"{which} no {name}, so the intervals cannot account for votes that share one and may be too narrow."
            )
    mirrored = int(np.count_nonzero((given.left == given.right) & ~given.excluded))
    if mirrored:
        notes.append(f"Left out: {counted(mirrored, 'vote')} on a method against itself.")
    for criterion, groups in groupby(rankings, attrgetter("criterion")):
        remarks = [ranking.note for ranking in groups]
        if len(remarks) > 1:
            unlinked = f"No votes link these {len(remarks):,} groups of methods, so compare scores within a group only."
            remarks.insert(0, unlinked)
        notes += [f"{criterion}: {remark}" if criterion else remark for remark in remarks if remark]
    return notes


def summarise(
    votes: Any,
    *,
    comparisons: Sequence[Pair] | None = None,
    identical: Identical | None = None,
    identical_by_category: Mapping[str, Identical] | None = None,
    live: bool = False,
    planned_votes: int | None = None,
    alpha: float = 0.05,
) -> Summary:
    """Win rates, tests and rankings, with intervals for new raters and new prompts.

    Args:
        votes: A polars or pandas frame, or a mapping of columns: `rater`, `prompt`, `left`, `right` and `choice`
            (left, right, tie or both_bad), and optionally `category`, `criterion` and `excluded`. Each criterion has
            its own results, and excluded votes are not counted.
        comparisons: The pairs `(a, b)` to report first, in order, with or without votes. Any other pair has its
            leader as `a`.
        identical: For a pair, how many of its image pairs are identical, and how many there are in all.
        identical_by_category: The same for each category.
        live: Give intervals and p-values that stay valid however often they are looked at.
        planned_votes: With `live`, the number of counted votes (on each criterion) that was fixed before the first
            look. Intervals are then far narrower at that size, and somewhat wider well before it or past it.
        alpha: One minus the intervals' level.
    """
    given = encode(votes)
    kept = given.counted()
    rankings = rank(kept, live=live, planned_votes=planned_votes, alpha=alpha)
    results = []
    for criterion, (part, pairs) in sides_by_criterion(kept, comparisons).items():
        boundary = Boundary.after(len(part), alpha, live, planned_votes)
        results += compare(part, criterion, pairs, identical or {}, identical_by_category or {}, boundary)
    notes = _notes(given, kept, rankings)
    if rankings and any(each.identical_share for each in results):
        notes.append("The ranking rests on votes alone: unlike the overall rates, it leaves identical pairs out.")
    return Summary(
        votes=len(kept),
        raters=kept.rater.distinct() or (None if len(kept) else 0),
        prompts=kept.prompt.distinct() or (None if len(kept) else 0),
        excluded_votes=int(given.excluded.sum()),
        alpha=alpha,
        live=live,
        planned_votes=planned_votes if live else None,
        comparisons=corrected(results),
        rankings=rankings,
        notes=notes,
    )


def decided(summary: Summary) -> list[Pair]:
    """The comparisons that adaptive dealing may stop: those whose live p-value passes Holm's correction."""
    if not summary.live:
        raise ValueError("Stopping early is valid only on a summary made with live=True.")
    return [(c.a, c.b) for c in summary.comparisons if c.p_holm is not None and c.p_holm < summary.alpha]
