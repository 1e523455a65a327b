"""Building the deck: an item for each comparison, prompt and sample, from the outputs that the study has now."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Count, ProtectedError, Q, QuerySet
from django.db.models.functions import Now

from study.actions import checks, cleanup, composing, counts, freezing, jobs, rendering, stocking
from study.common import actor
from study.common.progress import Progress, silent
from study.config.job_kinds import GENERATION, REFRESH_DECK
from study.errors import UserError
from study.media.renditions import SMALLEST
from study.models import Item, Job, Study, Tile, Trial
from study.models.studies import new_secret
from study.queries import tiles
from study.queries.job_status import light_jobs

LIVE, WITHHELD = Item.Status.LIVE, Item.Status.WITHHELD
HEAD_START = timedelta(minutes=10)  # Over the background process, for whoever made a change and can wait.


def build(study: Study, progress: Progress = silent, prompts: Collection[int] | None = None) -> None:
    """Bring items and renditions up to date, for all prompts or only some. Counts and votes are kept."""
    study.refresh_from_db()
    if study.canvas is None:
        prompts = None
    if prompts is None:
        _forget_other_fit(study)
    _build_items(study, progress, prompts)
    if prompts is None:
        _restock_checks(study, progress)
    _build_checks(study, progress)


def _build_items(study: Study, progress: Progress, prompts: Collection[int] | None) -> None:
    # Composing and rendering take long, so they come before the lock. Raters go on with the old deck meanwhile.
    batches = stocking.plan(study, prompts, {}) if study.rules.voting.grid else ()
    grids = {grid for planned, _ in batches for item in planned for grid in item.grids}
    with composing.composed(grids, progress) as composed:
        batches = stocking.plan(study, prompts, composed)
        needed = {copy for planned, _ in batches for item in planned for copy in item.needs}
        with rendering.copies(study, needed, progress), transaction.atomic():
            _lock_unchanged(study)
            for planned, stale in stocking.plan(study, prompts, composed):
                if stale:
                    discard(study, Item.objects.filter(id__in=stale))
                # Whatever arrived during the rendering waits for the next build.
                stocking.store(study, [item for item in planned if item.needs <= needed])
            _measure(study)
            checks.withhold_unusable(study)
            counts.void(Trial.objects.filter(rater__study=study, item__status=WITHHELD))


def _measure(study: Study) -> None:
    live = study.items.filter(comparison__isnull=False, status=LIVE)
    sizes = live.values_list("width", "height").annotate(count=Count("id")).order_by("-count", "width", "height")
    study.canvas = list(next(iter(sizes[:1]), (SMALLEST, SMALLEST))[:2])
    study.deck_size = live.filter(comparison__retired=False).values("fingerprint").distinct().count()
    study.save(update_fields=["canvas", "deck_size"])


def _restock_checks(study: Study, progress: Progress) -> None:
    planned = checks.lacking(study)
    if not planned:
        return
    composites = {composite for check in planned for composite in check.composites}
    with composing.composed(composites, progress) as composed, transaction.atomic():
        _lock_unchanged(study)
        checks.store(study, planned, composed)


def _build_checks(study: Study, progress: Progress) -> None:
    waiting = checks.waiting(study, resize=not freezing.has_own_votes(study))
    needed = {copy for check in waiting.values() for copy in rendering.needed_by(*check)}
    if not needed:
        return
    with rendering.copies(study, needed, progress), transaction.atomic():
        _lock_unchanged(study)
        cleanup.drop_renditions_after_commit(study, Item.objects.filter(id__in=waiting))
        for item, (frame, _, reference) in waiting.items():
            Item.objects.filter(pk=item).update(status=LIVE, reference=reference, **frame._asdict())
        checks.withhold_unusable(study)


def _lock_unchanged(study: Study) -> None:
    freezing.lock(study)
    if not Study.objects.filter(pk=study.pk, salt=study.salt).exists():
        raise UserError("The study's settings changed while its images were being prepared. Try again.")


@transaction.atomic
def _forget_other_fit(study: Study) -> None:
    """A cropped and a padded copy of one size would share a name, which browsers cache. So a new fit renames all."""
    other = study.items.filter(comparison__isnull=False).exclude(fit__in=["", study.rules.fit or ""])
    if not other.exists():
        return
    freezing.lock(study)
    if not freezing.has_own_votes(study):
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
    if Tile.objects.filter(item__in=items).exists() or items.exclude(reference=None).exists():
        cleanup.drop_images_after_commit()
    try:
        items.delete()
    except ProtectedError:
        raise freezing.refusal(study, "the pairs that were voted on cannot change") from None


def discard_checks(study: Study, images: QuerySet[Any, Any]) -> None:
    """Delete the automatic attention checks that show any of the images. One that was answered is only withheld."""
    showing = study.items.checks().filter(tiles.showing(images), supplied=False)
    answered = Trial.objects.filter(item__in=showing, state=Trial.State.ANSWERED, rater__preview=False)
    discard(
        study,
        Item.objects.filter(id__in=list(showing.exclude(id__in=answered.values("item")).values_list("id", flat=True))),
    )
    showing.update(status=WITHHELD)


def renew_supplied_checks(study: Study) -> None:
    """Make them again, in the form that the study now needs. The caller holds the study's lock."""
    supplied = checks.supplied(study)
    discard(study, study.items.checks().filter(supplied=True))
    checks.supply(study, supplied)


def _refresh_if_queued(study: Study, progress: Progress) -> None:
    if light_jobs(REFRESH_DECK, study, Job.UNFINISHED).exists():
        refresh_and_dequeue(study, progress)
