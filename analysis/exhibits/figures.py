"""What each figure shows. All are one column wide; each comes with its caption, or is None for want of data."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.comparisons import Comparison, Tally
from analysis.exhibits import kind_figures
from analysis.exhibits.curves import checkpoints
from analysis.exhibits.drawing import (
    COLUMN,
    GREY,
    MARKERS,
    MOST_BARS,
    Captioned,
    colours,
    forest,
    new_figure,
    part_shown,
    rate_grid,
    short,
    stacked_bar,
    wrapped,
)
from analysis.findings import Findings
from analysis.ranking import ELO_CENTRE, ELO_PER_SCORE
from analysis.summary import Summary
from analysis.wording import interval_name, percent, sentences

MOST_EXAMPLES_HEIGHT = 3.6  # Inches, so that with its caption the figure stays within half a column.
IDENTICAL: dict[str, Any] = {"facecolor": "white", "hatch": "//////", "hatchcolor": "#BBBBBB", "hatch_linewidth": 0.5}


@dataclass(frozen=True)
class Example:
    """One item as raters saw it: for each of its one to six images, the method, RGB pixels, and how it fared."""

    prompt: str
    methods: tuple[str, ...]
    images: tuple[np.ndarray, ...]
    labels: tuple[str, ...]
    reference: np.ndarray | None = None

    @property
    def panels(self) -> list[tuple[str, np.ndarray, str]]:
        first = [] if self.reference is None else [("Reference", self.reference, "")]
        return first + list(zip(self.methods, self.images, self.labels, strict=True))


def _busiest(comparisons: list[Comparison], most: int) -> list[Comparison]:
    """Those with the most votes, in their own order."""
    order = np.argsort([-each.votes for each in comparisons], kind="stable")
    return [comparisons[index] for index in sorted(order[:most])]


def _bar(axes: Axes, row: int, each: Comparison, colour: Mapping[str, str]) -> None:
    """Wins from the left and losses from the right. The overall rate is the middle of what lies between them."""
    assert each.overall_win_rate is not None and each.overall_ci
    fills: list[dict[str, Any]] = [{"facecolor": fill} for fill in (colour[each.a], GREY, colour[each.b])]
    fills.insert(2, IDENTICAL)
    stacked_bar(axes, row, each.shares, fills, 0.36)
    reach = np.abs(np.subtract(each.overall_ci, each.overall_win_rate))[:, None]
    axes.errorbar(
        each.overall_win_rate,
        row + 0.29,
        xerr=reach,
        fmt="o",
        color="black",
        markersize=2.2,
        linewidth=0.8,
        clip_on=False,
    )
    axes.plot([0.5, 0.5], [row + 0.18, row + 0.42], color="#888888", linewidth=0.5, zorder=0)
    room = 0.85 if each.criterion else 1.25
    axes.text(0, row - 0.2, f"{short(each.a, room)}  {percent(each.overall_win_rate)}", va="bottom")
    axes.text(1, row - 0.2, short(each.b, room), va="bottom", ha="right")
    if each.criterion:
        axes.text(0.56, row - 0.2, short(each.criterion, 0.85), va="bottom", ha="center", style="italic")


def preferences(summary: Summary, colour: Mapping[str, str] | None = None) -> Captioned | None:
    rated = [each for each in summary.comparisons if each.overall_win_rate is not None]
    shown = _busiest(rated, MOST_BARS)
    if not shown:
        return None
    colour = colour or colours(method for each in shown for method in (each.a, each.b))
    keys = {}
    if any(each.ties for each in shown):
        keys["Ties"] = Patch(color=GREY)
    if any(each.identical_share for each in shown):
        keys["Identical images"] = Patch(**IDENTICAL)
    figure = new_figure(0.5 + (0.2 if keys else 0) + 0.37 * len(shown))
    axes = figure.subplots()
    for row, each in enumerate(shown):
        _bar(axes, row, each, colour)
    axes.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.55), yticks=[], xticks=np.linspace(0, 1, 5))
    axes.set_xlabel("Preference for the method on the left")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["left"].set_visible(False)
    if keys:
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=2)
    caption = sentences(
        "Each bar gives the percentages won by the method on its left and by the one on its right.",
        f"Below it is the left method's win rate, with {summary.intervals}.",
        f"The rate counts {' and '.join(keys).lower()} as even." if keys else "",
    )
    return Captioned(figure, caption, part_shown(len(shown), len(rated), "comparisons"))


def ranking(summary: Summary) -> Captioned | None:
    several = len(summary.rankings) > 1
    panels, room = [], 60
    for number, group in enumerate(summary.rankings, 1):
        estimates = [(each.method, each.score, each.ci) for each in group.standings if each.score is not None]
        if estimates and room > 1:
            panels.append((f"Group {number}" if several else "", estimates[:room]))
            room -= len(estimates) + 4
    if not panels:
        return None
    figure, column = forest(panels, centre=0)
    column[-1].set_xlabel("Bradley-Terry score")
    scales = (lambda score: ELO_CENTRE + ELO_PER_SCORE * score, lambda elo: (elo - ELO_CENTRE) / ELO_PER_SCORE)
    elo_axis = column[-1].secondary_xaxis("bottom", functions=scales, xlabel="Elo")
    elo_axis.spines["bottom"].set_position(("outward", 30))
    figure.set_figheight(figure.get_figheight() + 0.2)
    shown, total = sum(len(rows) for _, rows in panels), sum(len(group.standings) for group in summary.rankings)
    caption = sentences(
        f"Bradley-Terry scores, with {summary.intervals}.", "Scores compare only within a group." if several else ""
    )
    return Captioned(figure, caption, part_shown(shown, total, "methods"))


def win_matrix(summary: Summary) -> Captioned | None:
    methods = [standing.method for group in summary.rankings for standing in group.standings]
    place = {method: index for index, method in enumerate(methods[:12])}
    cells = {}
    for each in summary.comparisons:
        if each.a in place and each.b in place and each.overall_win_rate is not None and each.overall_ci:
            low, high = each.overall_ci
            cells[place[each.a], place[each.b]] = each.overall_win_rate, (low, high)
            cells[place[each.b], place[each.a]] = 1 - each.overall_win_rate, (1 - high, 1 - low)
    if not cells:
        return None
    caption = (
        "The overall win rate, in percent, of the row's method against the column's; bold where its interval leaves "
        "out 50. Pairs that were not compared are blank."
    )
    figure = rate_grid(list(place), [short(method) for method in place], cells)
    return Captioned(figure, caption, part_shown(len(place), len(methods), "methods"))


def categories(summary: Summary) -> Captioned | None:
    def rated(comparison: Comparison) -> dict[str, Tally]:
        return {part.category: part for part in comparison.categories if part.overall_win_rate is not None}

    split = [each for each in summary.comparisons if rated(each)]
    shown = _busiest(split, 10)
    if not shown:
        return None
    votes: Counter[str] = Counter()
    for each in shown:
        votes.update({name: part.votes for name, part in rated(each).items()})
    names = sorted(name for name, _ in votes.most_common(25))
    cells = {
        (row, column): (part.overall_win_rate, part.overall_ci)
        for column, each in enumerate(shown)
        for row, part in enumerate(map(rated(each).get, names))
        if part and part.overall_win_rate is not None
    }
    cut = sentences(part_shown(len(shown), len(split), "comparisons"), part_shown(len(names), len(votes), "categories"))
    if len(shown) > 3:
        figure = rate_grid(names, [f"{short(each.a)}\nvs {short(each.b, 1.1)}" for each in shown], cells)
        return Captioned(
            figure, "Overall win rates by category, in percent; bold where the interval leaves out 50.", cut
        )
    panels = [
        (f"{short(each.a)} vs {short(each.b)}", [(names[r], *cells[r, c]) for r, c in cells if c == column])
        for column, each in enumerate(shown)
    ]
    figure, stack = forest(panels, centre=0.5)
    stack[-1].set(xlim=(-0.02, 1.02), xticks=np.linspace(0, 1, 5), xlabel="Overall win rate")
    stack[-1].xaxis.set_major_formatter(PercentFormatter(1))
    return Captioned(figure, f"Overall win rates by category, with {summary.intervals}.", cut)


def best_of_n(findings: Findings, colour: Mapping[str, str]) -> Captioned | None:
    curves = findings.best_of_n
    if curves.is_empty() or curves["n"].max() == 1:
        return None
    scorers, methods = (curves[name].unique().sort().to_list() for name in ("scorer", "method"))
    styles: dict[str, dict[str, Any]] = {
        method: {"color": colour[method], "marker": marker, "linewidth": 1, "markersize": 2.5}
        for method, marker in zip(methods, MARKERS, strict=False)
    }
    figure = new_figure(0.6 + 1.15 * len(scorers) + 0.15 * len(styles))
    column = figure.subplots(len(scorers), sharex=True, squeeze=False)[:, 0]
    for axes, scorer in zip(column, scorers, strict=True):
        for method, style in styles.items():
            curve = curves.filter(scorer=scorer, method=method)
            if curve.height:
                n, mean, low, high = curve.select("n", "mean", "low", "high").to_numpy().T
                axes.plot(n, mean, "--" if curve["own"][0] else "-", markevery=max(1, len(n) // 10), **style)
                axes.fill_between(n, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set_ylabel(short(scorer) + ("\n(lower is better)" if scorer in findings.lower_is_better else ""))
    keys = [Line2D([], [], **style) for style in styles.values()] + [Line2D([], [], color="black", ls="--", lw=1)]
    figure.legend(keys, [*map(short, styles), "Judged by its own scorer"], loc="outside lower center", ncols=2)
    column[-1].set_xlabel("Candidates to choose from")
    column[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = (
        f"The expected score of the best of N candidates, with {interval_name(findings.summary.alpha, live=False)}. "
        "A dashed line is judged by the scorer that selects, and cannot get worse."
    )
    return Captioned(figure, caption, part_shown(len(styles), len(methods), "selectors"))


def example_pairs(examples: Sequence[Example]) -> Captioned | None:
    """Up to four images to a row, or one item with more. Each item is under its prompt."""
    if not examples:
        return None
    most = max(len(example.panels) for example in examples)
    across = min(len(examples), max(4 // most, 1))
    down, room = -(-len(examples) // across), COLUMN / across
    shape = max(image.shape[0] / image.shape[1] for example in examples for _, image, _ in example.panels)
    figure = new_figure(min(0.15 + down * (0.64 + (room / most - 0.12) * shape), MOST_EXAMPLES_HEIGHT))
    for cell, example in zip(figure.subfigures(down, across, squeeze=False, wspace=0.08).flat, examples, strict=False):
        # Always three lines, so that all images are one size. The type is a seventh smaller than `wrapped` measures.
        lines = wrapped(f"“{example.prompt}”", room * 1.05, 3)
        cell.suptitle("\n".join(["", "", *lines][-3:]), fontsize=6)
        row = cell.subplots(1, len(example.panels), squeeze=False)[0]
        for axes, (method, image, label) in zip(row, example.panels, strict=True):
            axes.imshow(image)
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel(f"{short(method, room / most)}\n{short(label, room / most)}", fontsize=6, labelpad=2)
            axes.spines[:].set_visible(False)
    noun = "Pairs" if all(len(example.images) == 2 for example in examples) else "Items"
    return Captioned(figure, f"{noun} drawn at random from those that were voted on, whatever their outcome.")


def _methods(findings: Findings) -> list[str]:
    selectors = findings.best_of_n["method"].to_list() if findings.best_of_n.height else []
    rated = [each.method for each in findings.summary.means]
    return [*selectors, *rated, *(method for each in findings.summary.comparisons for method in (each.a, each.b))]


def texts(findings: Findings, examples: Sequence[Example]) -> set[str]:
    """All of the user's text that the figures may hold."""
    summary = findings.summary
    names = {part.category for each in summary.comparisons for part in each.categories}
    names.update(*(each.labels for each in summary.questions), *(each.labels for each in examples))
    scorers = findings.best_of_n["scorer"].to_list() if findings.best_of_n.height else []
    return {*_methods(findings), *names, *scorers, *filter(None, summary.criteria), *(each.prompt for each in examples)}


