"""Building the deck: an item for each comparison and prompt, from the outputs that the study has now."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import cache, partial
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, ProtectedError, Q, QuerySet
from django.db.models.functions import Now

from study.actions import checks, cleanup, counts, freezing, jobs, rendering
from study.actions.rendering import Copy
from study.common import actor, bulk
from study.common.hashing import fingerprint_of
from study.common.progress import Progress, chunks, silent
from study.config.job_kinds import GENERATION, REFRESH_DECK
from study.errors import UserError
from study.media.renditions import SMALLEST, Size
from study.models import Arm, Item, Job, Output, Slot, Study, Trial
from study.models.studies import new_secret
from study.models.voting import new_order
from study.queries import canvas
from study.queries.availability import withheld
from study.queries.canvas import Frame
from study.queries.job_status import light_jobs

LIVE, IDENTICAL, WITHHELD = Item.Status.LIVE, Item.Status.IDENTICAL, Item.Status.WITHHELD
HEAD_START = timedelta(minutes=10)  # Over the background process, for whoever made a change and can wait.


class Shown(NamedTuple):
    image: int
    pixels: str
    withheld: str
    size: Size


class Planned(NamedTuple):
    """An item as it should be. `stored` is the id of the one that is so already, apart from its status."""

    comparison: int
    prompt: int
    shown: list[Shown]
    frame: Frame
    stored: int | None
    was: str | None

    @property
    def status(self) -> str:
        if any(each.withheld for each in self.shown):
            return WITHHELD.value
        return IDENTICAL.value if len({each.pixels for each in self.shown}) == 1 else LIVE.value

    @property
    def needs(self) -> set[Copy]:
        """The renditions that must be made before raters can be dealt it."""
        return {(each.image, self.frame) for each in self.shown} if self.status == LIVE != self.was else set()


def build(study: Study, progress: Progress = silent, prompts: Collection[int] | None = None) -> None:
    """Bring items and renditions up to date, for all prompts or only some. Counts and votes are kept."""
    study.refresh_from_db()
    if study.canvas is None:
        prompts = None
    if prompts is None:
        _forget_other_fit(study)
    # Rendering takes long, so it comes before the lock. Raters go on with the old deck meanwhile.
    needed = {copy for planned, _ in _plan(study, prompts) for item in planned for copy in item.needs}
    with rendering.copies(study, needed, progress), transaction.atomic():
        _lock_unchanged(study)
        for planned, stale in _plan(study, prompts):
            if stale:
                discard(study, Item.objects.filter(id__in=stale))
            # Whatever arrived during the rendering waits for the next build.
            _store(study, [item for item in planned if item.needs <= needed])
        live = study.items.filter(comparison__isnull=False, status=LIVE)
        sizes = live.values_list("width", "height").annotate(count=Count("id")).order_by("-count", "width", "height")
        study.canvas = list(next(iter(sizes[:1]), (SMALLEST, SMALLEST))[:2])
        study.deck_size = live.values("fingerprint").distinct().count()
        study.save(update_fields=["canvas", "deck_size"])
        checks.withhold_unusable(study)
        if prompts is None:
            checks.restock(study)
        counts.void(Trial.objects.filter(rater__study=study, item__status=WITHHELD))
    _build_checks(study, progress)


def _build_checks(study: Study, progress: Progress) -> None:
    waiting = checks.waiting(study, resize=not freezing.has_votes(study))
    needed = {(image, frame) for frame, images in waiting.values() for image in images}
    if not needed:
        return
    with rendering.copies(study, needed, progress), transaction.atomic():
        _lock_unchanged(study)
        cleanup.drop_renditions_after_commit(study, Item.objects.filter(id__in=waiting))
        for item, (frame, _) in waiting.items():
            Item.objects.filter(pk=item).update(status=LIVE, **frame._asdict())
        checks.withhold_unusable(study)


def _lock_unchanged(study: Study) -> None:
    freezing.lock(study)
    if not Study.objects.filter(pk=study.pk, salt=study.salt).exists():
        raise UserError("The study's fit changed while its images were being prepared. Try again.")


@transaction.atomic
def _forget_other_fit(study: Study) -> None:
    """A cropped and a padded copy of one size would share a name, which browsers cache. So a new fit renames all."""
    other = study.items.filter(comparison__isnull=False).exclude(fit__in=["", study.rules.fit or ""])
    if not other.exists():
        return
    freezing.lock(study)
    if not freezing.has_votes(study):
        cleanup.drop_renditions_after_commit(study, study.items.checks())
        study.items.checks().update(status=WITHHELD)
        discard(study, study.items.filter(comparison__isnull=False))
        study.salt = new_secret()
        study.save(update_fields=["salt"])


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
    cleanup.drop_renditions_after_commit(study, items)
    try:
        items.delete()
    except ProtectedError:
        raise freezing.refusal(study, "the pairs that were voted on cannot change") from None


def discard_checks(study: Study, images: QuerySet[Any, Any]) -> None:
    """Delete the automatic attention checks that show any of the images. One that was answered is only withheld."""
    showing = study.items.checks().filter(supplied=False, id__in=Slot.objects.filter(image__in=images).values("item"))
    answered = Trial.objects.filter(item__in=showing, state=Trial.State.ANSWERED, rater__preview=False)
    discard(
        study,
        Item.objects.filter(id__in=list(showing.exclude(id__in=answered.values("item")).values_list("id", flat=True))),
    )
    showing.update(status=WITHHELD)


def _refresh_if_queued(study: Study, progress: Progress) -> None:
    if light_jobs(REFRESH_DECK, study, Job.UNFINISHED).exists():
        refresh_and_dequeue(study, progress)


def _plan(study: Study, prompts: Collection[int] | None) -> Iterator[tuple[list[Planned], list[int]]]:
    """Some at a time: the items that the outputs call for, and the ids of stored ones that they do not."""
    arms, frozen = study.arms("id"), freezing.has_votes(study)
    frame_of = cache(partial(canvas.frame_of, side=study.rules.image_size, fit=canvas.chosen_fit(study)))
    for some in chunks(study.pool.prompts.values_list("id", flat=True) if prompts is None else prompts):
        outputs = _outputs(study, some)
        for comparison, methods in arms.items():
            stored, planned = _stored(comparison, some), []
            for prompt in some:
                shown = [outputs[method, prompt] for method in methods if (method, prompt) in outputs]
                if len(shown) < len(methods):
                    continue
                key, frame = (prompt, *(each.image for each in shown)), frame_of(tuple(each.size for each in shown))
                # Once there are votes, an item stays as raters have seen it.
                if key in stored and (stored[key][1] == frame or (frozen and stored[key][1].width)):
                    pk, kept, status = stored.pop(key)
                    planned.append(Planned(comparison, prompt, shown, kept, pk, status))
                elif frame:
                    planned.append(Planned(comparison, prompt, shown, frame, None, None))
            yield planned, [pk for pk, *_ in stored.values()]


def _outputs(study: Study, prompts: list[int]) -> dict[tuple[int, int], Shown]:
    """By method id and prompt id."""
    outputs = Output.objects.filter(method__in=study.compared_methods(), prompt__in=prompts)
    columns = ("method", "prompt", "image", "image__pixels", withheld(study), "image__width", "image__height")
    return {
        (m, p): Shown(image, pixels, why, (w, h)) for m, p, image, pixels, why, w, h in outputs.values_list(*columns)
    }


def _stored(comparison: int, prompts: list[int]) -> dict[tuple[int, ...], tuple[int, Frame, str]]:
    """Each item's id, frame and status, by the ids of its prompt and its images."""
    items = Item.objects.filter(comparison=comparison, prompt__in=prompts)
    images = defaultdict(list)
    for item, image in Slot.objects.filter(item__in=items).order_by("item_id", "slot").values_list("item", "image"):
        images[item].append(image)
    rows = items.values_list("id", "prompt", "status", "width", "height", "fit")
    return {(prompt, *images[pk]): (pk, Frame(w, h, fit), status) for pk, prompt, status, w, h, fit in rows}


def _store(study: Study, planned: list[Planned]) -> None:
    """`planned` are of one comparison."""
    for item in planned:
        if item.stored and item.status != item.was:
            Item.objects.filter(id=item.stored).update(status=item.status)
    new = {item.prompt: item for item in planned if not item.stored}
    if not new:
        return
    comparison = planned[0].comparison
    rows = (
        (prompt, item.status, fingerprint_of(prompt, *(each.pixels for each in item.shown)), new_order(), *item.frame)
        for prompt, item in new.items()
    )
    columns = ["prompt_id", "status", "fingerprint", "order", *Frame._fields]
    bulk.insert(Item(study=study, comparison_id=comparison), columns, rows)
    methods = list(Arm.objects.filter(comparison=comparison).order_by("slot").values_list("method", flat=True))
    ids = Item.objects.filter(comparison=comparison, prompt__in=new).values_list("prompt", "id")
    slots = (
        (item, slot, methods[slot], each.image) for prompt, item in ids for slot, each in enumerate(new[prompt].shown)
    )
    bulk.insert(Slot(), ["item_id", "slot", "method_id", "image_id"], slots)
