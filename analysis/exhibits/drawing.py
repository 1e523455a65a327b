"""The figures' shared look, and the kinds of chart that several of them use."""

import textwrap
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from analysis.exhibits.fonts import families

COLUMN = 3.3  # Inches: one column of a two-column paper.
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, SKY, ORANGE, GREY = "#0072B2", "#56B4E9", "#E69F00", "#D4D4D4"
METHOD_COLOURS = [SKY, ORANGE, "#009E73", "#CC79A7", BLUE, "#D55E00", "#F0E442"]
MOST_BARS = 20
MARKERS = "os^Dv<"
STYLE: dict[Any, Any] = {
    **dict.fromkeys(["font.size", "axes.titlesize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7),
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], 0.5),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "diptych",
    "savefig.dpi": 300,
}
_STYLE_LOCK = threading.Lock()  # Matplotlib's settings are global.

Limits = tuple[float, float] | None
Estimate = tuple[str, float, Limits]


class Captioned(NamedTuple):
    """`cut` says what a crowded figure leaves out. It goes into the caption and into the figure itself."""

    figure: Figure
    caption: str
    cut: str = ""


def part_shown(shown: int, total: int, noun: str) -> str:
    return f"Shown are {shown} of the {total:,} {noun}; the tables have them all." if shown < total else ""


@contextmanager
def styled(texts: Iterable[str] = ()) -> Iterator[None]:
    """Our style, whatever the user's own matplotlibrc says, with such fonts as the system has for `texts`."""
    with _STYLE_LOCK, mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE | {"font.family": families(texts)})
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def colours(methods: Iterable[str]) -> dict[str, str]:
    """A colour for each method, by the order of their names. Past the palette's end come paler shades of it."""
    shades = {}
    for index, method in enumerate(sorted(set(methods))):
        lap, place = divmod(index, len(METHOD_COLOURS))
        red, green, blue = 1 - (1 - np.array(to_rgb(METHOD_COLOURS[place]))) / (1 + lap % 4 * 0.8)
        shades[method] = to_hex((red, green, blue))
    return shades


def ink(background: str) -> str:
    """The colour of text that can be read on it."""
    return "white" if np.dot(to_rgb(background), (0.3, 0.59, 0.11)) < 0.48 else "black"


def new_figure(height: float) -> Figure:
    return Figure(figsize=(COLUMN, height), layout="constrained")


def width(words: str) -> float:
    """In inches, at the figures' size of type."""
    return text_to_path.get_text_width_height_descent(words, FontProperties(), ismath=False)[0] / 72


def short(name: str, inches: float = 1.25) -> str:
    """Cut a name to fit. It loses its middle, since names of methods tend to differ at their ends."""
    name = " ".join(name.split())
    cuts = (f"{name[:kept]}…{name[-kept:]}" for kept in range(min(len(name) // 2, 30), 0, -1))
    return next((cut for cut in chain([name], cuts) if width(cut) <= inches), "…")


def wrapped(words: str, inches: float, most: int) -> list[str]:
    """At most so many lines of that width. Scripts that have no spaces break anywhere."""
    words = " ".join(words.split())[:400]
    columns = max(len(words), 2)
    while True:
        lines = textwrap.wrap(words, columns, max_lines=most, placeholder="…")
        widest = max(map(width, lines), default=0)
        if widest <= inches or columns == 2:
            return lines
        columns = max(min(columns - 1, int(columns * inches / widest) + 1), 2)


def save(figure: Figure, stem: Path, stamp: str) -> None:
    if stamp:
        figure.set_figheight(figure.get_figheight() + 0.15)
        figure.suptitle(stamp, fontsize=6, color="#555555", style="italic", wrap=True)
    # The layout is worked out once for all three files, which carry no date so that equal results give equal bytes.
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    for extension, metadata in (("pdf", {"CreationDate": None}), ("svg", {"Date": None}), ("png", {})):
        figure.savefig(stem.with_suffix(f".{extension}"), metadata=metadata)


def stacked_bar(
    axes: Axes,
    y: float,
    shares: Iterable[float],
    fills: Iterable[dict[str, Any]],
    height: float,
    least_labelled: float = 0.07,
) -> None:
    """Shares from left to right. Each has its percentage on it, unless it is too narrow for that."""
    start = 0.0
    for share, fill in zip(shares, fills, strict=True):
        if share:
            axes.barh(y, share, height, start, edgecolor="white", linewidth=0.4, **fill)
        if share >= least_labelled:
            shade = ink(fill["facecolor"])
            axes.text(
                start + share / 2, y, f"{100 * share:.0f}", ha="center", va="center_baseline", color=shade, size=6
            )
        start += share


def forest(panels: Sequence[tuple[str, Sequence[Estimate]]], centre: float | None) -> tuple[Figure, list[Axes]]:
    """Titled panels of labelled points with intervals, on one shared axis."""
    heights = [len(estimates) + 0.2 for _, estimates in panels]
    figure = new_figure(0.75 + 0.14 * sum(heights) + 0.3 * (len(panels) - 1))
    column = list(figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    for axes, (title, estimates) in zip(column, panels, strict=True):
        if centre is not None:
            axes.axvline(centre, color="#888888", linewidth=0.5, linestyle="--")
        for row, (_, _, limits) in enumerate(estimates):
            if limits:
                axes.plot(limits, [row, row], color="black", linewidth=1, solid_capstyle="butt")
        axes.plot([value for _, value, _ in estimates], range(len(estimates)), "o", color="black", markersize=3)
        axes.set_yticks(range(len(estimates)), [short(label, 1.6) for label, _, _ in estimates])
        axes.set_ylim(len(estimates) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.set_title(title, loc="right", fontweight="bold", pad=2)
    return figure, column


def rate_grid(
    rows: Sequence[str], columns: Sequence[str], cells: Mapping[tuple[int, int], tuple[float, Limits]]
) -> Figure:
    """Win rates in percent, green above one half and purple below, in bold where the interval leaves it out."""
    rates = np.full((len(rows), len(columns)), np.nan)
    tallest = max(width(line) for label in columns for line in label.split("\n"))
    figure = new_figure(0.4 + tallest + len(rows) * (0.3 if len(rows) < 6 else 0.19))
    axes = figure.subplots()
    for (row, column), (rate, limits) in cells.items():
        rates[row, column] = rate
        weight = "bold" if limits and not limits[0] <= 0.5 <= limits[1] else "normal"
        axes.text(column, row, f"{100 * rate:.0f}", ha="center", va="center_baseline", size=6, weight=weight)
    scale = LinearSegmentedColormap.from_list("rates", ["#A98BC7", "#F2F2F2", "#8CC27A"])
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    axes.pcolormesh(*edges, rates, cmap=scale, vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    axes.invert_yaxis()
    axes.set_yticks(range(len(rows)), [short(label) for label in rows])
    axes.set_xticks(range(len(columns)), columns, rotation=90, linespacing=0.9, size=6 if "\n" in columns[0] else None)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
