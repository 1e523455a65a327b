"""The items that a study's outputs call for: which images meet, and what a rater would see of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from study.common.hashing import fingerprint_of
from study.common.progress import chunks
from study.config.rules import Rules
from study.media.renditions import Size
from study.models import Output, Study
from study.queries.availability import withdrawn, withheld


class Sample(NamedTuple):
    """An output. `withheld` says why it may not be shown, if it may not."""

    method: int
    image: int
    pixels: str
    withheld: str
    size: Size


Entry = tuple[Sample, ...]
"""What a method puts in a slot: one sample, or all of them as a grid."""


class Spread(NamedTuple):
    """An entry from each arm of a comparison. `framed` are the samples that raters must get at one size."""

    comparison: int
    prompt: int
    sample: int
    entries: list[Entry]
    framed: Sequence[Sample]
    reference: int | None
    is_withheld: bool

    @property
    def looks(self) -> list[str]:
        return [look_of(entry) for entry in self.entries]

    @property
    def is_identical(self) -> bool:
        """One image alone is not: it is there to be rated."""
        return len(self.entries) > 1 and len(set(self.looks)) == 1

    @property
    def sizes(self) -> tuple[Size, ...]:
        return tuple(sample.size for sample in self.framed)


def look_of(entry: Entry) -> str:
    """Equal for entries that look the same."""
    return " ".join(sample.pixels for sample in entry)


def fingerprint(rules: Rules, prompt: int, reference: int | None, looks: Sequence[str]) -> int:
    """It goes by what is on the screen, where twins are one image and a hidden prompt is absent."""
    different = set(looks)
    subject = prompt if rules.shows_prompt else -(reference or 0)
    return fingerprint_of(subject, *(different if len(different) > 1 else looks))


def spreads(study: Study, at_once: int = 2000, **where: bool) -> Iterator[Spread]:
    """Those of all prompts. `where` picks comparisons, as in Study.arms."""
    for _, _, found in in_batches(study, study.pool.prompts.values_list("id", flat=True), at_once, **where):
        yield from found


def in_batches(
    study: Study, prompts: Iterable[int], at_once: int = 2000, **where: bool
) -> Iterator[tuple[int, list[int], list[Spread]]]:
    """A comparison, some prompts, and its spreads for them. It has none where an image or a reference is missing."""
    arms, voting = study.arms("id", **where), study.rules.voting
    compared = list(dict.fromkeys(method for methods in study.arms("id").values() for method in methods))
    barred = set(withdrawn(study).values_list("image", flat=True))
    for some in chunks(prompts, max(1, at_once // voting.samples)):
        entries, references = entries_of(study, compared, some), _references(study, some)
        places = [(prompt, sample) for prompt in references for sample in range(1 if voting.grid else voting.samples)]
        for comparison, methods in arms.items():
            found = []
            for place in places:
                meeting = [entries[method, *place] for method in methods if (method, *place) in entries]
                if len(meeting) < len(methods):
                    continue
                framed, reference = [sample for entry in meeting for sample in entry], references[place[0]]
                is_withheld = reference in barred or any(sample.withheld for sample in framed)
                if len(methods) == 1:  # Rated images are not seen together, but their sizes could still be told apart.
                    others = (entries.get((method, *place), ()) for method in compared if method not in methods)
                    framed += [sample for entry in others for sample in entry if not sample.withheld]
                found.append(Spread(comparison, *place, meeting, framed, reference, is_withheld))
            yield comparison, some, found


def entries_of(study: Study, methods: Iterable[int], prompts: Iterable[int]) -> dict[tuple[int, int, int], Entry]:
    """By the ids of method and prompt, and the sample's number. A grid has the number 0, and needs all its samples."""
    outputs = Output.objects.filter(method__in=methods, prompt__in=prompts)
    about = ("image", "image__pixels", withheld(study), "image__width", "image__height")
    samples = {
        (method, prompt, number): Sample(method, image, pixels, why, (width, height))
        for method, prompt, number, image, pixels, why, width, height in outputs.values_list(
            "method", "prompt", "sample", *about
        )
    }
    voting = study.rules.voting
    if not voting.grid:
        return {place: (sample,) for place, sample in samples.items()}
    grids = {
        (method, prompt, 0): tuple(filter(None, (samples.get((method, prompt, n)) for n in range(voting.samples))))
        for method, prompt, number in samples
        if number == 0
    }
    return {place: grid for place, grid in grids.items() if len(grid) == voting.samples}


def _references(study: Study, prompts: list[int]) -> dict[int, int | None]:
    """The prompts that can be shown, each with the photo that goes beside its images."""
    if not study.rules.shows_reference:
        return dict.fromkeys(prompts)
    return dict(study.pool.prompts.filter(id__in=prompts).exclude(reference=None).values_list("id", "reference"))
