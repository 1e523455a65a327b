"""Tables and figures for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.exhibits import figures, markup, tables
from analysis.exhibits.drawing import save, styled
from analysis.exhibits.figures import Example
from analysis.exhibits.markup import Table
from analysis.findings import Findings
from analysis.wording import sentences


@dataclass(frozen=True)
class Exhibits:
    """The tables that were written, and the figures' captions, by file name without its extension."""

    tables: dict[str, Table]
    figures: dict[str, str]


def write_exhibits(
    findings: Findings,
    out: Path | str,
    *,
    examples: Sequence[Example] = (),
    more: Sequence[Table] = (),
    stamp: str = "",
) -> Exhibits:
    """Write out/tables/NAME.{tex,md,csv} and out/figures/NAME.{pdf,svg,png,tex}, leaving out what has no data.

    `stamp` is a warning, such as "Simulated votes.", that every caption and figure then carries.
    """
    written = Exhibits({}, {})
    for folder in ("tables", "figures"):
        Path(out, folder).mkdir(parents=True, exist_ok=True)
    for table in (*tables.all_tables(findings), *more):
        if table.data.height:
            written.tables[table.name] = replace(table, caption=sentences(stamp, table.caption))
            markup.save(written.tables[table.name], Path(out, "tables"))
    with styled(figures.texts(findings, examples)):
        for name, (figure, caption, cut) in figures.all_figures(findings, examples):
            save(figure, Path(out, "figures", name), sentences(stamp, cut))
            written.figures[name] = sentences(stamp, caption, cut)
            latex = markup.figure_latex(name, written.figures[name])
            Path(out, "figures", f"{name}.tex").write_text(latex, encoding="utf-8")
    return written
