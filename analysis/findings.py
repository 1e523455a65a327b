"""All the statistics of a study in one object, which tables and figures are drawn from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from analysis.answers import encode_answers
from analysis.correlations import vote_correlations
from analysis.raters import Influence, RatingInfluence, agreements, describe_raters, influence, rating_influence, sole
from analysis.reliability import Agreement
from analysis.scores import UnmatchedScores, best_of_n, score_means, scorer_agreement
from analysis.summary import Summary, summarise


@dataclass(frozen=True)
class Findings:
    """`unscreened` counts excluded votes too, and is None where there are none. Tables without input are empty."""

    summary: Summary
    unscreened: Summary | None
    agreements: dict[str | None, Agreement]
    influence: list[Influence]
    rating_influence: list[RatingInfluence]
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
    coded = encode_answers(votes)
    summary = summarise(coded, **design)
    pairs = list(dict.fromkeys((each.a, each.b) for each in summary.tests))
    kept, alpha, nothing = coded.counted(), summary.alpha, pl.DataFrame()
    unscreened = None
    if summary.excluded_votes:
        everyone = coded.with_everyone()
        # The study is no further along its plan for counting everyone.
        planned = summary.planned_votes and -(-summary.planned_votes * everyone.counted().size // max(kept.size, 1))
        design.update(comparisons=pairs, planned_votes=planned)
        unscreened = summarise(everyone, **design)
    with_people = correlations = nothing
    if scores is not None:
        looks: dict[str, Any] = {"live": summary.live, "planned_votes": summary.planned_votes, "alpha": alpha}
        try:
            with_people = scorer_agreement(kept, scores, selectors, lower_is_better, **looks)
            if with_people.height or summary.means:
                correlations = vote_correlations(kept, scores, lower_is_better, alpha)
        except UnmatchedScores as error:
            summary = replace(summary, notes=[*summary.notes, str(error)])
    return Findings(
        summary=summary,
        unscreened=unscreened,
        agreements=agreements(kept, pairs),
        influence=influence(kept, pairs),
        rating_influence=rating_influence(kept),
        raters=describe_raters(votes),
        score_means=nothing if scores is None else score_means(scores, selectors, alpha),
        scorer_agreement=with_people,
        scorer_correlations=correlations,
        best_of_n=nothing if candidates is None else best_of_n(candidates, selectors or {}, lower_is_better, alpha),
        lower_is_better=lower_is_better,
    )
