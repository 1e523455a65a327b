"""The many shapes of a prompt file, each brought to one table with a row per prompt or caption."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl

from analysis.errors import InputError
from analysis.tables import JSON_LINES, ROW, column_name, parse_table
from analysis.tables.records import parse_json, records_pieces, records_table
from analysis.text import decode_text
from study.inputs.columns import CATEGORY_COLUMNS, TEXT_COLUMNS, first_of
from study.inputs.names import natural
from study.inputs.sources import IMAGE_SUFFIXES, Source

PHOTO_ID = "photo_id"

_FLICKR_LINE = re.compile(r"(?P<id>(?P<file>\S+\.(?:jpe?g|png|webp))(?:#\d+)?)\t(?P<text>.*)", re.IGNORECASE)

_NUMBERED_LINE = re.compile(r"\s*(?P<id>\d{1,9})(?:\t|[.):] +|[,;|] *(?!\d))(?P<text>.*\S.*)")
_JSON_START = re.compile(
    r"""\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"(?:[^"\\\n]|\\.)*"\s*(?:,|\]\s*$)|\s*[\[{] *\r?\n"""
)
_TEXT_SUFFIXES = ("txt", "text", "token")

Records = Iterator[tuple[int, Any]]


def prompt_table(data: bytes, name: str, headers: Collection[str]) -> pl.DataFrame:
    suffix = name.lower().rpartition(".")[2] if "." in name else "txt"
    text = (
        decode_text(data, name)
        if suffix in (*_TEXT_SUFFIXES, "csv", "json", "jsonl", "ndjson") and _is_text(data)
        else None
    )
    if text is not None and (suffix in ("json", "jsonl", "ndjson") or _is_json(text)):
        table = pl.concat(records_pieces(_json_records(text, name, headers), name, headers), how="diagonal")
    else:
        lines = _plain_lines(text, headers) if text is not None and suffix in _TEXT_SUFFIXES else None
        if lines is None:
            return parse_table(data, name, headers)
        table = _lines_table(lines, name)
    return table.filter(pl.any_horizontal(False, pl.exclude(ROW).str.contains(r"\S")))


def folder_table(files: Sequence[Source], name: str, headers: Collection[str]) -> pl.DataFrame:
    """Files of one prompt each, named after its id, or lists of prompts, named after their category."""
    lists = {}
    for file in sorted(files, key=lambda file: natural(file.name)):
        if file.name.lower().endswith((".txt", ".json", ".jsonl", ".csv", ".tsv")):
            lists[file] = file.read()
    if not lists:
        raise InputError(f"{name} holds no .txt, .json, .jsonl or .csv files of prompts.")
    texts = {
        file: decode_text(data, file.name).strip() for file, data in lists.items() if file.name.lower().endswith(".txt")
    }
    single = [file for file, text in texts.items() if "\n" not in text and not _is_json(text)]
    if any(posixpath.basename(file.stem).isdecimal() for file in texts):
        return _files_table(texts)  # A number is no category, so even a file of several lines is one prompt.
    if single:
        for file in sorted(lists.keys() - single, key=lambda file: file.name):
            raise InputError(
                f"{name}: {single[0].name} holds one prompt, but {file.name} has several lines or is a table. "
                "Keep either one prompt on one line in each file, or a list of prompts in each."
            )
        return _files_table({file: texts[file] for file in single})
    tables = []
    for file, data in lists.items():
        table = prompt_table(data, file.name, headers)
        table = table.rename({first_of(table, TEXT_COLUMNS) or "text": "text"}, strict=False)
        category = pl.lit(posixpath.basename(file.stem))
        tables.append(table if first_of(table, CATEGORY_COLUMNS) else table.with_columns(category=category))
    return pl.concat(tables, how="diagonal")


def _files_table(texts: dict[Source, str]) -> pl.DataFrame:
    shared = posixpath.commonpath({file.folder for file in texts})
    rows = []
    for row, (file, text) in enumerate(texts.items(), 1):
        category = file.folder.removeprefix(shared).strip("/")
        if not text:
            raise InputError(f"{file.name} is empty.")
        rows.append({ROW: row, "id": posixpath.basename(file.stem), "text": text, "category": category})
    return pl.DataFrame(rows)


def _is_text(data: bytes) -> bool:
    return not data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"))


def _is_json(text: str) -> bool:
    """A prompt can start with a bracket too, but not with a bracket and then a quoted word or a line break."""
    return bool(_JSON_START.match(text))


