"""Reading a file of anyone's automatic scores."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from analysis.errors import InputError
from analysis.tables import NO_NUMBER, ROW, column_name, read_table
from analysis.wording import listed

PROMPT_COLUMNS = ("prompt_id", "id", "prompt", "text", "caption")
METHOD_COLUMNS = ("method", "model", "system")
SCORER_COLUMNS = ("scorer", "metric")
SCORE_COLUMNS = ("score", "value")
ROLES = (PROMPT_COLUMNS, METHOD_COLUMNS, SCORER_COLUMNS, SCORE_COLUMNS)
NOT_SCORES = ("seed", "index", "sample", "category", "width", "height", "image", "file", "path")
MOST_SCORERS = 50
LONGEST_NAME = 48


def read_scores(path: Path, name: str = "") -> pl.DataFrame:
    """Rows of `prompt`, `method`, `scorer`, `score` and `row`, from a table with a row for each image or each score.

    A lone column called `score` takes `name`, or else the file's name. Otherwise `name` chooses one of the scorers.
    If the table has a column `sample`, so has the result.
    """
    table = read_table(path, [column for role in ROLES for column in role])
    prompt, method, scorer, score = (next((one for one in role if one in table), None) for role in ROLES)
    if not (prompt and method):
        raise InputError(f"{path.name} needs the columns prompt (or id) and method, and one or more with scores.")
    name = column_name(name)
    keys = [pl.col(prompt).alias("prompt"), pl.col(method).alias("method"), pl.col(ROW).alias("row")]
    if "sample" in table:
        keys.append(pl.col("sample").str.strip_chars().str.strip_suffix(".0"))
    if scorer and score:
        parts = [table.select(*keys, scorer=pl.col(scorer).str.strip_chars().str.to_lowercase(), score=score)]
    else:
        columns = _score_columns(table)
        names = {score: name or column_name(path.stem)} if columns == [score] else {}
        parts = [table.select(*keys, scorer=pl.lit(names.get(one, one)), score=table[one]) for one in columns]
    if not parts:
        raise InputError(f"{path.name} has no column of numbers.")
    return _checked(pl.concat(parts), path.name, name)


def scorers_among(names: Collection[str], scores: pl.DataFrame) -> set[str]:
    """Names that a user gave, as the file's scorers are spelled."""
    found, known = {column_name(name) for name in names}, sorted(scores["scorer"].unique())
    if not found <= set(known):
        raise InputError(f"The file has no scorer “{min(found - set(known))}”. It has {listed(known, 12)}.")
    return found


def _score_columns(table: pl.DataFrame) -> list[str]:
    """Those in which most of what is written is numbers. The rest of such a column must be numbers too."""
    others = {ROW, *NOT_SCORES, *PROMPT_COLUMNS, *METHOD_COLUMNS}
    written = {column: _written(table[column]).drop_nulls() for column in table.columns if column not in others}
    return [column for column, cells in written.items() if 2 * _numbers(cells).count() >= len(cells) > 0]


def _written(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(NO_NUMBER).fill_null(False), None)


def _numbers(cells: pl.Series) -> pl.Series:
    """A score is never written with thousands, so a comma is a decimal one unless the same cells have points."""
    if not cells.str.contains(".", literal=True).any():
        cells = cells.str.replace(",", ".", literal=True)
    return cells.str.replace("−", "-", literal=True).cast(pl.Float64, strict=False)


def _checked(cells: pl.DataFrame, file: str, name: str) -> pl.DataFrame:
    cells = cells.with_columns(pl.col("prompt", "method").str.strip_chars(), _written(cells["score"])).drop_nulls(
        "score"
    )
    if name:
        scorers_among([name], cells)
        cells = cells.filter(scorer=name)
    scores = cells.with_columns(_numbers(cells["score"]), written="score")
    keys = [name for name in ("prompt", "sample", "method", "scorer") if name in scores]
    faults = {
        "has a score without its prompt, method or scorer": pl.any_horizontal(
            pl.col("prompt", "method", "scorer").is_null()
        ),
        "has “{written}” for {scorer}, which is not a finite number": ~pl.col("score").is_finite().fill_null(False),
        f"names a scorer with more than {LONGEST_NAME} characters": pl.col("scorer").str.len_chars() > LONGEST_NAME,
        "gives “{method}” a second score by {scorer} for the prompt “{prompt}”": pl.col("score")
        != pl.col("score").first().over(keys),
    }
    for message, fault in faults.items():
        for row in scores.filter(fault).head(1).iter_rows(named=True):
            raise InputError(f"Row {row['row']} of {file} {message.format(**row)}.")
    if not 0 < scores["scorer"].n_unique() <= MOST_SCORERS:
        raise InputError(f"{file} must hold the scores of 1 to {MOST_SCORERS} scorers.")
    return scores.drop("written").unique(keys, keep="first", maintain_order=True)
