"""What goes in and out of methods and scorers. Importing this module does not import torch."""

from dataclasses import dataclass, field
from typing import Any

from PIL.Image import Image

JSON = dict[str, Any]


class GenerationError(Exception):
    """One prompt cannot be drawn or scored. The message is a sentence for the researcher."""


class ModelUnavailable(GenerationError):
    """A model cannot be loaded, so every prompt that needs it would fail in the same way."""


class Cancelled(Exception):
    """The caller asked for the work to stop."""


@dataclass(frozen=True)
class Prompt:
    """A prompt as methods and scorers see it.

    `questions` are TIFA records (`question`, `choices`, `answer`, `element`, `element_type`). `overrides` replaces
    what a method would work out from the text (`parts`, `phrases`, `tokens`).
    """

    text: str
    questions: list[JSON] = field(default_factory=list)
    overrides: JSON = field(default_factory=dict)
    reference: Image | None = None
    id: str = ""


@dataclass(frozen=True)
class Drawn:
    """A generated image. `details` goes into its provenance."""

    image: Image
    details: JSON = field(default_factory=dict)


@dataclass(frozen=True)
class Scored:
    """A scorer's verdict on one image, with whatever explains it."""

    value: float
    details: JSON = field(default_factory=dict)
