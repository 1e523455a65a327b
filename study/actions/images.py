"""Putting images into storage. A file is always complete on disk before a row points at it."""

import hashlib
import io
from collections.abc import Iterable, Sequence

from django.core.files.storage import default_storage
from PIL.Image import Image as Picture

from study import storage
from study.inputs import pixels
from study.inputs.sources import Source
from study.models import Candidate, Image, Pair, Prompt
from study.progress import Progress, chunks, in_parallel, in_pieces, silent


def source_of(image: Image) -> Source:
    """One of our own images, in the form in which readers give a user's file."""
    return Source(image.path, image.size, lambda: storage.read(image.path))


def picture_of(image: Image) -> Picture:
    return pixels.decode(storage.read(image.path), image.path)


def write_picture(picture: Picture) -> Image:
    """Store a generated picture as PNG and return its row, unsaved. Safe to call from threads."""
    encoded = io.BytesIO()
    picture = picture.convert("RGB")
    picture.save(encoded, "PNG", compress_level=3)
    return _write(encoded.getvalue(), picture)


def register(images: Sequence[Image]) -> dict[str, int]:
    """Save the rows that are new, and return every id by hash."""
    Image.objects.bulk_create(sorted(images, key=lambda image: image.sha256), ignore_conflicts=True, batch_size=1000)
    return _ids([image.sha256 for image in images])


def add_files(files: Iterable[Source], progress: Progress = silent) -> list[tuple[int, str]]:
    """Store users' files untouched, skipping those we hold, and return the id and hash of each."""
    added = []
    for chunk, part in in_pieces("Storing images", list(files), progress):
        hashes = in_parallel("", lambda file: hashlib.sha256(file.read()).hexdigest(), chunk, silent)
        ids = _ids(hashes)
        new = {sha256: file for sha256, file in zip(hashes, chunk, strict=True) if sha256 not in ids}
        ids |= register(in_parallel("", _write_file, list(new.values()), part))
        added += [(ids[sha256], sha256) for sha256 in hashes]
    return added


def delete_unused(image_ids: Sequence[int]) -> None:
    """Delete those of the images, and their files, that no study or pool refers to."""
    for chunk in chunks(image_ids):
        Candidate.objects.filter(image__in=chunk, draws=None, outputs=None).delete()
        unused = Image.objects.filter(id__in=chunk, candidates=None, reviews=None, reports=None)
        for model, field in ((Pair, "image_a"), (Pair, "image_b"), (Prompt, "reference")):
            unused = unused.exclude(id__in=model.objects.filter(**{f"{field}__in": chunk}).values(field))
        paths = [image.path for image in unused]
        unused.delete()
        for path in paths:
            default_storage.delete(path)


def _ids(hashes: Sequence[str]) -> dict[str, int]:
    return dict(Image.objects.filter(sha256__in=hashes).values_list("sha256", "id"))


def _write_file(file: Source) -> Image:
    data = file.read()
    return _write(data, pixels.decode(data, file.name))


def _write(data: bytes, picture: Picture) -> Image:
    image = Image(
        sha256=hashlib.sha256(data).hexdigest(),
        pixels=hashlib.sha256(str(picture.size).encode() + picture.tobytes()).hexdigest(),
        extension=pixels.extension(data),
        width=picture.width,
        height=picture.height,
        size=len(data),
        blank=picture.getbbox() is None,
    )
    storage.write(image.path, data)
    return image
