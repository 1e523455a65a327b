"""How the numbers were worked out, and what they are."""

from collections.abc import Iterator
from importlib.metadata import version

from analysis.exhibits.references import CLUSTERING, CR2, HOLM, MIXTURE, PLANNED, WILSON, Part
from analysis.results import Results
from analysis.summary import Summary
from analysis.wording import counted, decimal, level, listed, percent, span
from study.config.criteria import GRADED, RANK, SCALE
from study.models import Study
from study.publish.protocol import words
from study.queries.looks import Looks
from study.queries.votes import PICK, has_samples, kind_of

MOST_LISTED = 12
_FROM_KIND = {
    GRADED: "A graded preference counts as a win whatever its strength.",
    RANK: "A ranking gives a win or a loss between every two of its methods, and these share its rater and prompt.",
    PICK: "A pick is a win against each other method in its trial, and says nothing of two that were not picked.",
}


def method(study: Study, found: Results, looks: Looks) -> Iterator[Part]:
    summary, rules = found.summary, study.rules
    kinds = {kind_of(each, rules) for each in rules.asked}
    if SCALE in kinds:
        yield (
            f"Mean ratings were computed with Diptych {version('diptych')}. Two methods' difference is the mean, over "
            "the prompts on which both were rated, of the gap between their mean ratings."
        )
        yield f"The {level(summary.alpha)} intervals were computed"
    else:
        yield from _win_rates(summary)
        yield from (f"Their {level(summary.alpha)} intervals are Wilson intervals", (WILSON,))
    yield from ("with a CR2 variance clustered by rater and by prompt", (CLUSTERING, CR2))
    yield ", and an allowance for small samples and inattentive raters."
    yield from (_FROM_KIND[kind] for kind in _FROM_KIND if kind in kinds)
    if has_samples(rules):
        yield "All samples of a prompt are one cluster."
    if len(rules.asked) > 1:
        yield "Votes on different criteria were never pooled."
    if summary.family > 1:
        tests = "differences" if SCALE in kinds else "comparisons"
        across = ", those of all criteria," if len(rules.asked) > 1 else ""
        yield from (f"We adjusted p-values over {summary.family:,} {tests}{across} by Holm's method", (HOLM,), ".")
    if looks.live:
        seen = "results" if SCALE in kinds else "win rates"
        yield from _under_looks(looks, seen, words.trial(rules), closed=study.state == Study.State.CLOSED)


def _win_rates(summary: Summary) -> Iterator[str]:
    even = ["ties"] if any(each.ties for each in summary.comparisons) else []
    if any(each.identical_share and each.overall_win_rate is not None for each in summary.comparisons):
        even.append("identical pairs")
    counting = f", and count {listed(even)} as even" if even else ""
    yield f"Win rates were computed with Diptych {version('diptych')}{counting}."


def _under_looks(looks: Looks, seen: str, vote: str, closed: bool) -> Iterator[Part]:
    because = f"Because {seen} were seen before the study ended, intervals" if looks.seen and closed else "Intervals"
    yield f"{because} and p-values are widened to hold under repeated looks"
    if looks.planned_votes and looks.target:
        yield from ((PLANNED, MIXTURE), f", for a size of {counted(looks.target, vote)} fixed before the first look.")
    else:
        yield from ((MIXTURE,), ".")


def findings(found: Results, opening: str = "The") -> Iterator[str]:
    for criterion in found.summary.criteria:
        which = words.under(criterion if len(found.summary.criteria) > 1 else None)
        for measure, effects in _effects(found.summary.on(criterion)).items():
            if 0 < len(effects) <= MOST_LISTED:
                yield f"{opening} {measure}{which} was {listed(effects, MOST_LISTED)}."


def _effects(summary: Summary) -> dict[str, list[str]]:
    def share(value: float | None, ci: tuple[float, float] | None, whose: str) -> str:
        return f"{percent(value)} {span(ci, scale=100)} for {whose}"

    def mean(value: float | None, ci: tuple[float, float], whose: str) -> str:
        return f"{decimal(value)} {span(ci, 2)} for {whose}"

    rated = {f"{each.a} against {each.b}": each for each in summary.comparisons if each.overall_win_rate is not None}
    majorities = {sides: each.majority for sides, each in rated.items() if each.majority and each.majority.items}
    return {
        "mean rank": [mean(each.overall_mean_rank, each.overall_ci, each.method) for each in summary.mean_ranks],
        "share of the picks": [share(each.overall_share, each.overall_ci, each.method) for each in summary.picks],
        "win rate": [share(each.overall_win_rate, each.overall_ci, sides) for sides, each in rated.items()],
        "win rate by majority": [
            share(each.overall_rate, each.overall_ci, sides) for sides, each in majorities.items()
        ],
        "mean rating": [mean(each.mean, each.ci, each.method) for each in summary.means],
        "difference": [
            mean(each.difference, each.ci, f"{each.a} minus {each.b}")
            for each in summary.differences
            if each.difference is not None
        ],
    }
