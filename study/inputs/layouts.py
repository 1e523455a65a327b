"""The many shapes of a prompt file, each brought to one table with a row per prompt or caption."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from analysis.errors import InputError
from analysis.tables import JSON_LINES, ROW, column_name, parse_table
from analysis.tables.records import parse_json, records_pieces, records_table
from analysis.text import decode_text
from study.inputs.columns import TEXT_COLUMNS

PHOTO_ID = "photo_id"

_FLICKR_LINE = re.compile(r"(?P<id>(?P<file>\S+\.(?:jpe?g|png|webp))(?:#\d+)?)\t(?P<text>.*)", re.IGNORECASE)

Records = Iterator[tuple[int, Any]]


def prompt_table(data: bytes, name: str, headers: Collection[str]) -> pl.DataFrame:
    suffix = name.lower().rpartition(".")[2] if "." in name else "txt"
    if suffix == "json" or f".{suffix}" in JSON_LINES:
        table = pl.concat(records_pieces(_json_records(data, name, headers), name, headers), how="diagonal")
    elif suffix in ("txt", "text", "token") and (lines := _plain_lines(decode_text(data, name), headers)) is not None:
        table = _lines_table(lines, name)
    else:
        return parse_table(data, name, headers)
    return table.filter(pl.any_horizontal(False, pl.exclude(ROW).str.contains(r"\S")))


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
    if not lines or not _FLICKR_LINE.fullmatch(lines[0][1]):
        return pl.DataFrame(lines, schema={ROW: pl.Int64, "text": pl.String}, orient="row")
    records = []
    for row, line in lines:
        if not (match := _FLICKR_LINE.fullmatch(line)):
            raise InputError(f"{name}, row {row}: expected a photo's name, a tab and a caption, as in the first row.")
        records.append((row, match.groupdict()))
    table = records_table(records, name, ())
    return table if "#" in table["id"][0] else table.drop("id")


def _json_records(data: bytes, name: str, headers: Collection[str]) -> Records:
    text = decode_text(data, name)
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
    if lists:
        raise InputError(f"{name} holds several lists. Save the prompts as one list of strings or of records.")
    return [{"id": key, **(value if isinstance(value, dict) else {"text": value})} for key, value in document.items()]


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
