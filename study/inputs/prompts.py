"""Reading pools of prompts."""

import posixpath
import re
import unicodedata
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW, UNNAMED, column_name
from analysis.text import read_bytes
from study.inputs import ids, limits, subsets
from study.inputs.columns import CATEGORY_COLUMNS, FILE_COLUMNS, ID_COLUMNS, TEXT_COLUMNS, first_of
from study.inputs.images import match_images
from study.inputs.layouts import PHOTO_ID, folder_table, prompt_table
from study.inputs.names import Names
from study.inputs.naming import Unclear
from study.inputs.questions import parse_overrides, parse_questions, read_questions
from study.inputs.rows import PromptRow
from study.inputs.sources import list_files

_FLICKR_HEADERS = ("comment_number", "comment")
HEADERS = (*ID_COLUMNS, *TEXT_COLUMNS, *CATEGORY_COLUMNS, *FILE_COLUMNS, *_FLICKR_HEADERS, "questions", "overrides")


@dataclass(frozen=True)
class PromptFile:
    """A file's prompts in its order, and sentences on what was left out or joined."""

    rows: list[PromptRow]
    notes: list[str]


class WhichColumn(InputError):
    """The file does not say which of `columns` holds the prompts."""

    def __init__(self, message: str, columns: list[str]) -> None:
        super().__init__(message)
        self.columns = columns


def read_prompts(
    path: Path,
    *,
    questions: Path | None = None,
    column: str | None = None,
    photos: Path | None = None,
    longest: bool = False,
) -> PromptFile:
    """The prompts of a file, or of a folder or zip of files. Those without ids are numbered from 1.

    `column` names the text column, `photos` is a folder or zip of reference photos, and `longest` keeps only the
    longest caption of each photo, under the photo's id.
    """
    files = list_files(path) if path.is_dir() or path.suffix.lower() == ".zip" else None
    for file in filter(None, (path, questions)):
        _check_size(file.name, file.stat().st_size if file.is_file() else 0)
    _check_size(path.name, sum(file.size for file in files or () if not file.is_image))
    column = column_name(column)
    headers = (*HEADERS, UNNAMED, *filter(None, [column]))
    table = (
        prompt_table(read_bytes(path), path.name, headers) if files is None else folder_table(files, path.name, headers)
    )
    table, notes = _standard(table, path.name, column, longest)
    # Questions can fill a hundred megabytes of the table, so each piece of it goes once it has become rows.
    pieces, table = deque(table.iter_slices()), table.select(ROW, "id", "file")
    rows: list[PromptRow] = []
    while pieces:
        rows += (_row(cells, f"{path.name}, row {cells[ROW]}") for cells in pieces.popleft().iter_rows(named=True))
    _refuse_repeated_ids(table, path.name)
    if subsets.is_diverse(path):
        for row in rows:
            row.category = subsets.subset(row.id)
    if questions:
        _attach_questions(rows, questions)
    if photos:
        _attach_photos(rows, table, path.name, photos)
    return PromptFile(rows, notes)


def _check_size(name: str, size: int) -> None:
    if size > limits.PROMPT_BYTES:
        raise InputError(f"{name} is larger than the limit of {limits.PROMPT_BYTES // 10**6} MB.")


