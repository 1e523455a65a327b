"""A table as LaTeX, Markdown and CSV. Users' text stays text in each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl
from pylatexenc.latexencode import unicode_to_latex

from analysis.tables import neutralise

MAX_ROWS = 400
ROWS_PER_FLOAT = 40
# In points: a column of a two-column paper, the gap between a table's columns, and a digit at \footnotesize.
COLUMN_POINTS, GAP, DIGIT = 237, 6, 4.25
MOST_SHRINK = 0.88  # A table that would have to be scaled down further spans both columns.
MOST_STACKED = 6

# All but Latin and Greek letters and the usual signs, and those few of them that need another font encoding.
_BEYOND_LATEX = re.compile("[^ -~¡-ſΑ-ω‐-…€™←-↔−∞≈≠≤≥]|[«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų‑‚„]")
# The text forms of these signs come from a bitmap font on many systems, which publishers refuse.
_SIGNS = {r"{\textminus}": "-", r"{\texttimes}": r"\times", r"{\textdagger}": r"\dagger"}

Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    header: str
    show: Callable[[Row], str]
    numeric: bool = True


def text(header: str, field: str) -> Column:
    return Column(header, itemgetter(field), numeric=False)


def count(header: str, field: str) -> Column:
    return Column(header, lambda row: f"{row[field]:,}")


@dataclass(frozen=True)
class Table:
    """`data` holds the exact numbers, for CSV; `columns` round them for readers.

    Where its numbers fit a paper's column but its names do not, `heading` names each row on a line of its own.
    """

    name: str
    caption: str
    data: pl.DataFrame
    columns: list[Column]
    heading: Callable[[Row], str] | None = None

    @cached_property
    def rows(self) -> list[list[str]]:
        shown = self.data.head(MAX_ROWS).iter_rows(named=True)
        return [[" ".join(column.show(row).split()) for column in self.columns] for row in shown]

    @property
    def full_caption(self) -> str:
        cut = f" These are the first {MAX_ROWS} of {self.data.height:,} rows; the CSV file has them all."
        return self.caption + (cut if self.data.height > MAX_ROWS else "")


def _printable(words: str) -> str:
    return _BEYOND_LATEX.sub(lambda match: f"<U+{ord(match[0]):04X}>", " ".join(words.split()))


@lru_cache(maxsize=4096)
def escape_latex(words: str) -> str:
    """Text for pdfLaTeX with no extra package. A character that it lacks appears as its code point."""
    escaped = unicode_to_latex(_printable(words), unknown_char_policy="unihex", unknown_char_warning=False)
    for in_text, in_maths in _SIGNS.items():
        escaped = escaped.replace(in_text, rf"\ensuremath{{{in_maths}}}")
    # Left alone, these would form ligatures, print as a dash, or be read as arguments of the line break before them.
    return re.sub(r"^[\[*]|(?<=-)-|(?<=[!?])`", r"{\g<0>}", escaped).replace("|", r"\textbar{}")


def escape_markdown(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(words.split()))


def _points(cell: str) -> float:
    """Roughly how wide a cell is."""
    widths = (
        0.55 if letter in " .,[]()il" else 1.5 if letter.isupper() or letter in "%+−<mw" else 1
        for letter in _printable(cell)
    )
    return DIGIT * sum(widths)


def _fits_a_column(lines: list[list[str]]) -> bool:
    widths = [max(map(_points, cells)) for cells in zip(*lines, strict=True)]
    return MOST_SHRINK * (sum(widths) + GAP * (len(widths) - 1)) <= COLUMN_POINTS


def _line(cells: list[str]) -> str:
    return "    " + " & ".join(map(escape_latex, cells)) + r" \\"


def _layout(table: Table) -> tuple[str, list[Column], list[str]]:
    """The kind of float, its columns, and the LaTeX of each row."""
    lines = [[column.header for column in table.columns], *table.rows]
    if _fits_a_column(lines):
        return "table", table.columns, list(map(_line, table.rows))
    if table.heading and len(table.rows) <= MOST_STACKED:
        kept = [column.numeric for column in table.columns]
        numbers = [list(compress(line, kept)) for line in lines]
        headings = list(map(table.heading, table.data.iter_rows(named=True)))
        if _fits_a_column(numbers) and _fits_a_column([[heading] for heading in headings]):
            rows = [
                rf"    \multicolumn{{{sum(kept)}}}{{@{{}}l}}{{\emph{{{escape_latex(heading)}}}}} \\"
                + f"\n{_line(cells)}"
                for heading, cells in zip(headings, numbers[1:], strict=True)
            ]
            return "table", list(compress(table.columns, kept)), rows
    return "table*", table.columns, list(map(_line, table.rows))


def to_latex(table: Table) -> str:
    """One float, or several for a long table."""
    kind, columns, rows = _layout(table)
    lines = [r"% Needs \usepackage{booktabs}. With \usepackage{graphicx}, a table that is too wide is scaled to fit."]
    for start in range(0, len(rows), ROWS_PER_FLOAT):
        caption = rf"\caption{{{escape_latex(table.full_caption)}}}\label{{tab:{table.name}}}"
        lines += [
            rf"\begin{{{kind}}}[tp]",
            r"  \centering",
            r"  \caption{Continued.}" if start else f"  {caption}",
            rf"  \smallskip\footnotesize\setlength{{\tabcolsep}}{{{GAP // 2 if kind == 'table' else GAP}pt}}",
            r"  \makeatletter\ifx\resizebox\@undefined\def\resizebox#1#2#3{#3}\fi\makeatother",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"  \begin{{tabular}}{{@{{}}{''.join('r' if column.numeric else 'l' for column in columns)}@{{}}}}",
            r"    \toprule",
            _line([column.header for column in columns]),
            r"    \midrule",
            *rows[start : start + ROWS_PER_FLOAT],
            r"    \bottomrule",
            r"  \end{tabular}}",
            rf"\end{{{kind}}}",
        ]
    return "\n".join(lines) + "\n"


def figure_latex(name: str, caption: str) -> str:
    """A float for the figure called `name`, to be input from a paper beside the folder of figures."""
    lines = [
        r"% Needs \usepackage{graphicx}. From another folder, name the one that holds figures/ in \graphicspath.",
        r"\begin{figure}[tp]",
        r"  \centering",
        rf"  \includegraphics[width=\linewidth,height=0.85\textheight,keepaspectratio]{{figures/{name}}}",
        rf"  \caption{{{escape_latex(caption)}}}\label{{fig:{name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def to_markdown(table: Table) -> str:
    header = [escape_markdown(column.header) for column in table.columns]
    rule = ["---:" if column.numeric else ":---" for column in table.columns]
    lines = [header, rule, *([escape_markdown(cell) for cell in row] for row in table.rows)]
    return f"{escape_markdown(table.full_caption)}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def save(table: Table, folder: Path) -> None:
    (folder / f"{table.name}.tex").write_text(to_latex(table), encoding="utf-8")
    (folder / f"{table.name}.md").write_text(to_markdown(table), encoding="utf-8")
    table.data.with_columns(neutralise(pl.col(pl.String))).write_csv(folder / f"{table.name}.csv")
