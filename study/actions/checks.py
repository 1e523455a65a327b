"""The items behind attention checks. Callers that write hold the study's lock.

A check has one right slot and any number of wrong ones. Where single images are rated it shows one image, in slot 0,
and a bad one is told by a right slot that is absent.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from study.actions.composing import Composite
from study.common.hashing import fingerprint_of
from study.media.renditions import LARGEST, scaled
from study.models import Image, Item, Slot, Study, Tile
from study.queries import canvas, checks, spreads
from study.queries.canvas import Frame
from study.queries.checks import Source

VARIETY = 5  # Checks in stock for each one that a rater gets, so that answers cannot be passed around.
RIVALS = 20
RIGHT_SLOT, ABSENT_SLOT = 0, 1


class Planned(NamedTuple):
    """An automatic check. Each of its slots has an image's id, or a picture to compose."""

    good: Source
    slots: list[int | Composite]
    right_slot: int
    fingerprint: int

    @property
    def composites(self) -> list[Composite]:
        return [slot for slot in self.slots if isinstance(slot, Composite)]

    @property
    def images(self) -> set[int]:
        return {pk for slot in self.slots for pk in (slot.tiles if isinstance(slot, Composite) else [slot])}


class Waiting(NamedTuple):
    """How a stored check is to be shown."""

    frame: Frame
    images: list[int]
    reference: int | None


def supplied(study: Study) -> set[tuple[str, int, int]]:
    """The researcher's own checks, each as its prompt's id and the ids of its good and its bad image."""
    images: dict[tuple[str, int], dict[bool, int]] = defaultdict(dict)
    for item in study.items.checks().filter(supplied=True).select_related("prompt").prefetch_related("slots"):
        slots = item.slots.all()
        both = images[item.prompt.key, item.sample if len(slots) == 1 else item.pk]
        both |= {slot.slot == item.right_slot: slot.image_id for slot in slots}
    return {(key, is_right[True], is_right[False]) for (key, _), is_right in images.items()}


def supply(study: Study, wanted: set[tuple[str, int, int]]) -> None:
    """Add checks in the form that `supplied` gives. To be rated, each makes two items with one number as `sample`."""
    for number, (key, *images) in enumerate(sorted(wanted)):
        prompt = study.pool.prompts.get(key=key).pk
        good, bad = (Image.objects.get(pk=image) for image in images)
        if study.rules.voting.methods_per_trial > 1:
            fingerprint = fingerprint_of(prompt, good.pixels, bad.pixels)
            _add(study, prompt, images, RIGHT_SLOT, fingerprint, supplied=True)
            continue
        for image, right_slot in ((good, RIGHT_SLOT), (bad, ABSENT_SLOT)):
            fingerprint = fingerprint_of(prompt, image.pixels, f"check {number}")
            _add(study, prompt, [image.pk], right_slot, fingerprint, supplied=True, sample=number)


def withhold_unusable(study: Study) -> None:
    if study.rules.checks:
        usable = list(checks.usable(study).values_list("id", flat=True))
        study.items.checks().exclude(id__in=usable).update(status=Item.Status.WITHHELD)


def lacking(study: Study) -> list[Planned]:
    """More checks to make of the outputs, unless the researcher supplies them."""
    rules = study.rules.checks
    wanted = rules.count * VARIETY - checks.usable(study).count() if rules and not rules.pairs else 0
    if wanted <= 0:
        return []
    sources = checks.sources(study, max(checks.ENOUGH_OUTPUTS, wanted * 4), at_random=True)
    taken, planned = _fingerprints(study), []
    for check in _mismatches(study, sources):
        if check.fingerprint not in taken:
            taken.add(check.fingerprint)
            planned.append(check)
        if len(planned) == wanted:
            break
    return planned


