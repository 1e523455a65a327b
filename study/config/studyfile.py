"""Reading and writing the study file."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from pydantic import AfterValidator, Field

from analysis.text import read_text
from study.common.validation import suggestion, validated
from study.config import recipes
from study.config.rules import Rules
from study.config.sections import lower_keys
from study.errors import UserError

MAX_BYTES = 2**20
TOP_LEVEL = ("baseline", "compare", "prompts", "question", "retired", "safety_check", "simulated", "title")
ASKING = ("criteria", "survey")  # The sections that have questions of their own.


def check_slug(slug: str) -> str:
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]{0,59}", slug):
        raise UserError(f"A slug is up to 60 letters, digits, hyphens and underscores, which “{slug}” is not.")
    return slug


class _Layout(Rules):
    slug: Annotated[str, AfterValidator(check_slug)]
    prompts: str = Field(min_length=1)
    prompt_column: str | None = None
    questions: str | None = None
    photos: str | None = None
    longest_caption: bool = False
    compare: list[tuple[str, ...]] | None = Field(None, min_length=1)
    retired: list[tuple[str, ...]] = []
    methods: dict[str, dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class MethodSpec:
    kind: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class StudyFile:
    """A checked study file. Paths in it are relative to `folder`."""

    folder: Path
    slug: str
    rules: Rules
    methods: dict[str, MethodSpec]
    compare: list[tuple[str, ...]] | None
    prompts: str
    prompt_column: str | None = None
    questions: str | None = None
    photos: str | None = None
    longest_caption: bool = False
    retired: Sequence[tuple[str, ...]] = ()

    def path(self, name: str) -> Path:
        return self.folder / Path(name).expanduser()


def read(path: Path) -> StudyFile:
    if path.is_dir():
        path /= "study.toml"
    if not path.is_file():
        raise UserError(f"There is no study file at {path}. `diptych init DIR --preset own-images` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 2**20} MB, too large for a study file.")
    try:
        return parse(read_text(path), path.resolve().parent)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def parse(text: str, folder: Path) -> StudyFile:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = " Write paths with / or in 'single quotes'." if "\\" in str(error) or "hex" in str(error) else ""
        raise UserError(f"This is not valid TOML: {error}.{hint}") from None
    _refuse_strays(table)
    layout = validated(_Layout, table)
    _check_methods(layout)
    rules = Rules.model_validate(
        layout.model_dump(include=set(Rules.model_fields))
        | {
            "scorers": {name.lower(): _anchored(settings, folder) for name, settings in layout.scorers.items()},
            "question_writer": layout.question_writer and _anchored(layout.question_writer, folder),
        }
    )
    recipes.config_of(rules)
    return StudyFile(
        folder=folder,
        rules=rules,
        methods={name: _method(name, _anchored(settings, folder)) for name, settings in layout.methods.items()},
        **layout.model_dump(exclude={"methods", *Rules.model_fields}),
    )


def dumps(
    slug: str,
    pool: str,
    rules: Rules,
    methods: dict[str, MethodSpec],
    compare: list[tuple[str, ...]] | None,
    retired: Sequence[tuple[str, ...]] = (),
) -> str:
    """`compare` may include the `retired` comparisons. A baseline stands for it."""
    tables = {name: {"kind": spec.kind} | spec.settings for name, spec in methods.items()}
    lists = {"compare": None if rules.baseline else compare, "retired": list(retired) or None}
    settings = rules.model_dump(exclude={"question"} if rules.criteria else None)
    return tomlkit.dumps(_without_none({"slug": slug, "prompts": pool, **lists, "methods": tables} | settings))


def _check_methods(layout: _Layout) -> None:
    needed = layout.voting.methods_per_trial
    if len(layout.methods) < needed:
        raise UserError(
            f"A trial shows {needed} methods, so “methods” needs at least {needed}, not {len(layout.methods)}."
        )
    if layout.baseline and layout.compare:
        raise UserError("“baseline” and “compare” both say which methods meet. Keep one of them.")
    if layout.baseline and layout.baseline not in layout.methods:
        raise UserError(f"The baseline “{layout.baseline}” is no method. {suggestion(layout.baseline, layout.methods)}")


def _refuse_strays(table: dict[str, Any], section: str = "") -> None:
    """In TOML, a key that is added at the end of a file belongs to the last section, which surprises people."""
    for key, value in table.items():
        if isinstance(value, dict):
            _refuse_strays(value, f"{section}.{key}".lstrip("."))
        elif section and key in TOP_LEVEL and not (key == "question" and section.lower().startswith(ASKING)):
            raise UserError(
                f"“{key}” is under [{section}], where it does not belong. Move it above the first [section]."
            )


def _method(name: str, table: dict[str, Any]) -> MethodSpec:
    if "kind" not in table:
        nested = [key for key, value in table.items() if isinstance(value, dict)]
        hint = f' A name with a dot needs quotes: [methods."{name}.{nested[0]}"].' if nested else ""
        raise UserError(f"The method “{name}” needs a kind: {', '.join(recipes.method_kinds())}.{hint}")
    kind = str(table.pop("kind")).lower()
    return MethodSpec(kind, recipes.method_settings(name, kind, table))


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make the folders of models and programs absolute, since a worker does not run beside the study file."""
    try:
        settings = lower_keys(settings)
    except ValueError as error:
        raise UserError(f"Among {', '.join(settings)}, {error}.") from None
    if "command" in settings:
        settings.setdefault("directory", ".")
    for key, value in settings.items():
        if (key in ("model", "lora", "directory") or key.endswith("_model")) and isinstance(value, str) and value:
            path = folder / Path(value).expanduser()
            if key == "directory" or value.startswith((".", "~")) or path.is_dir() or value.endswith(".safetensors"):
                settings[key] = str(path.resolve())
    return settings


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None and item != {}}
    return value
