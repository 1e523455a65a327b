"""Recording images. A file is always complete in storage before a row points at it."""

from collections.abc import Iterable, Sequence

from django.core.files.storage import default_storage

from analysis.errors import InputError
from study.common import bulk
from study.common.parallel import in_threads, on_every_core
from study.common.progress import Progress, chunks, silent, tracked
from study.inputs.sources import Source
from study.media import originals
from study.media.originals import Original
from study.models import Candidate, Image, Prompt


def register(stored: Sequence[Original]) -> dict[str, int]:
    """Save the rows that are new, and return every id by hash."""
    bulk.insert(Image(), Original._fields, sorted(stored), unless_there=True)  # In one order, or two could deadlock.
    return _ids(original.sha256 for original in stored)


def add_files(files: Sequence[Source], progress: Progress = silent, what: str = "images") -> list[tuple[int, str]]:
    """Store users' files, skipping those we hold, and return the id and hash of each."""
    hashing = in_threads(lambda file: originals.hash_of(file.read()), files)
    hashes = list(tracked(hashing, f"Reading {what}", len(files), progress))
    ids = _ids(hashes)
    new = list({sha256: file for sha256, file in zip(hashes, files, strict=True) if sha256 not in ids}.values())
    for stored in chunks(tracked(on_every_core(originals.store_file, new), f"Storing {what}", len(new), progress), 500):
        ids |= register(stored)
    for sha256, file in zip(hashes, files, strict=True):
        if sha256 not in ids:
            raise InputError(f"{file.name} changed while it was being imported. Try again once it is complete.")
    return [(ids[sha256], sha256) for sha256 in hashes]


def delete_unused(image_ids: Iterable[int]) -> None:
    """Delete those of the images, and their files, that no study or pool refers to."""
    for chunk in chunks(image_ids):
        Candidate.objects.filter(image__in=chunk, draws=None, outputs=None).delete()
        unused = Image.objects.filter(id__in=chunk, candidates=None, reviews=None, reports=None, slots=None)
        unused = unused.exclude(id__in=Prompt.objects.filter(reference__in=chunk).values("reference"))
        paths = [image.path for image in unused]
        unused.delete()
        for path in paths:
            default_storage.delete(path)


def _ids(hashes: Iterable[str]) -> dict[str, int]:
    found = (Image.objects.filter(sha256__in=chunk).values_list("sha256", "id") for chunk in chunks(hashes))
    return {sha256: pk for rows in found for sha256, pk in rows}
