"""Who is making a change. Each entry point says so once, and the actions that it calls read it from here."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum

from study.common.progress import Progress, silent


class Via(StrEnum):
    COMMAND = "command"
    CONSOLE = "console"
    API = "api"
    AUTOMATIC = "automatic"


@dataclass(frozen=True)
class Actor:
    """`progress` follows the slow work that comes after a change. A web request, which cannot wait, has None."""

    via: Via
    user_id: int | None = None
    progress: Progress | None = silent


AUTOMATIC = Actor(Via.AUTOMATIC)

_current = ContextVar("actor", default=AUTOMATIC)


def current() -> Actor:
    return _current.get()


@contextmanager
def acting(actor: Actor) -> Iterator[None]:
    before = _current.set(actor)
    try:
        yield
    finally:
        _current.reset(before)
