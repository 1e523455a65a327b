"""The items behind attention checks. Callers hold the study's lock."""

import random
import re
from collections.abc import Iterator

from study.common.hashing import fingerprint_of
from study.models import Image, Item, Output, Slot, Study
from study.queries import canvas, checks
from study.queries.canvas import Frame

VARIETY = 5  # Checks in stock for each one that a rater gets, so that answers cannot be passed around.
RIVALS = 20
RIGHT_SLOT = 0


def add(study: Study, prompt: int, good: Image, bad: Image, *, supplied: bool) -> None:
    item = study.items.create(
        prompt_id=prompt,
        right_slot=RIGHT_SLOT,
        supplied=supplied,
        status=Item.Status.WITHHELD,  # until the deck has made its renditions
        fingerprint=fingerprint_of(prompt, good.pixels, bad.pixels),
    )
    Slot.objects.bulk_create(Slot(item=item, slot=slot, image=image) for slot, image in enumerate([good, bad]))


def supplied(study: Study) -> set[tuple[str, int, int]]:
    """The researcher's own checks, each as its prompt's id and the ids of its good and its bad image."""
    items = study.items.checks().filter(supplied=True).select_related("prompt").prefetch_related("slots")
    images = {item: {slot.slot == item.right_slot: slot.image_id for slot in item.slots.all()} for item in items}
    return {(item.prompt.key, is_right[True], is_right[False]) for item, is_right in images.items()}


def supply(study: Study, wanted: set[tuple[str, int, int]]) -> None:
    """Add checks in the form that `supplied` gives."""
    for key, *images in sorted(wanted):
        good, bad = (Image.objects.get(pk=image) for image in images)
        add(study, study.pool.prompts.get(key=key).pk, good, bad, supplied=True)


def withhold_unusable(study: Study) -> None:
    if study.rules.checks:
        usable = list(checks.usable(study).values_list("id", flat=True))
        study.items.checks().exclude(id__in=usable).update(status=Item.Status.WITHHELD)


def restock(study: Study) -> None:
    """Make more checks of the outputs, unless the researcher supplies them."""
    rules = study.rules.checks
    lacking = rules.count * VARIETY - checks.usable(study).count() if rules and not rules.pairs else 0
    if lacking > 0:
        outputs = list(checks.sources(study).order_by("?")[: max(checks.ENOUGH_OUTPUTS, lacking * 4)])
        taken = set(study.items.checks().values_list("fingerprint", flat=True))
        for good, bad in _mismatches(outputs, lacking, taken):
            add(study, good.prompt_id, good.image, bad.image, supplied=False)


def waiting(study: Study, *, resize: bool) -> dict[int, tuple[Frame, list[int]]]:
    """By id, the usable checks that cannot be dealt as they are, each with its frame and the ids of its images.

    A check is as large as the study's usual pair, so that it does not stand out. With `resize`, that goes for old ones.
    """
    if not study.rules.checks or not study.canvas:
        return {}
    found, fit = {}, canvas.chosen_fit(study) or canvas.PAD
    for item in checks.usable(study).prefetch_related("slots__image"):
        images = [slot.image for slot in item.slots.all()]
        frame = had = Frame(item.width, item.height, item.fit)
        if resize or not item.width:
            frame = canvas.frame_of([(image.width, image.height) for image in images], max(study.canvas), fit) or had
        if frame != had or item.status != Item.Status.LIVE:
            found[item.pk] = (frame, [image.pk for image in images])
    return found


def _mismatches(outputs: list[Output], wanted: int, taken: set[int]) -> Iterator[tuple[Output, Output]]:
    """Set outputs against the same method's image for the prompt, among a few, that shares the fewest words."""
    enough = len(taken) + wanted
    for good in outputs:
        rivals = [other for other in outputs if checks.can_be_wrong_answer(other, good)]
        if not rivals:
            continue
        shape = (good.image.width, good.image.height)
        rivals = [other for other in rivals if canvas.alike([shape, (other.image.width, other.image.height)])] or rivals
        words = _words(good)
        bad = min(random.sample(rivals, min(RIVALS, len(rivals))), key=lambda other: len(words & _words(other)))
        fingerprint = fingerprint_of(good.prompt_id, good.image.pixels, bad.image.pixels)
        if fingerprint not in taken:
            taken.add(fingerprint)
            yield good, bad
        if len(taken) == enough:
            return


def _words(output: Output) -> set[str]:
    return set(re.findall(r"\w{3,}", output.prompt.text.lower()))
