"""Commands that turn votes into results."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
