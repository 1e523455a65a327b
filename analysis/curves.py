"""Each method against the baseline, in the study's order: for checkpoints, the course of a training run."""

from dataclasses import dataclass

from analysis.intervals import Interval
from analysis.summary import Summary


@dataclass(frozen=True)
class Point:
    """`value` is the method's overall win rate against the baseline or, for ratings, how much higher it was rated."""

    method: str
    value: float
    ci: Interval
    votes: int


def curve(summary: Summary, criterion: str | None = None) -> list[Point]:
    """On one criterion, by default the first. A method without a result has no point."""
    if criterion is None and None not in summary.criteria:
        criterion = next(iter(summary.criteria), None)
    part, baseline, points = summary.on(criterion), summary.baseline, []
    rows = [(each.a, each.b, each.overall_win_rate, each.overall_ci, each.votes, 1) for each in part.comparisons]
    rows += [(each.a, each.b, each.difference, each.ci, each.votes, 0) for each in part.differences]
    for a, b, value, limits, votes, whole in rows:
        if value is None or limits is None:
            continue
        if b == baseline:
            points.append(Point(a, value, limits, votes))
        elif a == baseline:
            points.append(Point(b, whole - value, (whole - limits[1], whole - limits[0]), votes))
    return points
