"""Long work: done in pieces, while a terminal or the console watches how far it has come."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""


def silent(task: str, done: int, total: int) -> None:
    """The Progress of work that nobody watches."""


def chunks(items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """Pieces that keep memory bounded and stay under the databases' limits on parameters."""
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk


def tracked(work: Generator[T, None, None], task: str, total: int, progress: Progress) -> Iterator[T]:
    """The results of `work`, reporting each thousandth of them. If `progress` cancels it, it has ended by then."""
    step = max(1, total // 1000)
    with closing(work):
        for done, result in enumerate(work, 1):
            if done % step == 0 or done == total:
                progress(task, done, total)
            yield result