def store(study: Study, planned: Sequence[Planned], composed: Mapping[Composite, int]) -> None:
    """Leaves out those that another process has made meanwhile, or whose images or prompt have gone."""
    taken, wanted = _fingerprints(study), {image for check in planned for image in check.images}
    present = set(checks.outputs(study).filter(image__in=wanted).values_list("image", flat=True))
    texts = dict(study.pool.prompts.filter(id__in={check.good.prompt for check in planned}).values_list("id", "text"))
    for check in planned:
        if check.fingerprint in taken or check.images - present or texts.get(check.good.prompt) != check.good.text:
            continue
        images = [composed[slot] if isinstance(slot, Composite) else slot for slot in check.slots]
        item = _add(study, check.good.prompt, images, check.right_slot, check.fingerprint)
        Tile.objects.bulk_create(
            Tile(item=item, slot=number, position=position, image_id=image)
            for number, slot in enumerate(check.slots)
            if isinstance(slot, Composite)
            for position, image in enumerate(slot.tiles)
        )


def waiting(study: Study, *, resize: bool) -> dict[int, Waiting]:
    """By id, the usable checks that cannot be dealt as they are.

    A check is as large as the study's usual item, so that it does not stand out. With `resize`, that goes for old ones.
    """
    if not study.rules.checks or not study.canvas:
        return {}
    found, fit = {}, _fit(study)
    for item in checks.usable(study).select_related("prompt").prefetch_related("slots__image"):
        images = [slot.image for slot in item.slots.all()]
        frame = had = Frame(item.width, item.height, item.fit)
        if resize or not item.width:
            frame = canvas.frame_of([(image.width, image.height) for image in images], max(study.canvas), fit) or had
        if frame != had or item.status != Item.Status.LIVE:
            reference = item.prompt.reference_id if study.rules.shows_reference else None
            found[item.pk] = Waiting(frame, [image.pk for image in images], reference)
    return found


def _add(study: Study, prompt: int, images: Sequence[int], right_slot: int, fingerprint: int, **fields: int) -> Item:
    """It is withheld until the deck has made its renditions."""
    item = study.items.create(
        prompt_id=prompt, right_slot=right_slot, status=Item.Status.WITHHELD, fingerprint=fingerprint, **fields
    )
    Slot.objects.bulk_create(Slot(item=item, slot=slot, image_id=image) for slot, image in enumerate(images))
    return item


def _fingerprints(study: Study) -> set[int]:
    return set(study.items.checks().values_list("fingerprint", flat=True))


def _fit(study: Study) -> str:
    return canvas.chosen_fit(study) or canvas.PAD


def _mismatches(study: Study, sources: list[Source]) -> Iterator[Planned]:
    """Set each source against as many wrong ones as fill a trial."""
    rules, fit, spoils = study.rules, _fit(study), checks.spoils(study.rules)
    arms = rules.voting.methods_per_trial
    for good in sources:
        wrong = _wrong_answers(good, sources, max(1, arms - 1))
        if not wrong:
            continue
        shown = [(good, False)] * (arms > 1) + [(bad, spoils) for bad in wrong]
        sizes = [sample.size for source, _ in shown for sample in source.entry]
        grid = canvas.item_frame(rules, sizes, fit) if rules.voting.grid else None
        looks = [f"spoilt {source.look}" if spoilt else source.look for source, spoilt in shown]
        yield Planned(
            good,
            [_slot(source, grid, spoilt) for source, spoilt in shown],
            RIGHT_SLOT if arms > 1 else ABSENT_SLOT,
            spreads.fingerprint(rules, good.prompt, good.reference, looks),
        )


def _slot(source: Source, grid: Frame | None, spoilt: bool) -> int | Composite:
    first = source.entry[0]
    if not grid and not spoilt:
        return first.image
    frame = grid or Frame(*scaled(first.size, min(max(first.size), LARGEST)), "")
    return Composite.of(source.entry, frame, spoilt=spoilt)


def _wrong_answers(good: Source, sources: list[Source], wanted: int) -> list[Source]:
    """The same method's images for the prompts, among a few, that share the fewest words."""
    rivals = list({other.look: other for other in sources if checks.can_be_wrong_answer(other, good)}.values())
    rivals = [other for other in rivals if canvas.alike([good.entry[0].size, other.entry[0].size])] or rivals
    words = _words(good)
    few = random.sample(rivals, min(RIVALS, len(rivals)))
    return sorted(few, key=lambda other: (other.reference == good.reference, len(words & _words(other))))[:wanted]


def _words(source: Source) -> set[str]:
    return set(re.findall(r"\w{3,}", source.text.lower()))
