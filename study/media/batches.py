"""Storing image files by the thousand, where waiting for the disk after each would take as long as making it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from django.core.files.storage import default_storage

from study.common import files
from study.common.parallel import on_every_core
from study.common.progress import Progress, chunks, tracked
from study.media import storage

T = TypeVar("T")
R = TypeVar("R")

MANY = 100  # Syncing a whole disk also waits for other programs' files, which a few of ours are not worth.
BATCH = 500


def store_all(store: Callable[[T], R], items: Sequence[T], task: str, progress: Progress) -> Iterator[list[R]]:
    """The results of `store` in order, a batch at a time. By then its files are on disk, so rows may point at them."""
    together = storage.is_local() and len(items) >= MANY
    work = on_every_core(partial(_without_waiting, store) if together else store, items)
    for batch in chunks(tracked(work, task, len(items), progress), BATCH):
        if together:
            # A folder may be a link to another disk.
            files.sync_disks(path for path in Path(default_storage.path("")).iterdir() if path.is_dir())
        yield batch


def _without_waiting(store: Callable[[T], R], item: T) -> R:
    with files.syncing_later():
        return store(item)
