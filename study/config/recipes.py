"""Checking the settings of methods and scorers, whichever package provides them."""

from typing import Any

from pydantic import BaseModel, Field, field_validator

from generation import registry
from generation.scorers.catalog import FidSettings, WriterSettings
from study.common.validation import suggestion, validated
from study.config.imports import ImportSettings
from study.config.rules import Rules
from study.config.sections import Section
from study.errors import UserError

FID = "fid"
DEFAULT_CANDIDATES = 10


class SelectSettings(Section):
    sources: list[str] = Field(alias="from", min_length=1, description="The methods whose candidates compete.")
    candidates: int | None = Field(
        None, ge=1, le=1000, description=f"Per method. By default {DEFAULT_CANDIDATES}, or all that were imported."
    )
    scorer: str = Field(description="Picks the best candidate.")

    @field_validator("sources", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("scorer")
    @classmethod
    def _known(cls, scorer: str) -> str:
        if scorer.lower() not in registry.scorers():
            raise ValueError(f"there is no scorer “{scorer}”. {suggestion(scorer, registry.scorers())}".rstrip("."))
        return scorer.lower()


def method_kinds() -> dict[str, type[BaseModel]]:
    generators = {kind: plugin.settings for kind, plugin in registry.methods().items()}
    return generators | {"select": SelectSettings, "import": ImportSettings}


def scorer_kinds() -> dict[str, type[BaseModel]]:
    return {name: plugin.settings for name, plugin in registry.scorers().items()} | {FID: FidSettings}


def method_settings(name: str, kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with every default filled in, so that a later release's defaults cannot change the method."""
    if not 0 < len(name) <= 60 or not name.isprintable() or name != name.strip():
        raise UserError(f"A method's name must be 1 to 60 printable characters, with no outer spaces, not “{name}”.")
    kinds = method_kinds()
    if kind not in kinds:
        raise UserError(f"The method “{name}” has an unknown kind, “{kind}”. {suggestion(kind, kinds)}")
    return validated(kinds[kind], settings, f"methods.{name}", ["kind"]).model_dump(mode="json", by_alias=True)


def require_scorer(name: str) -> type[BaseModel]:
    kinds = scorer_kinds()
    if name not in kinds:
        raise UserError(f"There is no scorer “{name}”. {suggestion(name, kinds)}")
    return kinds[name]


def config_of(rules: Rules) -> dict[str, Any]:
    """Rules as Study.config stores them. Scorers keep only what differs from the default, so equal settings match."""
    scorers = {
        name: validated(require_scorer(name), settings, f"scorers.{name}").model_dump(
            mode="json", exclude_defaults=True
        )
        for name, settings in rules.scorers.items()
    }
    config = rules.model_dump(mode="json") | {"scorers": {name: given for name, given in scorers.items() if given}}
    if rules.question_writer is not None:
        writer = validated(WriterSettings, rules.question_writer, "question_writer")
        config["question_writer"] = writer.model_dump(mode="json")
    return config
