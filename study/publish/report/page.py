"""Putting the report's folder together."""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from django.template.loader import render_to_string
from django.utils import timezone

from analysis.exhibits import Exhibits, write_exhibits
from analysis.exhibits.markup import Column, Table, count, text
from analysis.findings import Findings, examine
from analysis.wording import decimal
from study.actions import history, looks
from study.models import Study
from study.publish.report.records import Records, gather
from study.queries.caveats import stamps

# Each section's figures, then its tables. A long table is folded away.
SECTIONS = {
    "Preferences": (["preferences"], ["comparisons", "missing"]),
    "Ranking": (["ranking", "win-matrix"], ["ranking"]),
    "Categories": (["categories"], ["categories"]),
    "Raters": ([], ["exclusions", "influence", "raters"]),
    "Automatic scores": (
        ["best-of-n"],
        ["scores", "metrics", "scorer-agreement", "scorer-correlations", "scores-by-category", "best-of-n"],
    ),
    "Examples": (["examples"], []),
}
FOLD_AFTER_ROWS = 16


def write_report(study: Study, out: Path) -> Path:
    """Write report.html, methods.{txt,tex}, references.bib, figures/ and tables/ into `out`. Returns the page."""
    records = gather(study)
    findings = _findings(study, records)
    more = [_missing(records), _metrics(records)]
    exhibits = write_exhibits(findings, out, examples=records.examples, more=more, stamp=" ".join(stamps(study)))
    paragraph = records.protocol.paragraph()
    summary, found = findings.summary, records.protocol.results
    notes = [f"{each.name}: {each.note}" for each in summary.comparisons if each.note]
    context = {
        "study": study,
        "summary": summary,
        "agreement": decimal(found.agreement.alpha if found.agreement else None),
        "caveats": found.warnings + found.caveats,
        "notes": list(filter(None, [*notes, found.withdrawals, *summary.notes])),
        "sections": _sections(exhibits, out),
        "paragraph": paragraph.text,
        "today": timezone.now(),
    }
    files = {
        "methods.txt": paragraph.text,
        "methods.tex": paragraph.latex,
        "references.bib": paragraph.bibtex,
        "report.html": render_to_string("report/report.html", context),
    }
    for name, content in files.items():
        (out / name).write_text(f"{content}\n", encoding="utf-8")
    looks.record_look(study, "in a report")
    history.record_export(study, "report", summary.votes)
    return out / "report.html"


def _findings(study: Study, records: Records) -> Findings:
    findings = examine(
        records.votes,
        scores=records.scores,
        candidates=records.candidates,
        selectors=records.selectors,
        lower_is_better=records.lower_is_better,
        **records.design,
    )
    if not study.rules.checks:
        return findings
    return replace(findings, raters=findings.raters.join(records.checks, on="rater", maintain_order="left"))


def _missing(records: Records) -> Table:
    missing = records.protocol.results.lacking
    rows = [(method, *reason) for method, reasons in missing.items() for reason in reasons.items()]
    data = pl.DataFrame(rows, schema=["method", "reason", "prompts"], orient="row")
    caption = f"Prompts, of {records.prompts:,}, for which a method has no image to show. Their pairs are left out."
    return Table(
        "missing", caption, data, [text("Method", "method"), text("Why", "reason"), count("Prompts", "prompts")]
    )


def _metrics(records: Records) -> Table:
    columns = [text("Metric", "metric"), text("Method", "method"), Column("Value", lambda row: decimal(row["value"]))]
    return Table("metrics", "Measures of each method's images as a whole.", records.metrics, columns)


def _figure(exhibits: Exhibits, out: Path, name: str) -> dict[str, str]:
    drawing = base64.b64encode((out / "figures" / f"{name}.svg").read_bytes()).decode()
    return {"name": name, "caption": exhibits.figures[name], "source": f"data:image/svg+xml;base64,{drawing}"}


def _table(table: Table) -> dict[str, Any]:
    rows = [list(zip(table.columns, row, strict=True)) for row in table.rows]
    return {"table": table, "rows": rows, "folded": len(rows) > FOLD_AFTER_ROWS and table.name != "comparisons"}


def _sections(exhibits: Exhibits, out: Path) -> list[dict[str, Any]]:
    sections = [
        {
            "title": title,
            "figures": [_figure(exhibits, out, name) for name in figures if name in exhibits.figures],
            "tables": [_table(exhibits.tables[name]) for name in tables if name in exhibits.tables],
        }
        for title, (figures, tables) in SECTIONS.items()
    ]
    return [section for section in sections if section["figures"] or section["tables"]]
