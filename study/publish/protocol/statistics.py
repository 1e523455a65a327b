"""How the numbers were worked out, and what they are."""

from collections.abc import Iterator
from importlib.metadata import version

from analysis.exhibits.references import CLUSTERING, CR2, HOLM, MIXTURE, PLANNED, WILSON, Part
from analysis.results import Results
from analysis.wording import counted, level, listed, percent, span
from study.models import Study
from study.queries.looks import Looks

MOST_LISTED = 12


def method(study: Study, found: Results, looks: Looks) -> Iterator[Part]:
    summary = found.summary
    even = ["ties"] if any(each.ties for each in summary.comparisons) else []
    if any(each.identical_share and each.overall_win_rate is not None for each in summary.comparisons):
        even.append("identical pairs")
    counting = f", and count {listed(even)} as even" if even else ""
    yield f"Win rates were computed with Diptych {version('diptych')}{counting}."
    yield from (f"Their {level(summary.alpha)} intervals are Wilson intervals", (WILSON,))
    yield from ("with a CR2 variance clustered by rater and by prompt", (CLUSTERING, CR2))
    yield ", and an allowance for small samples and inattentive raters."
    if summary.family > 1:
        yield from (f"We adjusted p-values over {summary.family:,} comparisons by Holm's method", (HOLM,), ".")
    if looks.live:
        yield from _under_looks(looks, closed=study.state == Study.State.CLOSED)


def _under_looks(looks: Looks, closed: bool) -> Iterator[Part]:
    because = "Because win rates were seen before the study ended, intervals" if looks.seen and closed else "Intervals"
    yield f"{because} and p-values are widened to hold under repeated looks"
    if looks.planned_votes and looks.target:
        yield from ((PLANNED, MIXTURE), f", for a size of {counted(looks.target, 'vote')} fixed before the first look.")
    else:
        yield from ((MIXTURE,), ".")


def findings(found: Results) -> Iterator[str]:
    effects = [
        f"{percent(each.overall_win_rate)} {span(each.overall_ci, scale=100)} for {each.a} against {each.b}"
        for each in found.summary.comparisons
        if each.overall_win_rate is not None
    ]
    if 0 < len(effects) <= MOST_LISTED:
        yield f"The win rate was {listed(effects, MOST_LISTED)}."
