"""What an outside generator is asked for, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from PIL.Image import Image

from generation.contract import JSON, Drawn, GenerationError

# Reads a file's bytes, given what to call the file in a message. It raises ValueError if they are not an image.
Decoder = Callable[[bytes, str], Image]
# A request's key, with its image or the reason why it has none. One failure leaves the other requests alone.
Outcome = tuple[str, Drawn | GenerationError]


@dataclass(frozen=True)
class Request:
    """`key` is the same whenever recipe and seed are, and is safe as a file's name."""

    key: str
    recipe: JSON
    seed: int
    photo: Image | None = None
