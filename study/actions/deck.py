"""Building the deck: an item for each comparison and prompt, from the outputs that the study has now."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from django.db import transaction
from django.db.models import ProtectedError, Q, QuerySet
from django.db.models.functions import Now

from study.actions import checks, counts, freezing, jobs
from study.common import actor, bulk
from study.common.hashing import fingerprint_of
from study.common.parallel import finish, on_every_core
from study.common.progress import Progress, chunks, silent, tracked
from study.config.job_kinds import GENERATION, REFRESH_DECK
from study.media import originals, renditions
from study.models import Image, Item, Job, Output, Slot, Study, Trial
from study.models.voting import new_order
from study.queries import canvas
from study.queries.availability import usable_outputs, withheld
from study.queries.job_status import light_jobs

LIVE, IDENTICAL, WITHHELD = Item.Status.LIVE, Item.Status.IDENTICAL, Item.Status.WITHHELD
HEAD_START = timedelta(minutes=10)  # Over the background process, for whoever made a change and can wait.


class Shown(NamedTuple):
    image: int
    pixels: str
    withheld: str


Outputs = dict[tuple[int, int], Shown]  # by method id and prompt id


def build(study: Study, progress: Progress = silent, prompts: Collection[int] | None = None) -> None:
    """Bring items and renditions up to date, for all prompts or only some. Counts and votes are kept."""
    study.refresh_from_db()
    size = study.canvas
    if size is None or (prompts is None and not freezing.has_votes(study)):
        size, prompts = canvas.choose(study), None
    # Rendering takes long, so it comes before the lock. Raters go on with the old deck meanwhile.
    rendered = _render(study, size, prompts, progress)
    with transaction.atomic():
        freezing.lock(study)
        arms = study.arms("id")
        for some in chunks(study.pool.prompts.values_list("id", flat=True) if prompts is None else prompts):
            outputs = _outputs(study, some, rendered)
            for comparison, methods in arms.items():
                _update_items(study, comparison, methods, outputs, some, size)
        checks.update(study, rendered if prompts is None else set())
        study.items.exclude(width=size[0], height=size[1]).update(width=size[0], height=size[1])
        counts.void(Trial.objects.filter(rater__study=study, item__status=WITHHELD))
        live = study.items.filter(comparison__isnull=False, status=LIVE)
        study.canvas, study.deck_size = size, live.values("fingerprint").distinct().count()
        study.save(update_fields=["canvas", "deck_size"])


def refresh(study: Study, progress: Progress = silent, prompts: Collection[int] | None = None) -> None:
    """Follow a change now, if the study has a deck. A closed study takes no new items: they would move its results."""
    state, built = Study.objects.values_list("state", "canvas").get(pk=study.pk)
    if built and (prompts is not None or state != Study.State.CLOSED):
        build(study, progress, prompts)


def refresh_after_commit(study: Study) -> None:
    """For an action whose change the deck must follow, which takes too long to do inside its transaction.

    The job is part of that transaction, so the deck follows even if this process is killed.
    """
    if not Study.objects.filter(pk=study.pk, canvas__isnull=False).exists():
        return
    progress = actor.current().progress
    jobs.enqueue_again(REFRESH_DECK, study, due_at=Now() + HEAD_START if progress else Now())
    if progress:
        transaction.on_commit(partial(_refresh_if_queued, study, progress))


def refresh_if_last(job: Job) -> None:
    """When the last image of a running study arrives, its new items go into the deck."""
    unfinished = Job.objects.filter(study=job.study_id, kind__in=GENERATION, state__in=Job.UNFINISHED)
    if job.kind in GENERATION and job.study and not unfinished.exists():
        refresh(job.study)


def refresh_and_dequeue(study: Study, progress: Progress) -> None:
    """One refresh does the work of all the jobs that were queued before it began."""
    queued = list(light_jobs(REFRESH_DECK, study, [Job.State.QUEUED]).values_list("id", flat=True))
    refresh(study, progress)
    jobs.delete_all(Job.objects.filter(id__in=queued, state=Job.State.QUEUED))


def discard(study: Study, items: QuerySet[Item]) -> None:
    """Delete items that have no votes, with the trials dealt from them. The caller holds the study's lock."""
    counts.delete(Trial.objects.filter(~Q(state=Trial.State.ANSWERED) | Q(rater__preview=True), item__in=items))
    try:
        items.delete()
    except ProtectedError:
        raise freezing.refusal(study, "the pairs that were voted on cannot change") from None


