"""Checking what users type: pydantic's findings as sentences, and suggestions for names."""

import difflib
import re
from collections.abc import Container, Iterable
from itertools import chain, count
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from study.errors import UserError

M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], data: Any, where: str = "", also_known: Iterable[str] = ()) -> M:
    """`data` as `model`, or a UserError with a line for each fault. `where` is the table that holds it."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise UserError("\n".join(_explain(fault, model, where, also_known) for fault in error.errors())) from None


def suggestion(word: str, known: Iterable[str]) -> str:
    known = sorted(known)
    nearest = difflib.get_close_matches(word, known, n=1, cutoff=0.55)
    if nearest:
        return f"Did you mean “{nearest[0]}”?"
    return (
        f"Choose from: {', '.join(known[:30])}{', …' if len(known) > 30 else ''}." if known else "There are none yet."
    )


def problem_of(fault: Any) -> str:
    """One of pydantic's findings, as a clause. A regular expression would tell most people nothing."""
    if fault["type"] == "string_pattern_mismatch":
        pattern = fault["ctx"]["pattern"]
        if "https?" in pattern:
            return "it should be an address that starts with https:// and has no spaces"
        placeholder = re.fullmatch(r"\\\{(\w+)\\\}", pattern)
        return f"it should contain {{{placeholder[1]}}}" if placeholder else "it does not have the expected form"
    return fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")


def _explain(fault: Any, model: type[BaseModel], where: str, also_known: Iterable[str]) -> str:
    location = fault["loc"]
    key = ".".join(str(part) for part in (where, *location) if part != "")
    if fault["type"] == "extra_forbidden":
        known = [*_keys(model, location[:-1]), *(also_known if len(location) == 1 else ())]
        return f"Unknown key “{key}”. {suggestion(location[-1], known)}"
    if fault["type"] == "missing":
        return f"The key “{key}” is missing."
    problem = problem_of(fault)
    return f"“{key}” is not valid: {problem}." if key else f"{problem[0].upper()}{problem[1:]}."


def _keys(model: Any, path: tuple[int | str, ...]) -> list[str]:
    for step in path:
        if step in model.model_fields:
            annotation = model.model_fields[step].annotation
            model = next((t for t in (annotation, *get_args(annotation)) if hasattr(t, "model_fields")), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def unused_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, or the first of `wanted`-2, `wanted`-3 and so on that is not taken."""
    return next(name for name in chain([wanted], (f"{wanted}-{n}" for n in count(2))) if name not in taken)