def all_figures(findings: Findings, examples: Sequence[Example]) -> Iterator[tuple[str, Captioned]]:
    """Where there are several criteria, a figure that has no place for them is drawn for each."""
    summary, colour = findings.summary, colours(_methods(findings))
    drawn = {"preferences": preferences(summary, colour), "grades": kind_figures.grades(summary)}
    drawers: dict[str, Callable[[Summary], Captioned | None]] = {
        "ratings": kind_figures.ratings,
        "differences": kind_figures.differences,
        "mean-ranks": kind_figures.mean_ranks,
        "picks": partial(kind_figures.picks, colour=colour),
        "checkpoints": checkpoints,
        "ranking": ranking,
        "win-matrix": win_matrix,
        "categories": categories,
    }
    for number, criterion in enumerate(summary.criteria, 1):
        # Its number keeps two criteria apart whose names are alike in a file's name.
        ending = "-".join(["", str(number), *re.findall("[a-z0-9]+", (criterion or "").lower()[:40])])
        for name, draw in drawers.items():
            each = draw(summary.on(criterion))
            if each and len(summary.criteria) > 1:
                drawn[name + ending] = each._replace(caption=f"{criterion or 'No criterion'}: {each.caption}")
            elif each:
                drawn[name] = each
    drawn |= {"best-of-n": best_of_n(findings, colour), "examples": example_pairs(examples)}
    return ((name, captioned) for name, captioned in drawn.items() if captioned)
