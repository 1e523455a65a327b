"""TIFA questions and per-prompt overrides, checked as they are read."""

import ast
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from analysis.errors import InputError
from generation.settings import Overrides
from study.inputs import limits
from study.inputs.columns import ID_COLUMNS, TEXT_COLUMNS, first_of
from study.inputs.names import Names, whole_number, words

FIELDS = ("question", "choices", "answer", "element", "element_type")

JSON = dict[str, Any]


def read_questions(path: Path, prompts: Mapping[str, str]) -> Iterator[tuple[str, JSON]]:
    """Each question of a file with its prompt's id. Where a row has both an id and a caption, they must agree."""
    from analysis.tables import ROW, read_pieces  # It brings polars, which checking a form does without.

    names = Names(prompts)
    for table in read_pieces(path, FIELDS + ID_COLUMNS + TEXT_COLUMNS):
        id_column, text_column = first_of(table, ID_COLUMNS), first_of(table, TEXT_COLUMNS)
        if not (id_column or text_column) or not {"question", "choices", "answer"} <= {*table.columns}:
            raise InputError(f"{path.name} needs the fields id, question, choices and answer.")
        for row in table.iter_rows(named=True):
            given_id, caption = ((row.get(column or "") or "").strip() for column in (id_column, text_column))
            with _at(f"{path.name}, row {row[ROW]}"):
                found = _asked_about(given_id if id_column else None, caption, names), _question(row)
            yield found


def parse_questions(text: str, where: str) -> list[JSON]:
    """The questions in a cell that holds a JSON list."""
    with _at(where):
        records = _structure(text, "questions") if text.strip() else []
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise InputError("questions must be a list of records with a question, choices and an answer.")
        if len(records) > limits.QUESTIONS:
            raise InputError(f"a prompt can have at most {limits.QUESTIONS} questions.")
        return [_question(record) for record in records]


def parse_overrides(text: str, where: str) -> JSON:
    """The overrides in a cell that holds a JSON object."""
    with _at(where):
        overrides = _structure(text, "overrides") if text.strip() else {}
        if not isinstance(overrides, dict):
            raise InputError('overrides must be an object, such as {"parts": ["a cat", "a dog"]}.')
        # Parquet gives every record every key.
        overrides = {key: value for key, value in overrides.items() if value is not None}
        try:
            Overrides.model_validate(overrides)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"the override “{fault['loc'][0]}” cannot be used ({fault['msg']}).") from None
        return overrides


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _asked_about(prompt_id: str | None, caption: str, names: Names) -> str:
    if prompt_id is None:
        ids = names.by_name(caption)
        if len(ids) != 1:
            raise InputError(f"{len(ids)} prompts have the text “{caption}”. Add a field called id.")
        return ids[0]
    if prompt_id not in names.prompts:
        prompt_id = whole_number(prompt_id)
    text = names.prompts.get(prompt_id)
    if text is None:
        raise InputError(f"no prompt has the id “{prompt_id}”.")
    if caption and caption != text and words(caption) != words(text):
        raise InputError(f"the question is about “{caption}”, but prompt “{prompt_id}” is “{text}”.")
    return prompt_id


def _structure(text: str, field: str) -> Any:
    # pandas writes lists and records into CSV cells in Python's notation.
    for parse in (json.loads, ast.literal_eval):
        try:
            value = parse(text.strip())
            encoded = json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if b"\\u0000" in encoded.replace(b"\\\\", b""):
            raise InputError(f"the {field} contain a NUL character, which cannot be stored.")
        return value
    raise InputError(f"the {field} are not valid JSON.")


def _question(record: JSON) -> JSON:
    """A large pool has a million of these, so they share their words and their lists of choices."""
    given = record.get("choices")
    choices = _choices(given if isinstance(given, str) else json.dumps(given if isinstance(given, list) else []))
    question: JSON = {field: choices if field == "choices" else _plain(record.get(field)) for field in FIELDS}
    question |= {field: sys.intern(question[field]) for field in ("answer", "element", "element_type")}
    if not question["question"] or not all(choices):
        raise InputError("a question or one of its choices is empty.")
    if question["answer"] not in choices:
        raise InputError(f"the answer “{question['answer']}” is not among the choices ({', '.join(choices)}).")
    return question


@lru_cache(maxsize=1024)
def _choices(text: str) -> list[str]:
    choices = _structure(text, "choices") if text.lstrip().startswith("[") else text.split("|")
    if not isinstance(choices, list) or len(choices) < 2:
        raise InputError('a question needs at least two choices, such as ["yes", "no"].')
    return [_plain(choice) for choice in choices]


def _plain(value: Any) -> str:
    text = "" if value is None else str(value).strip()
    if "\0" in text:
        raise InputError("a question contains a NUL character, which cannot be stored.")
    return text
