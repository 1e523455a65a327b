"""The table that sets scorers against raters."""

import polars as pl

from analysis.exhibits.markup import Column, Row, Table, count
from analysis.wording import MISSING, decimal, level

HEADERS = {"agreement": "Agreement", "pearson": "Pearson", "spearman": "Spearman", "kendall": "Kendall"}


def correlations_table(found: pl.DataFrame, alpha: float, rated: bool = False) -> Table:
    """`rated` says that the votes are ratings, whose unit is the image."""
    caption = (
        "Each scorer against the raters, over single images: how often it orders two images of one prompt as their "
        f"mean ratings do, and how it correlates with the mean rating, with {level(alpha)} intervals over prompts. "
        "Where images have several ratings, the row Raters sets one rating against the others. That is the ceiling, "
        "though a scorer is measured against one rating more, and may pass it."
        if rated
        else "Each scorer against the raters, over pairs of images: how often it sides with the majority, and how its "
        f"lead correlates with the margin of votes, with {level(alpha)} intervals over prompts. Where pairs have "
        "several votes, the row Raters sets one vote against the others. That is the ceiling, though a scorer is "
        "measured against one vote more, and may pass it."
    )
    columns = [Column("Scorer", lambda row: row["scorer"] or "Raters", numeric=False)]
    if found.height and found["criterion"].is_not_null().any():
        columns.insert(0, Column("Criterion", lambda row: row["criterion"] or MISSING, numeric=False))
    columns += [
        *(_measure(header, name) for name, header in HEADERS.items()),
        count("Images" if rated else "Pairs", "judged"),
    ]
    return Table("scorer-correlations", caption, found, columns)


def _measure(header: str, name: str) -> Column:
    def show(row: Row) -> str:
        value, low, high = (row[f"{name}{end}"] for end in ("", "_low", "_high"))
        if value is None:
            return MISSING
        return decimal(value, 2) + ("" if low is None else f" [{decimal(low, 2)}, {decimal(high, 2)}]")

    return Column(header, show)
