"""Long work: done in pieces and on every core, while a terminal or the console watches how far it has come."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""


def silent(task: str, done: int, total: int) -> None:
    """The Progress of work that nobody watches."""


def chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Pieces that keep memory bounded and stay under the databases' limits on parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))


def in_pieces(task: str, items: Sequence[T], progress: Progress) -> Iterator[tuple[Sequence[T], Progress]]:
    """Each chunk of `items`, with a Progress that counts work on it as its share of the whole task."""
    before = 0
    for chunk in chunks(items):

        def part(_: str, done: int, total: int, before: int = before, size: int = len(chunk)) -> None:
            progress(task, before + size * done // total, len(items))

        yield chunk, part
        before += len(chunk)
        progress(task, before, len(items))


def in_parallel(task: str, function: Callable[[T], R], items: Sequence[T], progress: Progress) -> list[R]:
    """Map over every core. Threads do, because Pillow, hashing and file writes all release the GIL."""
    results = []
    pool = ThreadPoolExecutor(2 * (os.cpu_count() or 1))
    try:
        for chunk in chunks(items):
            for result in pool.map(function, chunk):
                results.append(result)
                progress(task, len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
