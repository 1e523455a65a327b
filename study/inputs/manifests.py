"""Tables that list a folder's images with their prompts."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from analysis.errors import InputError
from analysis.tables import ROW, parse_table
from study.inputs.columns import FILE_COLUMNS, ID_COLUMNS, TEXT_COLUMNS, first_of
from study.inputs.limits import IMAGE_FORMATS
from study.inputs.names import Names, quoted, whole_number, words
from study.inputs.naming import Naming, Reading, Unclear
from study.inputs.numbering import read_numbers
from study.inputs.sources import Source

NAMES = ("metadata.csv", "metadata.jsonl")
OTHER_NAMES = ("metadata.tsv", "metadata.json", "manifest.csv", "manifest.tsv", "manifest.json", "manifest.jsonl")
"""Tools give these names to other things too, so such a file counts only if it has a manifest's columns."""


class Entry(NamedTuple):
    """A row's image and the prompts that the row fits. `text` is empty where it gave only an id."""

    image: str
    ids: list[str]
    text: str


class _Row(NamedTuple):
    where: str
    image: str
    given_id: str
    text: str


def read_manifests(files: list[Source], names: Names, naming: Naming) -> tuple[list[Entry], list[str]]:
    """The rows of every manifest among `files`, and the manifests' names."""
    images = {file.name for file in files if file.is_image}
    rows: list[_Row] = []
    by_folder: dict[str, str] = {}
    for file in files:
        table = _table(file)
        if table is None:
            continue
        if by_folder.setdefault(file.folder, file.name) != file.name:
            raise InputError(f"There are two manifests, {by_folder[file.folder]} and {file.name}. Remove one.")
        rows += _rows(file, table, images)
    by_id = _by_id({f"{row.where} ({row.image})": row.given_id for row in rows if not row.text}, names, naming)
    entries = [
        Entry(row.image, _by_text(row, names) if row.text else by_id[f"{row.where} ({row.image})"], row.text)
        for row in rows
    ]
    return entries, list(by_folder.values())


def _table(file: Source) -> pl.DataFrame | None:
    name = posixpath.basename(file.name).lower()
    if name not in NAMES + OTHER_NAMES:
        return None
    data = file.read()
    if name == "metadata.jsonl" and data.strip().count(b"\n") == 0 and not _mentions_files(data):
        return None  # GenEval's record of one folder, which is read as a sidecar.
    try:
        table = parse_table(data, file.name, FILE_COLUMNS + ID_COLUMNS + TEXT_COLUMNS)
        if first_of(table, FILE_COLUMNS) and first_of(table, ID_COLUMNS + TEXT_COLUMNS):
            return table
    except InputError:
        if name in NAMES:
            raise
    if name in NAMES:
        problem = f"{file.name} needs a column called file_name, and one called id or prompt."
        raise Unclear(problem, [Reading("it is no manifest, and the images' names say it all", {"match_by": "names"})])
    return None


def _mentions_files(record: bytes) -> bool:
    lowered = record.replace(b"\0", b"").lower()
    return any(f'"{column}"'.encode() in lowered for column in FILE_COLUMNS)


def _rows(manifest: Source, table: pl.DataFrame, images: set[str]) -> Iterator[_Row]:
    columns = [first_of(table, kind) for kind in (FILE_COLUMNS, ID_COLUMNS, TEXT_COLUMNS)]
    for row in table.iter_rows(named=True):
        where = f"{manifest.name}, row {row[ROW]}"
        written, given_id, text = (unicodedata.normalize("NFC", row.get(each or "") or "").strip() for each in columns)
        # Rows choose among the files already listed, so no path in them can reach anything else.
        image = posixpath.normpath(posixpath.join(manifest.folder, written.replace("\\", "/")))
        if image not in images:
            raise InputError(f"{where}: “{written}” is not a {IMAGE_FORMATS} image in the manifest's folder.")
        if not given_id and not text:
            raise InputError(f"{where}: the row names no prompt.")
        yield _Row(where, image, given_id, text)


def _by_id(given: dict[str, str], names: Names, naming: Naming) -> dict[str, list[str]]:
    """Ids without a text beside them may count from another number than the pool's do."""
    tokens = {row: written if written in names.prompts else whole_number(written) for row, written in given.items()}
    found: dict[str, list[str]] = defaultdict(list)
    if tokens:
        matched, _ = read_numbers(tokens, names, naming, deliberate=True)
        found.update({row: [prompt_id] for row, prompt_id in matched.items()})
    return found


def _by_text(row: _Row, names: Names) -> list[str]:
    with_text = names.by_text(row.text)
    if not row.given_id:
        return with_text
    with_id = [row.given_id] if row.given_id in names.prompts else names.by_id(whole_number(row.given_id))
    agreeing = [prompt_id for prompt_id in with_id if words(names.prompts[prompt_id]) == words(row.text)]
    if not agreeing and (with_id or with_text):
        raise InputError(
            f"{row.where}: in the pool, {quoted(row.text)} is not the prompt with id “{row.given_id}”. Check that "
            "both count from the same number, or remove the column that is wrong."
        )
    return agreeing
