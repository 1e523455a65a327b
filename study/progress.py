"""How long work tells whoever is watching, be it a terminal or the console, how far it has come."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""


def silent(task: str, done: int, total: int) -> None:
    """The Progress of work that nobody watches."""


def in_parallel(task: str, function: Callable[[T], R], items: Sequence[T], progress: Progress) -> list[R]:
    """Map over every core. Threads do, because Pillow, hashing and file writes all release the GIL."""
    results = []
    pool = ThreadPoolExecutor(2 * (os.cpu_count() or 1))
    try:
        for result in pool.map(function, items):
            results.append(result)
            progress(task, len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