def _plain_lines(text: str, headers: Collection[str]) -> list[tuple[int, str]] | None:
    """The numbered lines of a plain list, or None for a table that was saved as .txt."""
    lines = [(row, line) for row, line in enumerate(re.split(r"\r\n|[\r\n]", text), 1) if line.strip()]
    for _, line in lines[:5]:
        cells = [column_name(cell.strip(' "')) for cell in re.split(r"[\t,;|]", line)]
        # Prompts are often lists of words, among them "text" and "photo". A tab or a row of nothing else is a header.
        if len(cells) > 1 and any(cell in headers for cell in cells) and ("\t" in line or {*cells} <= {*headers, ""}):
            return None
    return lines[1:] if lines and column_name(lines[0][1]) in ("prompt", "prompts", "caption", "captions") else lines


def _lines_table(lines: list[tuple[int, str]], name: str) -> pl.DataFrame:
    listed = [_NUMBERED_LINE.fullmatch(line) for _, line in lines]
    if len(lines) > 1 and all(listed):
        numbered = [(row, match.groupdict()) for (row, _), match in zip(lines, listed, strict=True) if match]
        return records_table(numbered, name, ())
    if not lines or not _FLICKR_LINE.fullmatch(lines[0][1]):
        return pl.DataFrame(lines, schema={ROW: pl.Int64, "text": pl.String}, orient="row")
    records = []
    for row, line in lines:
        match = _FLICKR_LINE.fullmatch(line)
        if not match:
            raise InputError(f"{name}, row {row}: expected a photo's name, a tab and a caption, as in the first row.")
        records.append((row, match.groupdict()))
    table = records_table(records, name, ())
    return table if "#" in table["id"][0] else table.drop("id")


def _json_records(text: str, name: str, headers: Collection[str]) -> Records:
    items = parse_json(text, name)
    if len(items) == 1 and text.lstrip().startswith("{") and not name.lower().endswith(JSON_LINES):
        items = list(enumerate(_unwrap(items[0][1], name, headers), 1))
    for row, item in items:
        record = {"text": item} if isinstance(item, str) else item
        for key, value in record.items() if isinstance(record, dict) else ():
            if isinstance(value, list | dict) and column_name(key) in TEXT_COLUMNS:
                raise InputError(f"{name}, row {row}: the text is a list or an object. Give each prompt its own row.")
        yield row, record


def _unwrap(document: dict[str, Any], name: str, headers: Collection[str]) -> list[Any]:
    """The items of a file that is a single JSON object."""
    if "images" in document and isinstance(document["images"], list):
        try:
            return list(_captions(document))
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"{name} lists images, but not their captions in the way COCO's caption files do."
            ) from None
    keys = {column_name(key): value for key, value in document.items()}
    if any(isinstance(keys.get(column), str) for column in TEXT_COLUMNS):
        return [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == 1 and (len(document) == 1 or any(isinstance(keys.get(header), list) for header in headers)):
        return lists[0]
    if len(lists) == len(document) > 1 and any(column in keys for column in TEXT_COLUMNS):
        if len({len(values) for values in lists}) == 1:  # A table by columns, as pandas and datasets write one.
            return [dict(zip(document, cells, strict=True)) for cells in zip(*lists, strict=True)]
    elif len(lists) == len(document) > 1:
        return list(_by_category(document, name))
    if lists:
        raise InputError(f"{name} holds several lists. Save the prompts as one list of strings or of records.")
    columns = [value for value in document.values() if isinstance(value, dict)]
    if len(columns) == len(document) and any(column in keys for column in TEXT_COLUMNS):  # pandas' default layout
        return [{"index": row, **{key: cells.get(row) for key, cells in document.items()}} for row in columns[0]]
    if document and len(columns) == len(document) and all(key.isdecimal() for cells in columns for key in cells):
        return [
            {"category": key, "id": n, "text": text} for key, cells in document.items() for n, text in cells.items()
        ]
    return [{"id": key, **(value if isinstance(value, dict) else {"text": value})} for key, value in document.items()]


def _by_category(document: dict[str, list[Any]], name: str) -> Iterator[Any]:
    for category, items in document.items():
        if category.isdecimal() or category.lower().endswith(IMAGE_SUFFIXES):
            raise InputError(f"{name}: “{category}” has a list of texts. Give each prompt its own row.")
        yield from ({"category": category, **(item if isinstance(item, dict) else {"text": item})} for item in items)


def _captions(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """COCO's caption files, and Karpathy's splits of COCO and Flickr."""
    if "annotations" in document:
        files = {image["id"]: image.get("file_name") for image in document["images"]}
        for note in document["annotations"]:
            photo = note["image_id"]
            yield {"id": note["id"], "text": note["caption"], "file": files[photo], PHOTO_ID: photo}
    else:
        for image in document["images"]:
            for sentence in image["sentences"]:
                yield {"id": sentence["sentid"], "text": sentence["raw"], "file": image["filename"]}
