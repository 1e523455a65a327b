"""Each method's mean rating, overall and by prompt category."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.answers import Scale
from analysis.boundary import Boundary
from analysis.intervals import Interval, weigh_values
from analysis.marks import Marks
from analysis.votes import densify

MOST_COUNTED = 11  # A longer scale's ratings are not counted label by label.


@dataclass(frozen=True)
class Mean:
    """The plain mean of a method's ratings. `counts` has those of each label, where the scale has a few whole ones."""

    criterion: str | None
    method: str
    category: str | None
    ratings: int
    raters: int
    prompts: int
    mean: float
    ci: Interval
    scale: Interval
    counts: list[int]
    note: str | None


def scarcity(raters: int, prompts: int) -> str | None:
    """Why ratings say nothing beyond themselves."""
    if raters < 2:
        return "One rater gave every rating, so nothing can be said of other raters."
    return "Every rating is on one prompt, so nothing can be said of other prompts." if prompts < 2 else None


def _means(
    marks: Marks,
    group: np.ndarray,
    names: list[tuple[str | None, str, str | None]],
    scale: Scale,
    boundary: Boundary,
) -> list[Mean]:
    groups = len(names)
    evidence = weigh_values(group, groups, (marks.value - scale.lowest) / scale.range, marks.clusters)
    rates, totals = evidence.rates(boundary), np.bincount(group, marks.value, groups)
    labels = int(scale.range) + 1 if scale.whole and scale.range < MOST_COUNTED else 0
    counts = np.zeros((groups, labels), dtype=int)
    if labels:
        cell = group.astype(np.int64) * labels + (marks.value - scale.lowest).astype(int)
        counts = np.bincount(cell, minlength=counts.size).reshape(counts.shape)
    means = []
    for at, (low, high) in enumerate(rates.intervals):
        n, raters, prompts = (int(column[at]) for column in (evidence.n, rates.raters, rates.prompts))
        limits, ends = (
            (scale.lowest + scale.range * low, scale.lowest + scale.range * high),
            (scale.lowest, scale.highest),
        )
        mean, note = float(totals[at] / n), scarcity(raters, prompts)
        means.append(Mean(*names[at], n, raters, prompts, mean, limits, ends, counts[at].tolist(), note))
    return means


def means(marks: Marks, criterion: str | None, scale: Scale, boundary: Boundary) -> tuple[list[Mean], list[Mean]]:
    """From the counted ratings on one criterion: the methods' means, best first, and those in each category."""
    rated, group = densify(marks.method)
    boundary = boundary.shared(np.bincount(group))
    overall = _means(marks, group, [(criterion, marks.methods[at], None) for at in rated.tolist()], scale, boundary)
    overall.sort(key=lambda each: -each.mean)
    known, categories = marks.category.known, marks.category.labels
    if not known.any():
        return overall, []
    keys, cell = densify(group[known].astype(np.int64) * len(categories) + marks.category.codes[known])
    owner, category = np.divmod(keys, len(categories))
    if isinstance(boundary.progress, np.ndarray):
        boundary = replace(boundary, progress=boundary.progress[owner])
    names = [(criterion, marks.methods[i], categories[j]) for i, j in zip(rated[owner], category, strict=True)]
    place = {each.method: at for at, each in enumerate(overall)}
    parts = _means(marks.where(known), cell, names, scale, boundary)
    return overall, sorted(parts, key=lambda each: (each.category, place[each.method]))