def _refresh_if_queued(study: Study, progress: Progress) -> None:
    if light_jobs(REFRESH_DECK, study, Job.UNFINISHED).exists():
        refresh_and_dequeue(study, progress)


def _render(study: Study, size: list[int], prompts: Collection[int] | None, progress: Progress) -> set[int]:
    """Returns the images that now have a rendition of that size."""
    only = {} if prompts is None else {"prompt__in": prompts}
    items = study.items.filter(**only)
    outputs = usable_outputs(study).filter(method__in=study.compared_methods(), **only)
    wanted = set(outputs.values_list("image", flat=True)) | _images_of(items.checks().filter(supplied=True))
    done = _images_of(items.filter(width=size[0], height=size[1]).exclude(status=WITHHELD))
    paths = [
        (originals.path(sha256, extension), renditions.path(renditions.name(study.salt, pk, *size)))
        for chunk in chunks(wanted - done)
        for pk, sha256, extension in Image.objects.filter(id__in=chunk).values_list("id", "sha256", "extension")
    ]
    made = on_every_core(partial(renditions.make, size), paths)
    finish(tracked(made, "Preparing images for raters", len(paths), progress))
    return wanted | done


def _images_of(items: QuerySet[Item]) -> set[int]:
    return set(Slot.objects.filter(item__in=items).values_list("image", flat=True).iterator())


def _outputs(study: Study, prompts: list[int], rendered: set[int]) -> Outputs:
    """Without any that arrived during the rendering, which wait for the next build."""
    outputs = Output.objects.filter(method__in=study.compared_methods(), prompt__in=prompts)
    rows = outputs.values_list("method", "prompt", "image", "image__pixels", withheld(study))
    return {(m, p): Shown(image, pixels, why) for m, p, image, pixels, why in rows if why or image in rendered}


def _status(shown: list[Shown]) -> str:
    if any(each.withheld for each in shown):
        return WITHHELD.value
    return IDENTICAL.value if len({each.pixels for each in shown}) == 1 else LIVE.value


def _update_items(
    study: Study, comparison: int, methods: tuple[int, ...], outputs: Outputs, prompts: list[int], size: list[int]
) -> None:
    items = Item.objects.filter(comparison=comparison, prompt__in=prompts)
    images = defaultdict(list)
    for item, image in Slot.objects.filter(item__in=items).order_by("item_id", "slot").values_list("item", "image"):
        images[item].append(image)
    stale = {(prompt, *images[pk]): (pk, status) for pk, prompt, status in items.values_list("id", "prompt", "status")}
    new = {}
    for prompt in prompts:
        shown = [outputs[method, prompt] for method in methods if (method, prompt) in outputs]
        if len(shown) < len(methods):
            continue
        stored = stale.pop((prompt, *(each.image for each in shown)), None)
        if stored is None:
            new[prompt] = shown
        elif stored[1] != _status(shown):
            Item.objects.filter(id=stored[0]).update(status=_status(shown))
    if stale:
        discard(study, Item.objects.filter(id__in=[pk for pk, _ in stale.values()]))
    if new:
        _insert_items(Item(study=study, comparison_id=comparison, width=size[0], height=size[1]), methods, new)


def _insert_items(like: Item, methods: tuple[int, ...], by_prompt: dict[int, list[Shown]]) -> None:
    items = (
        (prompt, _status(shown), fingerprint_of(prompt, *(each.pixels for each in shown)), new_order())
        for prompt, shown in by_prompt.items()
    )
    bulk.insert(like, ["prompt_id", "status", "fingerprint", "order"], items)
    ids = Item.objects.filter(comparison=like.comparison_id, prompt__in=by_prompt).values_list("prompt", "id")
    slots = (
        (item, slot, methods[slot], each.image) for prompt, item in ids for slot, each in enumerate(by_prompt[prompt])
    )
    bulk.insert(Slot(), ["item_id", "slot", "method_id", "image_id"], slots)
