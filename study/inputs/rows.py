"""A prompt as the readers give it, and their limits. Unlike the readers, this imports no polars."""

from dataclasses import dataclass, field
from typing import Any

from study.inputs.sources import Source

MAX_BYTES = 200_000_000
MAX_PROMPTS = 100_000
MAX_LENGTHS = {"id": 200, "text": 10_000, "category": 200}
MAX_QUESTIONS = 200


@dataclass
class PromptRow:
    id: str
    text: str
    category: str = ""
    questions: list[dict[str, Any]] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)
    reference: Source | None = None
