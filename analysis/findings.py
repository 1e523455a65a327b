"""All the statistics of a study in one object, which tables and figures are drawn from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from analysis.correlations import vote_correlations
from analysis.raters import Agreement, Influence, agreements, describe_raters, influence, sole
from analysis.scores import UnmatchedScores, best_of_n, score_means, scorer_agreement
from analysis.summary import Summary, summarise
from analysis.votes import encode


@dataclass(frozen=True)
class Findings:
    """`unscreened` counts excluded votes too, and is None where there are none. Tables without input are empty."""

    summary: Summary
    unscreened: Summary | None
    agreements: dict[str | None, Agreement]
    influence: list[Influence]
    raters: pl.DataFrame
    score_means: pl.DataFrame
    scorer_agreement: pl.DataFrame
    scorer_correlations: pl.DataFrame
    best_of_n: pl.DataFrame
    lower_is_better: Collection[str]

    @property
    def agreement(self) -> Agreement | None:
        """None where the votes are on several criteria, which have one each in `agreements`."""
        return sole(self.agreements)


def examine(
    votes: Any,
    *,
    scores: Any = None,
    candidates: Any = None,
    selectors: Mapping[str, str] | None = None,
    lower_is_better: Collection[str] = (),
    **design: Any,
) -> Findings:
    """Run every analysis. `design` holds the keywords of `summarise`; analysis.scores describes the others."""
    coded = encode(votes)
    summary = summarise(coded, **design)
    pairs = list(dict.fromkeys((comparison.a, comparison.b) for comparison in summary.comparisons))
    kept, alpha, nothing = coded.counted(), summary.alpha, pl.DataFrame()
    unscreened = None
    if summary.excluded_votes:
        everyone = replace(coded, excluded=np.zeros(len(coded), dtype=bool))
        # The study is no further along its plan for counting everyone.
        planned = summary.planned_votes and -(-summary.planned_votes * len(everyone.counted()) // max(len(kept), 1))
        design.update(comparisons=pairs, planned_votes=planned)
        unscreened = summarise(everyone, **design)
    with_people = nothing
    if scores is not None:
        looks: dict[str, Any] = {"live": summary.live, "planned_votes": summary.planned_votes, "alpha": alpha}
        try:
            with_people = scorer_agreement(kept, scores, selectors, lower_is_better, **looks)
        except UnmatchedScores as error:
            summary = replace(summary, notes=[*summary.notes, str(error)])
    return Findings(
        summary=summary,
        unscreened=unscreened,
        agreements=agreements(kept, pairs),
        influence=influence(kept, pairs),
        raters=describe_raters(votes),
        score_means=nothing if scores is None else score_means(scores, selectors, alpha),
        scorer_agreement=with_people,
        scorer_correlations=vote_correlations(kept, scores, lower_is_better, alpha) if with_people.height else nothing,
        best_of_n=nothing if candidates is None else best_of_n(candidates, selectors or {}, lower_is_better, alpha),
        lower_is_better=lower_is_better,
    )
