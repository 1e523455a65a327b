"""Recording images. A file is always complete in storage before a row points at it."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from django.utils import timezone

from analysis.errors import InputError
from study.common import bulk
from study.common.parallel import in_threads
from study.common.progress import Progress, chunks, silent, tracked
from study.errors import UserError
from study.inputs.sources import Source
from study.media import batches, importing, originals
from study.media.originals import Original
from study.models import Image

_registered: ContextVar[list[int]] = ContextVar("registered")


def register(stored: Sequence[Original]) -> dict[str, int]:
    """Save the rows that are new, and return every id by hash. Nothing deletes them until they have `arrived`."""
    like = Image(arriving_since=timezone.now())
    bulk.insert(like, Original._fields, sorted(stored), unless_there=True)  # In one order, or two could deadlock.
    ids = _ids(original.sha256 for original in stored)
    _registered.get([]).extend(ids.values())
    return ids


def arrived(image_ids: Iterable[int]) -> None:
    for chunk in chunks(image_ids):
        Image.objects.filter(id__in=chunk, arriving_since__isnull=False).update(arriving_since=None)


@contextmanager
def importing_files() -> Iterator[None]:
    """Around an import and its transaction. If that is refused, what it stored goes with the next deletion."""
    registered: list[int] = []
    before = _registered.set(registered)
    try:
        yield
    except (InputError, UserError):
        arrived(registered)
        raise
    finally:
        _registered.reset(before)


def add_files(
    files: Sequence[Source],
    progress: Progress = silent,
    what: str = "images",
    *,
    known: Mapping[str, str] | None = None,
    for_raters: Container[str] = (),
    side: int | None = None,
) -> list[tuple[int, str]]:
    """Store users' files, skipping those we hold, and return the id and hash of each.

    `known` has their hashes by name, if they have been read. The names `for_raters` will be shown at `side` pixels.
    """
    if known:
        hashes = [known[file.name] for file in files]
    else:
        hashing = in_threads(lambda file: originals.hash_of(file.read()), files)
        hashes = list(tracked(hashing, f"Reading {what}", len(files), progress))
    ids = _ids(hashes)
    new = {sha256: file for sha256, file in zip(hashes, files, strict=True) if sha256 not in ids}
    uses = [(file, file.name in for_raters) for file in new.values()]
    for stored in batches.store_all(partial(importing.store, side), uses, f"Storing {what}", progress):
        ids |= register(stored)
    for sha256, file in zip(hashes, files, strict=True):
        if sha256 not in ids:
            raise InputError(f"{file.name} changed while it was being imported. Try again once it is complete.")
    return [(ids[sha256], sha256) for sha256 in hashes]


def _ids(hashes: Iterable[str]) -> dict[str, int]:
    found = (Image.objects.filter(sha256__in=chunk).values_list("sha256", "id") for chunk in chunks(hashes))
    return {sha256: pk for rows in found for sha256, pk in rows}
