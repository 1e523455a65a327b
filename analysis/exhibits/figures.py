"""What each figure shows. All are one column wide; each comes with its caption, or is None for want of data."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.comparisons import Comparison, Tally
from analysis.exhibits.drawing import GREY, LINE_COLOURS, MARKERS, ORANGE, SKY, forest, new_figure, rate_grid, short
from analysis.findings import Findings
from analysis.ranking import ELO_CENTRE, ELO_PER_SCORE
from analysis.summary import Summary
from analysis.wording import counted, interval_name, percent

Captioned = tuple[Figure, str]


@dataclass(frozen=True)
class Example:
    """One pair as raters saw it: each side's method, RGB pixels and votes."""

    prompt: str
    methods: tuple[str, str]
    images: tuple[np.ndarray, np.ndarray]
    votes: tuple[int, int]


def _part(shown: int, total: int, noun: str) -> str:
    return f" It shows {shown} of the {total:,} {noun}; the tables have them all." * (shown < total)


def _busiest(comparisons: list[Comparison], most: int) -> list[Comparison]:
    """Those with the most votes, in their own order."""
    order = np.argsort([-each.wins - each.losses for each in comparisons], kind="stable")
    return [comparisons[index] for index in sorted(order[:most])]


def preferences(summary: Summary) -> Captioned | None:
    rated = [each for each in summary.comparisons if each.overall_win_rate is not None]
    if not (shown := _busiest(rated, 20)):
        return None
    identical = any(each.identical_share for each in shown)
    figure = new_figure(0.55 + 0.17 * identical + 0.35 * len(shown))
    axes = figure.subplots()
    for row, each in enumerate(shown):
        assert each.overall_win_rate is not None and each.overall_ci
        rate, same = each.overall_win_rate, each.identical_share or 0
        edges = np.array([0, rate - same / 2, rate + same / 2, 1])
        axes.barh(row, np.diff(edges), 0.42, edges[:-1], color=[SKY, GREY, ORANGE])
        reach = np.abs(np.subtract(each.overall_ci, rate))[:, None]
        axes.errorbar(rate, row, xerr=reach, fmt="o", color="black", markersize=2.5, linewidth=0.9, capsize=2)
        axes.text(0, row - 0.26, f"{short(each.a)}  {percent(rate)}", va="bottom")
        axes.text(1, row - 0.26, short(each.b), va="bottom", ha="right")
        axes.plot([0.5, 0.5], [row - 0.21, row + 0.21], color="white", linewidth=0.8, zorder=1.5)
    axes.set(xlim=(0, 1), ylim=(len(shown) - 0.65, -0.7), yticks=[], xticks=np.linspace(0, 1, 5))
    axes.set_xlabel("Preference for the method on the left")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["left"].set_visible(False)
    if identical:
        figure.legend([Patch(color=GREY)], ["Identical pairs, counted as even"], loc="outside lower center")
    caption = f"Overall win rates, with {interval_name(summary.alpha, summary.live)}."
    return figure, caption + _part(len(shown), len(rated), "comparisons")


def ranking(summary: Summary) -> Captioned | None:
    several = len(summary.rankings) > 1
    panels, room = [], 60
    for number, group in enumerate(summary.rankings, 1):
        estimates = [(each.method, each.score, each.ci) for each in group.standings if each.score is not None]
        if estimates and room > 1:
            panels.append((f"Group {number}" * several, estimates[:room]))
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
    caption = f"Bradley-Terry scores, with {interval_name(summary.alpha, summary.live)}."
    return figure, caption + " Scores compare only within a group." * several + _part(shown, total, "methods")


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
    return figure, caption + _part(len(place), len(methods), "methods")


