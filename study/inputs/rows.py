"""A prompt as the readers give it. Unlike the readers, this imports no polars."""

from dataclasses import dataclass, field
from typing import Any

from study.inputs.sources import Source


@dataclass(slots=True)
class PromptRow:
    id: str
    text: str
    category: str = ""
    questions: list[dict[str, Any]] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)
    reference: Source | None = None
    by_row: bool = field(default=False, compare=False)
    """The file gave no id, so `id` only counts its rows."""
    photo_by_name: bool = field(default=False, compare=False)
    """The file did not name the `reference`, which was found as images are."""
