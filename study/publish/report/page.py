"""Putting the report's folder together."""

import base64
import re
from collections.abc import Collection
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
from study.publish.headlines import by_source
from study.publish.protocol import words
from study.publish.report.records import Records, gather
from study.queries.caveats import stamps

LEAD = "Preferences"
# Each section's figures, then its tables. A long table is folded away.
SECTIONS = {
    LEAD: (
        ["ratings", "differences", "mean-ranks", "picks", "preferences", "grades", "checkpoints"],
        ["by-criterion", "means", "differences", "mean-ranks", "picks", "comparisons", "grades", "majority"],
    ),
    "Missing images": ([], ["missing"]),
    "Ranking": (["ranking", "win-matrix"], ["ranking"]),
    "Sources": ([], ["source"]),
    "Categories": (["categories"], ["categories", "means-by-category"]),
    "Raters": ([], ["agreement", "exclusions", "rating-exclusions", "influence", "rating-influence", "raters"]),
    "Automatic scores": (
        ["best-of-n"],
        ["scores", "metrics", "scorer-agreement", "scorer-correlations", "scores-by-category", "best-of-n"],
    ),
    "Examples": (["examples"], []),
}
FOLD_AFTER_ROWS = 16
POOLED = "The study includes imported votes."  # Tables and figures are used apart from the page, which says more.
_OF_SCORES = ("score_means", "scorer_agreement", "scorer_correlations", "best_of_n", "lower_is_better")


def write_report(study: Study, out: Path) -> Path:
    """Write report.html, methods.{txt,tex}, references.bib, figures/ and tables/ into `out`. Returns the page."""
    records = gather(study)
    findings = _findings(study, records)
    more = [_missing(study, records), _metrics(records), *by_source(records.protocol.results)]
    marks = [*stamps(study), POOLED] if records.together else stamps(study)
    exhibits = write_exhibits(findings, out, examples=records.examples, more=more, stamp=" ".join(marks))
    paragraph = records.protocol.paragraph()
    summary, found = findings.summary, records.protocol.results
    notes = [f"{each.name}: {each.note}" for each in summary.tests if each.note]
    context = {
        "study": study,
        "summary": summary,
        "pooled": bool(found.sources),
        "agreements": [
            (criterion if len(found.agreements) > 1 else None, decimal(each.alpha))
            for criterion, each in found.agreements.items()
        ],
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
    if records.together:
        # Scores are of this study's images, which imported votes may not have been cast on.
        votes, design = records.together
        scored = {name: getattr(findings, name) for name in _OF_SCORES}
        findings = replace(examine(votes, **design), **scored)
    if not study.rules.checks:
        return findings
    raters = findings.raters.join(records.checks, on="rater", how="left", maintain_order="left")
    return replace(findings, raters=raters)


def _missing(study: Study, records: Records) -> Table:
    missing, unit = records.protocol.results.lacking, "Images" if study.rules.voting.samples > 1 else "Prompts"
    rows = [(method, *reason) for method, reasons in missing.items() for reason in reasons.items()]
    data = pl.DataFrame(rows, schema=["method", "reason", unit.lower()], orient="row")
    lacks = "that a method cannot show" if study.rules.voting.samples > 1 else "for which a method has no image to show"
    caption = f"{unit}, of {records.expected:,}, {lacks}."
    if study.rules.voting.methods_per_trial > 1:
        caption += f" Their {words.item(study.rules)}s are left out."
    return Table("missing", caption, data, [text("Method", "method"), text("Why", "reason"), count(unit, unit.lower())])


def _metrics(records: Records) -> Table:
    columns = [text("Metric", "metric"), text("Method", "method"), Column("Value", lambda row: decimal(row["value"]))]
    return Table("metrics", "Measures of each method's images as a whole.", records.metrics, columns)


def _figure(exhibits: Exhibits, out: Path, name: str) -> dict[str, str]:
    drawing = base64.b64encode((out / "figures" / f"{name}.svg").read_bytes()).decode()
    return {"name": name, "caption": exhibits.figures[name], "source": f"data:image/svg+xml;base64,{drawing}"}


def _table(table: Table) -> dict[str, Any]:
    rows = [list(zip(table.columns, row, strict=True)) for row in table.rows]
    return {"table": table, "rows": rows, "folded": len(rows) > FOLD_AFTER_ROWS and table.name != "comparisons"}


def _among(stems: list[str], written: Collection[str]) -> list[str]:
    """An exhibit that is made for each criterion or source has a number after its stem, as in ranking-1-quality."""
    return [name for stem in stems for name in written if re.fullmatch(rf"{stem}(-\d.*)?", name)]


def _sections(exhibits: Exhibits, out: Path) -> list[dict[str, Any]]:
    sections = [
        {
            "title": "Ratings" if title == LEAD and "means" in exhibits.tables else title,
            "figures": [_figure(exhibits, out, name) for name in _among(figures, exhibits.figures)],
            "tables": [_table(exhibits.tables[name]) for name in _among(tables, exhibits.tables)],
        }
        for title, (figures, tables) in SECTIONS.items()
    ]
    return [section for section in sections if section["figures"] or section["tables"]]
