"""The figures of graded votes, ratings, rankings and picks. All but the first show one criterion."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from analysis.exhibits.drawing import (
    BLUE,
    GREY,
    MOST_BARS,
    Captioned,
    Estimate,
    forest,
    new_figure,
    part_shown,
    short,
    stacked_bar,
)
from analysis.summary import Summary
from analysis.wording import decimal, percent, sentences

# From the worst to the best, or from B to A.
_DIVERGING = LinearSegmentedColormap.from_list("labels", ["#D55E00", "#F0C08A", GREY, "#9CCBEA", BLUE], 1025)
GRADES = ("Much better", "Slightly better", "Equal", "Slightly worse", "Much worse")
MOST_POINTS = 40


def _shades(count: int) -> list[str]:
    return [to_hex(_DIVERGING(at)) for at in np.linspace(0, 1, count)]


def _bars(rows: int, labels: Sequence[str], shades: Sequence[str], row_height: float) -> Figure:
    """An empty figure with a key to the parts of its bars."""
    across = 3 if max(map(len, labels)) > 6 else 6
    down = -(-len(labels) // across)
    figure = new_figure(0.6 + 0.15 * down + row_height * rows)
    # Matplotlib fills a legend by columns, and a scale is read by rows.
    order = sorted(range(len(labels)), key=lambda at: at % across)
    keys, names = [Patch(color=shades[at]) for at in order], [short(labels[at], 2.5 / across) for at in order]
    figure.legend(
        keys, names, loc="outside lower center", ncols=across, handlelength=1, columnspacing=1, handletextpad=0.4
    )
    return figure


def _in_percent(axes: Axes, rows: int, label: str) -> None:
    axes.set(xlim=(0, 1), ylim=(rows - 0.5, -0.55), xticks=np.linspace(0, 1, 3), xlabel=label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def grades(summary: Summary) -> Captioned | None:
    graded = [each for each in summary.comparisons if each.grades and each.votes]
    shown, shades = graded[:MOST_BARS], _shades(len(GRADES))[::-1]
    if not shown:
        return None
    figure = _bars(len(shown), GRADES, shades, 0.33)
    axes = figure.subplots()
    for row, each in enumerate(shown):
        stacked_bar(
            axes, row + 0.15, [part.share or 0 for part in each.grades or ()], [{"facecolor": s} for s in shades], 0.45
        )
        room = 0.95 if each.criterion else 1.4
        axes.text(0, row - 0.1, short(each.a, room), va="bottom")
        axes.text(1, row - 0.1, short(each.b, room), va="bottom", ha="right")
        if each.criterion:
            axes.text(0.5, row - 0.1, short(each.criterion, 0.9), va="bottom", ha="center", style="italic")
    _in_percent(axes, len(shown), "The method on the left was…")
    axes.set_yticks([])
    caption = "How much better raters found the method on the left than the one on the right, in percent of the votes."
    return Captioned(figure, caption, part_shown(len(shown), len(graded), "comparisons"))


def _points(estimates: Sequence[Estimate], centre: float | None, label: str) -> tuple[Figure, Axes]:
    figure, (axes,) = forest([("", estimates[:MOST_POINTS])], centre)
    axes.set_xlabel(label)
    return figure, axes


def ratings(summary: Summary) -> Captioned | None:
    """How often each label was given, beside the mean."""
    shown = summary.means[:MOST_BARS]
    if not shown:
        return None
    (lowest, highest), points = shown[0].scale, len(shown[0].counts)
    cut = part_shown(len(shown), len(summary.means), "methods")
    caption = f"Mean ratings from {lowest:g} to {highest:g}, with {summary.intervals}."
    if not points:
        return Captioned(
            _points([(each.method, each.mean, each.ci) for each in shown], None, "Mean rating")[0], caption, cut
        )
    names, shades = summary.questions[0].labels, _shades(points)
    labels = [f"{lowest + at:g} {names[at] if len(names) == points else ''}".strip() for at in range(points)]
    figure = _bars(len(shown), labels, shades, 0.2)
    bars, means = figure.subplots(1, 2, sharey=True, width_ratios=[5, 3])
    for row, each in enumerate(shown):
        shares = np.divide(each.counts, each.ratings)
        stacked_bar(bars, row, shares, [{"facecolor": shade} for shade in shades], 0.7, least_labelled=0.12)
        means.plot(each.ci, [row, row], color="black", linewidth=1, solid_capstyle="butt")
        means.plot(each.mean, row, "o", color="black", markersize=3, clip_on=False)
        means.text(1.04, row, decimal(each.mean), va="center_baseline", transform=means.get_yaxis_transform())
    _in_percent(bars, len(shown), "Share of ratings")
    bars.set_yticks(range(len(shown)), [short(each.method, 0.9) for each in shown])
    means.set_xlabel("Mean")
    means.locator_params(axis="x", nbins=3)
    means.tick_params(axis="y", length=0)
    means.spines["left"].set_visible(False)
    return Captioned(figure, sentences("The percentage of each method's ratings that gave each label.", caption), cut)


def differences(summary: Summary) -> Captioned | None:
    estimates: list[Estimate] = [
        (f"{short(each.a, 0.72)} − {short(each.b, 0.72)}", each.difference, each.ci)
        for each in summary.differences
        if each.difference is not None
    ]
    if not estimates:
        return None
    figure, _ = _points(estimates, 0, "Difference in rating")
    caption = f"Differences between mean ratings, paired by prompt, with {summary.intervals}."
    return Captioned(figure, caption, part_shown(MOST_POINTS, len(estimates), "pairs"))


def _chance(evens: Sequence[float]) -> float | None:
    return evens[0] if np.ptp(evens) < 1e-9 else None


def mean_ranks(summary: Summary) -> Captioned | None:
    rows = summary.mean_ranks
    if not rows:
        return None
    even = _chance([each.even for each in rows])
    estimates = [(each.method, each.overall_mean_rank, each.overall_ci) for each in rows]
    figure, axes = _points(estimates, even, "Mean rank (1 is the best)")
    if even:
        axes.set_xlim(0.95, 2 * even - 0.95)
    caption = sentences(
        f"Mean ranks, with {summary.intervals}.", "Equal methods would lie on the dashed line." if even else ""
    )
    return Captioned(figure, caption, part_shown(MOST_POINTS, len(rows), "methods"))


def picks(summary: Summary, colour: Mapping[str, str]) -> Captioned | None:
    shown = summary.picks[:MOST_BARS]
    if not shown:
        return None
    figure, even = new_figure(0.6 + 0.2 * len(shown)), _chance([each.even for each in shown])
    axes = figure.subplots()
    for row, each in enumerate(shown):
        axes.barh(row, each.overall_share, 0.7, color=colour[each.method])
        axes.plot(each.overall_ci, [row, row], color="black", linewidth=0.8, solid_capstyle="butt")
        axes.text(1.02, row, percent(each.overall_share), va="center_baseline", transform=axes.get_yaxis_transform())
    if even:
        axes.axvline(even, color="#888888", linewidth=0.5, linestyle="--")
    axes.set_yticks(range(len(shown)), [short(each.method) for each in shown])
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlim=(0, min(axes.get_xlim()[1], 1)), xlabel="Picked as the best")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.tick_params(axis="y", length=0)
    caption = sentences(
        f"How often each method was picked as the best of those shown, with {summary.intervals}.",
        "The dashed line is chance." if even else "",
    )
    return Captioned(figure, caption, part_shown(len(shown), len(summary.picks), "methods"))
