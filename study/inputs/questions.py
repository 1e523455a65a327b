"""TIFA questions and per-prompt overrides, checked as they are read."""

import ast
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from analysis.errors import InputError
from generation.settings import Overrides
from study.inputs import limits
from study.inputs.columns import ID_COLUMNS, TEXT_COLUMNS, first_of
from study.inputs.names import Names, words

FIELDS = ("question", "choices", "answer", "element", "element_type")

JSON = dict[str, Any]


def read_questions(path: Path, prompts: Mapping[str, str]) -> Iterator[tuple[str, JSON]]:
    """Each question of a file with its prompt's id. Where a row has both an id and a caption, they must agree."""
    from analysis.tables import ROW, read_table  # It brings polars, which checking a form does without.

    table = read_table(path, FIELDS + ID_COLUMNS + TEXT_COLUMNS)
    id_column, text_column = first_of(table, ID_COLUMNS), first_of(table, TEXT_COLUMNS)
    if not (id_column or text_column) or not {"question", "choices", "answer"} <= {*table.columns}:
        raise InputError(f"{path.name} needs the fields id, question, choices and answer.")
    names = None if id_column else Names(prompts)
    for row in table.iter_rows(named=True):
        where = f"{path.name}, row {row[ROW]}"
        prompt_id, caption = ((row.get(column or "") or "").strip() for column in (id_column, text_column))
        if names:
            if len(ids := names.by_text(caption)) != 1:
                raise InputError(f"{where}: {len(ids)} prompts have the text “{caption}”. Add a field called id.")
            prompt_id = ids[0]
        elif prompt_id not in prompts:
            raise InputError(f"{where}: no prompt has the id “{prompt_id}”.")
        elif caption and caption != prompts[prompt_id] and words(caption) != words(prompts[prompt_id]):
            raise InputError(
                f"{where}: the question is about “{caption}”, but prompt “{prompt_id}” is “{prompts[prompt_id]}”."
            )
        yield prompt_id, _question(row, where)


def parse_questions(text: str, where: str) -> list[JSON]:
    """The questions in a cell that holds a JSON list."""
    records = _structure(text, "questions", where) if text.strip() else []
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{where}: questions must be a list of records with a question, choices and an answer.")
    if len(records) > limits.QUESTIONS:
        raise InputError(f"{where}: a prompt can have at most {limits.QUESTIONS} questions.")
    return [_question(record, where) for record in records]


def parse_overrides(text: str, where: str) -> JSON:
    """The overrides in a cell that holds a JSON object."""
    overrides = _structure(text, "overrides", where) if text.strip() else {}
    if not isinstance(overrides, dict):
        raise InputError(f'{where}: overrides must be an object, such as {{"parts": ["a cat", "a dog"]}}.')
    # Parquet gives every record every key.
    overrides = {key: value for key, value in overrides.items() if value is not None}
    try:
        Overrides.model_validate(overrides)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{where}: the override “{fault['loc'][0]}” cannot be used ({fault['msg']}).") from None
    return overrides


def _structure(text: str, field: str, where: str) -> Any:
    # pandas writes lists and records into CSV cells in Python's notation.
    for parse in (json.loads, ast.literal_eval):
        try:
            value = parse(text.strip())
            encoded = json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if b"\\u0000" in encoded.replace(b"\\\\", b""):
            raise InputError(f"{where}: the {field} contain a NUL character, which cannot be stored.")
        return value
    raise InputError(f"{where}: the {field} are not valid JSON.")


def _question(record: JSON, where: str) -> JSON:
    choices = record.get("choices")
    if isinstance(choices, str):
        choices = _structure(choices, "choices", where) if choices.lstrip().startswith("[") else choices.split("|")
    if not isinstance(choices, list) or len(choices) < 2:
        raise InputError(f'{where}: a question needs at least two choices, such as ["yes", "no"].')
    question: JSON = {field: _plain(record.get(field), where) for field in FIELDS if field != "choices"}
    question["choices"] = [_plain(choice, where) for choice in choices]
    if not question["question"] or not all(question["choices"]):
        raise InputError(f"{where}: a question or one of its choices is empty.")
    if question["answer"] not in question["choices"]:
        listed = ", ".join(question["choices"])
        raise InputError(f"{where}: the answer “{question['answer']}” is not among the choices ({listed}).")
    return {field: question[field] for field in FIELDS}


def _plain(value: Any, where: str) -> str:
    text = "" if value is None else str(value).strip()
    if "\0" in text:
        raise InputError(f"{where}: a question contains a NUL character, which cannot be stored.")
    return text
