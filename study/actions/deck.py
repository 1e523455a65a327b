"""Building the deck: a pair for each comparison and prompt, from the outputs that the study has now."""

import copy
from collections.abc import Collection
from typing import NamedTuple

from django.db import transaction
from django.db.models import ProtectedError, Q, QuerySet

from study import renditions
from study.actions import checks, counts, freezing
from study.availability import withheld
from study.hashing import look_of
from study.models import Comparison, Image, Output, Pair, Study, Trial
from study.progress import Progress, chunks, in_parallel, in_pieces, silent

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
        future.canvas, prompts = renditions.canvas_for(study), None
    # Rendering takes long, so it comes before the lock. Raters go on with the old deck meanwhile.
    rendered = _render(future, prompts, reuse=future.canvas == study.canvas, progress=progress)
    with transaction.atomic():
        freezing.lock(study)
        outputs = {
            key: shown for key, shown in _outputs(study, prompts).items() if shown.withheld or shown.image in rendered
        }
        for comparison in study.comparisons.all():
            _update_pairs(comparison, outputs, prompts)
        checks.update(study, rendered if prompts is None else set())
        withdrawn = Trial.objects.filter(rater__study=study, choice="", pair__status=WITHHELD)
        counts.set_held(withdrawn, False)
        withdrawn.update(choice=Trial.Choice.VOID)
        study.canvas = future.canvas
        study.deck_size = study.pairs.filter(comparison__isnull=False, status=LIVE).values("look").distinct().count()
        study.save(update_fields=["canvas", "deck_size"])


def refresh(study: Study, progress: Progress = silent, prompts: Collection[int] | None = None) -> None:
    """Follow a change, if the study has a deck. A closed study takes no new pairs: they would move its results."""
    state, canvas = Study.objects.values_list("state", "canvas").get(pk=study.pk)
    if canvas and (prompts is not None or state != Study.State.CLOSED):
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


def _outputs(study: Study, prompts: Collection[int] | None) -> Outputs:
    compared = {method for both in study.comparisons.values_list("a", "b") for method in both}
    outputs = Output.objects.filter(method__in=compared, **_only(prompts))
    rows = outputs.values_list("method", "prompt", "image", "image__pixels", withheld(study))
    return {(method, prompt): Shown(*shown) for method, prompt, *shown in rows}


def _only(prompts: Collection[int] | None) -> dict[str, Collection[int]]:
    return {} if prompts is None else {"prompt__in": prompts}


def _render(study: Study, prompts: Collection[int] | None, reuse: bool, progress: Progress) -> set[int]:
    pairs = study.pairs.filter(**_only(prompts)).values_list("image_a", "image_b")
    wanted = {shown.image for shown in _outputs(study, prompts).values() if not shown.withheld}
    wanted.update(*pairs.filter(supplied=True))
    done = set().union(*pairs.exclude(status=WITHHELD)) if reuse else set()
    for chunk, part in in_pieces("Preparing images for raters", list(wanted - done), progress):
        in_parallel("", lambda image: renditions.make(study, image), list(Image.objects.filter(id__in=chunk)), part)
    return wanted | done


def _update_pairs(comparison: Comparison, outputs: Outputs, prompts: Collection[int] | None) -> None:
    rows = comparison.pairs.filter(**_only(prompts)).values_list("id", "prompt", "image_a", "image_b", "status")
    stale = {(prompt, image_a, image_b): (pk, status) for pk, prompt, image_a, image_b, status in rows}
    new = []
    for (method, prompt), a in outputs.items():
        if method != comparison.a_id or (b := outputs.get((comparison.b_id, prompt))) is None:
            continue
        status = WITHHELD if a.withheld or b.withheld else IDENTICAL if a.pixels == b.pixels else LIVE
        if (stored := stale.pop((prompt, a.image, b.image), None)) is None:
            new.append((prompt, a, b, status))
        elif stored[1] != status:
            Pair.objects.filter(id=stored[0]).update(status=status)
    for chunk in chunks([pk for pk, _ in stale.values()]):
        discard(comparison.study, Pair.objects.filter(id__in=chunk))
    for piece in chunks(new):
        Pair.objects.bulk_create(_new_pair(comparison, *row) for row in piece)


def _new_pair(comparison: Comparison, prompt: int, a: Shown, b: Shown, status: str) -> Pair:
    return Pair(
        study_id=comparison.study_id,
        comparison=comparison,
        prompt_id=prompt,
        image_a_id=a.image,
        image_b_id=b.image,
        look=look_of(prompt, a.pixels, b.pixels),
        status=status,
    )
