"""A table as LaTeX, Markdown and CSV. Users' text stays text in each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl
from pylatexenc.latexencode import unicode_to_latex

from analysis.tables import neutralise

MAX_ROWS = 400
ROWS_PER_FLOAT = 40

# All but Latin and Greek letters and the usual signs, and those few of them that need another font encoding.
_BEYOND_LATEX = re.compile("[^ -~¡-ſΑ-ω‐-…€™←-↔−∞≈≠≤≥]|[«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų‑‚„]")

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
    """`data` holds the exact numbers, for CSV; `columns` round them for readers."""

    name: str
    caption: str
    data: pl.DataFrame
    columns: list[Column]

    @cached_property
    def rows(self) -> list[list[str]]:
        shown = self.data.head(MAX_ROWS).iter_rows(named=True)
        return [[" ".join(column.show(row).split()) for column in self.columns] for row in shown]

    @property
    def full_caption(self) -> str:
        cut = f" These are the first {MAX_ROWS} of {self.data.height:,} rows; the CSV file has them all."
        return self.caption + (cut if self.data.height > MAX_ROWS else "")


@lru_cache(maxsize=4096)
def escape_latex(words: str) -> str:
    """Text for pdfLaTeX with no extra package. A character that it lacks appears as its code point."""
    plain = _BEYOND_LATEX.sub(lambda match: f"<U+{ord(match[0]):04X}>", " ".join(words.split()))
    escaped = unicode_to_latex(plain, unknown_char_policy="unihex", unknown_char_warning=False)
    # Left alone, these would form ligatures, print as a dash, or be read as arguments of the line break before them.
    return re.sub(r"^[\[*]|(?<=-)-|(?<=[!?])`", r"{\g<0>}", escaped).replace("|", r"\textbar{}")


def escape_markdown(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(words.split()))


def to_latex(table: Table) -> str:
    """One float, or several for a long table."""

    def line(cells: list[str]) -> str:
        return "    " + " & ".join(map(escape_latex, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}. With \usepackage{graphicx}, a table that is too wide is scaled to fit."]
    for start in range(0, len(table.rows), ROWS_PER_FLOAT):
        caption = rf"\caption{{{escape_latex(table.full_caption)}}}\label{{tab:{table.name}}}"
        lines += [
            r"\begin{table*}[tp]",
            r"  \centering\small",
            r"  \caption{Continued.}" if start else f"  {caption}",
            r"  \makeatletter\ifx\resizebox\@undefined\def\resizebox#1#2#3{#3}\fi\makeatother",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"  \begin{{tabular}}{{{''.join('r' if column.numeric else 'l' for column in table.columns)}}}",
            r"    \toprule",
            line([column.header for column in table.columns]),
            r"    \midrule",
            *map(line, table.rows[start : start + ROWS_PER_FLOAT]),
            r"    \bottomrule",
            r"  \end{tabular}}",
            r"\end{table*}",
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
