"""The columns that several tables have."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from analysis.exhibits.markup import Column, Row, text
from analysis.summary import Summary
from analysis.wording import MISSING, decimal, level, percent, span

NESTED = ("categories", "grades", "majority", "counts", "scale")


def frame(records: Iterable[dict[str, Any]]) -> pl.DataFrame:
    """Records as rows, with each interval as two columns."""
    rows = []
    for record in records:
        row: Row = {}
        for name, value in record.items():
            if name == "ci" or name.endswith("_ci"):
                row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
            elif name not in NESTED:
                row[name] = value
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def criterion(summary: Summary) -> list[Column]:
    if not any(summary.criteria):
        return []
    return [Column("Criterion", lambda row: row["criterion"] or MISSING, numeric=False)]


def sides(summary: Summary) -> list[Column]:
    return [text("A", "a"), text("B", "b"), *criterion(summary)]


def number(header: str, field: str, digits: int = 2, sign: str = "") -> Column:
    return Column(header, lambda row: decimal(row[field], digits, sign))


def share(header: str, field: str, digits: int = 1, sign: str = "") -> Column:
    return Column(header, lambda row: percent(row[field], digits, sign))


def interval(summary: Summary, prefix: str, digits: int = 1, scale: float = 100) -> Column:
    def show(row: Row) -> str:
        limits = row[f"{prefix}low"], row[f"{prefix}high"]
        return span(None if None in limits else limits, digits, scale)

    return Column(f"{level(summary.alpha)} CI", show)
