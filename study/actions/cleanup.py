"""Deleting the files that nothing refers to any more, so that no old link and no later backup has them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from study.common import files
from study.common.parallel import finish, in_threads
from study.common.progress import chunks
from study.media import originals, renditions, storage
from study.models import Candidate, Draw, Image, ImageReport, Item, Output, Prompt, Review, Slot, Study, Tile
from study.models.images import IMPORTED
from study.queries.availability import copies_of, paths_of, rendition_paths

PATIENCE = timedelta(days=1)  # How long a file may wait for the row that its writer is about to add.


def drop_images_after_commit() -> None:
    """For an action that has let go of imported images or photos."""
    transaction.on_commit(drop_images)


def drop_images(*, generated: bool = False) -> None:
    """Delete the images that no study or pool uses.

    Generated ones cost much to make, and the same recipe may come back under another name, so they go only on request.
    """
    unused = _unused()
    if not generated:
        made = Candidate.objects.filter(image=OuterRef("pk")).exclude(provenance=IMPORTED)
        unused = unused.exclude(Exists(made))
    for chunk in chunks(list(unused.values_list("id", flat=True))):
        with transaction.atomic():
            doomed = list(unused.filter(id__in=chunk).select_for_update())
            for model in (Review, ImageReport, Candidate):
                model.objects.filter(image__in=doomed).delete()
            Image.objects.filter(id__in=[image.pk for image in doomed]).delete()
        _delete(path for image in doomed for path in (image.path, *renditions.prepared_paths(image.sha256)))


def _unused() -> QuerySet[Image]:
    arrived = Q(arriving_since=None) | Q(arriving_since__lt=timezone.now() - PATIENCE)
    return Image.objects.filter(
        arrived,
        ~Exists(Output.objects.filter(image=OuterRef("pk"))),
        ~Exists(Draw.objects.filter(candidate__image=OuterRef("pk"))),
        ~Exists(Slot.objects.filter(image=OuterRef("pk"))),
        ~Exists(Tile.objects.filter(image=OuterRef("pk"))),
        ~Exists(Item.objects.filter(reference=OuterRef("pk"))),
        ~Exists(Prompt.objects.filter(reference=OuterRef("pk"))),
    )


def drop_renditions_after_commit(study: Study, items: QuerySet[Item]) -> None:
    """For items that are about to be deleted. A copy that another item of the study shows is kept."""
    images = set(Slot.objects.filter(item__in=items).values_list("image", flat=True))
    if images:
        images.update(items.exclude(reference=None).values_list("reference", flat=True))
        transaction.on_commit(partial(drop_renditions, study, paths_of(study.salt, items), images))


def drop_renditions(study: Study, paths: Collection[str], images: Collection[int]) -> None:
    """Delete those copies of the images that no item of the study shows."""
    salt = Study.objects.filter(pk=study.pk).values_list("salt", flat=True).first()
    shown = {path for chunk in chunks(images) for path, _ in copies_of(study.pk, salt, chunk)} if salt else set()
    _delete(set(paths) - shown)


def drop_orphans() -> None:
    """Delete the files that have no row: those of a killed command, and those that earlier releases left."""
    drop_partial_files()
    studies = list(Study.objects.all())
    wanted = {path for study in studies for path in rendition_paths(study)}
    for sha256, extension in Image.objects.values_list("sha256", "extension").iterator():
        wanted |= {originals.path(sha256, extension), *renditions.prepared_paths(sha256)}
    before = timezone.now() - PATIENCE

    def is_abandoned(path: str) -> bool:
        if not studies and path.startswith(renditions.FOLDER):
            return True
        with suppress(FileNotFoundError):
            return default_storage.get_modified_time(path) < before
        return False

    _delete([path for path in _stored() if path not in wanted and is_abandoned(path)])


def drop_partial_files() -> None:
    for folder in _folders() if storage.is_local() else ():
        files.clear_partial(Path(default_storage.path(folder)))


def _folders() -> Iterator[str]:
    for top in (originals.FOLDER, renditions.FOLDER, renditions.PREPARED):
        with suppress(FileNotFoundError):
            yield from (top + name for name in default_storage.listdir(top)[0])


def _stored() -> Iterator[str]:
    for folder in _folders():
        yield from (f"{folder}/{name}" for name in default_storage.listdir(folder)[1] if not name.startswith("."))


def _delete(paths: Iterable[str]) -> None:
    finish(in_threads(default_storage.delete, list(paths)))
