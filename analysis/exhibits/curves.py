"""The figure of each checkpoint against the baseline."""

import io

import numpy as np
from matplotlib.ticker import PercentFormatter

from analysis.curves import curve
from analysis.exhibits.drawing import BLUE, COLUMN, Captioned, new_figure, short, styled, width
from analysis.summary import Summary

MOST_NAMED = 16


def checkpoints(summary: Summary, criterion: str | None = None) -> Captioned | None:
    """On one criterion, by default the first. It takes a baseline, and results for two other methods."""
    points = curve(summary, criterion)
    if len(points) < 2 or summary.baseline is None:
        return None
    rated = bool(summary.on(criterion or summary.criteria[0]).differences)
    ticks = range(len(points) - 1, -1, -len(points) // MOST_NAMED)[::-1]
    names = [short(points[at].method, 0.8) for at in ticks]
    widest = max(map(width, names))
    turned = (widest + 0.05) * len(names) > COLUMN - 0.8
    figure = new_figure(1.9 + turned * 0.7 * widest)
    axes, x = figure.subplots(), np.arange(len(points))
    low, high = np.transpose([each.ci for each in points])
    axes.axhline(0 if rated else 0.5, color="#888888", linewidth=0.5, linestyle="--")
    axes.fill_between(x, low, high, color=BLUE, alpha=0.12, linewidth=0)
    axes.vlines(x, low, high, color=BLUE, linewidth=0.6, alpha=0.6)
    axes.plot(x, [each.value for each in points], "o-", color=BLUE, linewidth=1, markersize=3)
    axes.set_xticks(ticks, names)
    if turned:
        axes.set_xticks(ticks, names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_ylabel(f"{'Rating above' if rated else 'Win rate against'}\n{short(summary.baseline)}")
    if not rated:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    what = "How much higher each method was rated than" if rated else "Each method's overall win rate against"
    caption = f"{what} {summary.baseline}, in the study's order, with {summary.intervals}. The dashed line is even."
    return Captioned(figure, caption)


def curve_svg(summary: Summary, criterion: str | None = None) -> str | None:
    """`checkpoints` as an SVG document."""
    with styled({*summary.methods, summary.baseline or ""}):
        drawn, file = checkpoints(summary, criterion), io.StringIO()
        if drawn is None:
            return None
        drawn.figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
