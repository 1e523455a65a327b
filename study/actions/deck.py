"""Building the deck: a pair for each comparison and prompt, from the outputs that the study has now."""

import copy
from collections.abc import Collection
from functools import partial
from itertools import chain
from typing import NamedTuple

from django.db import transaction
from django.db.models import ProtectedError, Q, QuerySet

from study.actions import checks, counts, freezing
from study.common import bulk
from study.common.hashing import look_of
from study.common.parallel import finish, on_every_core
from study.common.progress import Progress, chunks, silent, tracked
from study.media import originals, renditions
from study.models import Comparison, Image, Output, Pair, Study, Trial
from study.models.voting import new_order
from study.queries import canvas
from study.queries.availability import usable_outputs, withheld

LIVE, IDENTICAL, WITHHELD = Pair.Status.LIVE, Pair.Status.IDENTICAL, Pair.Status.WITHHELD


class Shown(NamedTuple):
    image: int
    pixels: str
    withheld: str


Outputs = dict[tuple[int, int], Shown]  # by method id and prompt id


def build(study: Study, progress: Progress = silent, prompts: Collection[int] | None = None) -> None:
    """Bring pairs and renditions up to date, for all prompts or only some. Counts and votes are kept."""
    study.refresh_from_db()
    future = copy.copy(study)
    if study.canvas is None or (prompts is None and not freezing.has_votes(study)):
        future.canvas, prompts = canvas.choose(study), None
    # Rendering takes long, so it comes before the lock. Raters go on with the old deck meanwhile.
    rendered = _render(future, prompts, reuse=future.canvas == study.canvas, progress=progress)
    with transaction.atomic():
        freezing.lock(study)
        comparisons = list(study.comparisons.all())
        for some in chunks(study.pool.prompts.values_list("id", flat=True) if prompts is None else prompts):
            outputs = _outputs(study, some, rendered)
            for comparison in comparisons:
                _update_pairs(comparison, outputs, some)
        checks.update(study, rendered if prompts is None else set())
        withdrawn = Trial.objects.filter(rater__study=study, choice="", pair__status=WITHHELD)
        counts.set_held(withdrawn, False)
        withdrawn.update(choice=Trial.Choice.VOID)
        study.canvas = future.canvas
        study.deck_size = study.pairs.filter(comparison__isnull=False, status=LIVE).values("look").distinct().count()
        study.save(update_fields=["canvas", "deck_size"])


def refresh(study: Study, progress: Progress = silent, prompts: Collection[int] | None = None) -> None:
    """Follow a change, if the study has a deck. A closed study takes no new pairs: they would move its results."""
    state, built = Study.objects.values_list("state", "canvas").get(pk=study.pk)
    if built and (prompts is not None or state != Study.State.CLOSED):
        build(study, progress, prompts)


def discard(study: Study, pairs: QuerySet[Pair]) -> None:
    """Delete pairs that have no votes, with the trials dealt from them. The caller holds the study's lock."""
    unvoted = Trial.objects.filter(pair__in=pairs).filter(~Q(choice__in=Trial.VOTES) | Q(rater__preview=True))
    counts.set_held(unvoted, False)
    unvoted.delete()
    try:
        pairs.delete()
    except ProtectedError:
        raise freezing.refusal(study, "the pairs that were voted on cannot change") from None


def _render(study: Study, prompts: Collection[int] | None, reuse: bool, progress: Progress) -> set[int]:
    """Returns the images that now have a rendition."""
    only = {} if prompts is None else {"prompt__in": prompts}
    pairs = study.pairs.filter(**only).values_list("image_a", "image_b")
    outputs = usable_outputs(study).filter(method__in=study.compared_methods(), **only)
    wanted = set(outputs.values_list("image", flat=True)).union(*pairs.filter(supplied=True))
    done = set(chain.from_iterable(pairs.exclude(status=WITHHELD).iterator())) if reuse else set()
    paths = [
        (originals.path(sha256, extension), renditions.path(renditions.name(study, pk)))
        for chunk in chunks(wanted - done)
        for pk, sha256, extension in Image.objects.filter(id__in=chunk).values_list("id", "sha256", "extension")
    ]
    assert study.canvas
    made = on_every_core(partial(renditions.make, study.canvas), paths)
    finish(tracked(made, "Preparing images for raters", len(paths), progress))
    return wanted | done


def _outputs(study: Study, prompts: list[int], rendered: set[int]) -> Outputs:
    """Without any that arrived during the rendering, which wait for the next build."""
    outputs = Output.objects.filter(method__in=study.compared_methods(), prompt__in=prompts)
    rows = outputs.values_list("method", "prompt", "image", "image__pixels", withheld(study))
    return {(m, p): Shown(image, pixels, why) for m, p, image, pixels, why in rows if why or image in rendered}


def _update_pairs(comparison: Comparison, outputs: Outputs, prompts: list[int]) -> None:
    rows = comparison.pairs.filter(prompt__in=prompts).values_list("id", "prompt", "image_a", "image_b", "status")
    stale = {(prompt, image_a, image_b): (pk, status) for pk, prompt, image_a, image_b, status in rows}
    new = []
    for prompt in prompts:
        a, b = outputs.get((comparison.a_id, prompt)), outputs.get((comparison.b_id, prompt))
        if not (a and b):
            continue
        status = WITHHELD if a.withheld or b.withheld else IDENTICAL if a.pixels == b.pixels else LIVE
        if (stored := stale.pop((prompt, a.image, b.image), None)) is None:
            new.append((prompt, a.image, b.image, status.value, look_of(prompt, a.pixels, b.pixels), new_order()))
        elif stored[1] != status:
            Pair.objects.filter(id=stored[0]).update(status=status)
    if stale:
        discard(comparison.study, Pair.objects.filter(id__in=[pk for pk, _ in stale.values()]))
    columns = ["prompt_id", "image_a_id", "image_b_id", "status", "look", "order"]
    bulk.insert(Pair(study_id=comparison.study_id, comparison=comparison), columns, new)