def categories(summary: Summary) -> Captioned | None:
    def rated(comparison: Comparison) -> dict[str, Tally]:
        return {part.category: part for part in comparison.categories if part.overall_win_rate is not None}

    split = [each for each in summary.comparisons if rated(each)]
    if not (shown := _busiest(split, 10)):
        return None
    votes: Counter[str] = Counter()
    for each in shown:
        votes.update({name: part.wins + part.losses for name, part in rated(each).items()})
    names = sorted(name for name, _ in votes.most_common(25))
    cells = {
        (row, column): (part.overall_win_rate, part.overall_ci)
        for column, each in enumerate(shown)
        for row, part in enumerate(map(rated(each).get, names))
        if part and part.overall_win_rate is not None
    }
    cut = _part(len(shown), len(split), "comparisons") + _part(len(names), len(votes), "categories")
    if len(shown) > 3:
        figure = rate_grid(names, [f"{short(each.a)}\nvs {short(each.b, 1.1)}" for each in shown], cells)
        return figure, f"Overall win rates by category, in percent; bold where the interval leaves out 50.{cut}"
    panels = [
        (f"{short(each.a)} vs {short(each.b)}", [(names[r], *cells[r, c]) for r, c in cells if c == column])
        for column, each in enumerate(shown)
    ]
    figure, stack = forest(panels, centre=0.5)
    stack[-1].set(xlim=(-0.02, 1.02), xticks=np.linspace(0, 1, 5), xlabel="Overall win rate")
    stack[-1].xaxis.set_major_formatter(PercentFormatter(1))
    return figure, f"Overall win rates by category, with {interval_name(summary.alpha, summary.live)}.{cut}"


def best_of_n(findings: Findings) -> Captioned | None:
    curves = findings.best_of_n
    if curves.is_empty() or curves["n"].max() == 1:
        return None
    scorers, methods = (curves[name].unique().sort().to_list() for name in ("scorer", "method"))
    styles: dict[str, dict[str, Any]] = {
        method: {"color": colour, "marker": marker, "linewidth": 1, "markersize": 2.5}
        for method, colour, marker in zip(methods, LINE_COLOURS, MARKERS, strict=False)
    }
    figure = new_figure(0.6 + 1.15 * len(scorers) + 0.15 * len(styles))
    column = figure.subplots(len(scorers), sharex=True, squeeze=False)[:, 0]
    for axes, scorer in zip(column, scorers, strict=True):
        for method, style in styles.items():
            if (curve := curves.filter(scorer=scorer, method=method)).height:
                n, mean, low, high = curve.select("n", "mean", "low", "high").to_numpy().T
                axes.plot(n, mean, "--" if curve["own"][0] else "-", markevery=max(1, len(n) // 10), **style)
                axes.fill_between(n, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set_ylabel(short(scorer) + "\n(lower is better)" * (scorer in findings.lower_is_better))
    keys = [Line2D([], [], **style) for style in styles.values()] + [Line2D([], [], color="black", ls="--", lw=1)]
    figure.legend(keys, [*map(short, styles), "Judged by its own scorer"], loc="outside lower center", ncols=2)
    column[-1].set_xlabel("Candidates to choose from")
    column[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = (
        f"The expected score of the best of N candidates, with {interval_name(findings.summary.alpha, live=False)}. "
        "A dashed line is judged by the scorer that selects, and cannot get worse."
    )
    return figure, caption + _part(min(len(methods), len(MARKERS)), len(methods), "selectors")


def example_pairs(examples: Sequence[Example]) -> Captioned | None:
    if not examples:
        return None
    shapes = [example.images[0].shape[0] / example.images[0].shape[1] for example in examples]
    heights = [0.6 + 1.55 * min(shape, 1.5) for shape in shapes]
    figure = new_figure(sum(heights))
    rows = figure.subfigures(len(examples), squeeze=False, height_ratios=heights)[:, 0]
    for row, example in zip(rows, examples, strict=True):
        lines = textwrap.wrap(f"“{example.prompt}”", 58, max_lines=2, placeholder="…”")
        row.suptitle("\n".join(["", *lines][-2:]), fontsize=7)  # Always two lines, so that all images are one size.
        sides = zip(row.subplots(1, 2), example.methods, example.images, example.votes, strict=True)
        for axes, method, image, votes in sides:
            axes.imshow(image)
            axes.set(xticks=[], yticks=[], xlabel=f"{short(method, 1)}: {counted(votes, 'vote')}")
            axes.spines[:].set_visible(False)
    return figure, "Pairs drawn at random from those that were voted on, whatever their outcome."


def all_figures(findings: Findings, examples: Sequence[Example]) -> Iterator[tuple[str, Captioned]]:
    summary = findings.summary
    drawn = {
        "preferences": preferences(summary),
        "ranking": ranking(summary),
        "win-matrix": win_matrix(summary),
        "categories": categories(summary),
        "best-of-n": best_of_n(findings),
        "examples": example_pairs(examples),
    }
    return ((name, captioned) for name, captioned in drawn.items() if captioned)