def _text_column(table: pl.DataFrame, name: str, wanted: str) -> str:
    columns = [column for column in table.columns if column != ROW and not column.startswith(UNNAMED)]
    if not columns:
        raise InputError(f"{name} has no prompts.")
    usual = ("comment",) if {*_FLICKR_HEADERS} <= {*columns} else TEXT_COLUMNS
    fitting = [column for column in columns if column in ([wanted] if wanted else usual)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        problem = "more than one column that could hold the prompts"
    else:
        problem = f"no column called {f'“{wanted}”' if wanted else 'prompt, caption or text'}"
    raise WhichColumn(
        f"{name} has {problem}. Say which to use (--column): {', '.join(fitting or columns)}. "
        "If those are not headers, add a header row.",
        fitting or columns,
    )


def _standard(given: pl.DataFrame, name: str, column: str, longest: bool) -> tuple[pl.DataFrame, list[str]]:
    """The columns that make a prompt, under our names, trimmed and with "" for nothing. Also the notes."""
    text = _text_column(given, name, column)
    given = given.with_columns(pl.exclude(ROW).cast(pl.String).fill_null("").str.strip_chars())
    sources = {
        "text": text,
        "id": ids.id_column(given, text, name),
        "category": first_of(given.drop(text), CATEGORY_COLUMNS),
        "file": first_of(given, FILE_COLUMNS),
        "photo": first_of(given, (PHOTO_ID, "image_id")),
        "questions": first_of(given, ["questions"]),
        "overrides": first_of(given, ["overrides"]),
    }
    unused = [each for each in given.columns if each not in (ROW, *sources.values()) and (given[each] != "").any()]
    table = given.select(ROW, **{key: pl.col(source) if source else pl.lit("") for key, source in sources.items()})
    if not table.height:
        raise InputError(f"{name} has no prompts.")
    _refuse_lists(table, name)
    table = table.with_columns(pl.col("category").first().over(pl.col("category").str.to_lowercase()))
    notes = [f"These columns of {name} were not used: {', '.join(unused)}."] if unused else []
    if longest:
        if not (sources["photo"] or sources["file"]):
            raise InputError(f"{name} does not say which photo a caption belongs to, so there is no longest to take.")
        photo = pl.col("photo") if sources["photo"] else pl.col("file").str.replace(r"\.\w+$", "")
        photos = table.with_columns(id=photo).group_by("id", maintain_order=True)
        table = photos.agg(pl.all().get(pl.col("text").str.len_chars().arg_max()))
    else:
        table = ids.tidied(table) if sources["id"] else ids.by_row(table, given.select(ROW, *unused), name)
        if table.height < given.height:
            notes.append(f"The {given.height:,} rows of {name} repeat their prompts, and each was taken once.")
    if table.height > limits.PROMPTS:
        raise InputError(f"{name} has {table.height:,} prompts, above the limit of {limits.PROMPTS:,}.")
    return table.with_columns(by_row=not (longest or sources["id"])), notes


def _refuse_lists(table: pl.DataFrame, name: str) -> None:
    """pandas writes a list into a cell in Python's notation, and Parquet's lists arrive as JSON."""
    lists = table.filter(pl.col("text").str.contains(r"""(?s)^\[\s*['"].*['"]\s*\]$"""))
    if 2 * lists.height >= table.height:
        raise InputError(f"{name}, row {lists[ROW][0]}: the text is a list. Give each prompt its own row.")


def _row(cells: dict[str, Any], where: str) -> PromptRow:
    for key, limit in limits.LENGTHS.items():
        if not cells[key] and key != "category":
            raise InputError(f"{where}: the prompt has no {key}.")
        if len(cells[key]) > limit:
            raise InputError(f"{where}: the {key} has {len(cells[key]):,} characters, above the limit of {limit:,}.")
        if "\0" in cells[key]:
            raise InputError(f"{where}: the {key} contains a NUL character, which cannot be stored.")
    return PromptRow(
        cells["id"],
        re.sub(r"\r\n?", "\n", cells["text"]),
        cells["category"],
        parse_questions(cells["questions"], where) if cells["questions"] else [],
        parse_overrides(cells["overrides"], where) if cells["overrides"] else {},
        by_row=cells["by_row"],
    )


def _refuse_repeated_ids(table: pl.DataFrame, name: str) -> None:
    for prompt_id, row in table.filter(~pl.col("id").is_first_distinct()).select("id", ROW).iter_rows():
        first = table.filter(pl.col("id") == prompt_id)[ROW][0]
        raise InputError(f"{name}, row {row}: the id “{prompt_id}” is a duplicate of the one in row {first}.")


def _attach_questions(rows: list[PromptRow], path: Path) -> None:
    by_id = {row.id: row for row in rows}
    for prompt_id, question in read_questions(path, {row.id: row.text for row in rows}):
        asked = by_id[prompt_id].questions
        if question not in asked:
            asked.append(question)
        if len(asked) > limits.QUESTIONS:
            raise InputError(f"{path.name}: prompt “{prompt_id}” has more than {limits.QUESTIONS} questions.")


def _attach_photos(rows: list[PromptRow], table: pl.DataFrame, name: str, photos: Path) -> None:
    if not any(table["file"]):
        _attach_named_photos(rows, photos)
        return
    by_name = defaultdict(list)
    for photo in list_files(photos):
        by_name[posixpath.basename(photo.name)].append(photo)
    for row, (written, number) in zip(rows, table.select("file", ROW).iter_rows(), strict=True):
        file = unicodedata.normalize("NFC", written).replace("\\", "/")
        if file:
            found = by_name[posixpath.basename(file)]
            found = [photo for photo in found if f"/{photo.name}".endswith(f"/{file}")] or found
            if len(found) != 1:
                count = len(found) or "no"
                raise InputError(f"{name}, row {number}: {photos.name} has {count} photos called “{written}”.")
            row.reference = found[0]


def _attach_named_photos(rows: list[PromptRow], photos: Path) -> None:
    try:
        matched = match_images(photos, Names.of(rows), photos=True).matched
    except Unclear as unclear:
        raise InputError(
            f"{photos.name}: {unclear.problem} To settle it, name each prompt's photo in a column called file_name."
        ) from None
    except InputError as error:
        raise InputError(f"{photos.name}: {error}") from None
    for row in rows:
        found = matched.get(row.id, [])
        if len(found) > 1:
            raise InputError(f"{photos.name} has {len(found)} photos for prompt “{row.id}”. Keep one.")
        row.reference, row.photo_by_name = found[0] if found else None, True
