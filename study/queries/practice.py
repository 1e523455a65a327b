"""A practice trial as one rater gets it: shuffled, with the answers that are right in that order."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from study.config.criteria import GRADED, RANK, SCALE, Asked
from study.config.practice import IMAGE_NUMBER, Example
from study.config.rules import Rules
from study.models import Criterion, Study
from study.queries import answers


@dataclass(frozen=True)
class Exercise:
    """Pictures go by their digests, so that no later upload under the same name can make a right answer wrong."""

    criterion: dict[str, Any]
    buttons: dict[str, bool]
    prompt: str
    images: list[str]
    reference: str | None
    accepted: list[str]
    explanation: str

    @property
    def pictures(self) -> set[str]:
        return {*self.images} if self.reference is None else {*self.images, self.reference}

    @property
    def asked(self) -> Asked:
        return Asked.model_validate(self.criterion)

    @property
    def offered(self) -> list[str]:
        criterion = Criterion(kind=self.criterion["kind"], options=self.criterion | self.buttons)
        return answers.offered(criterion, len(self.images))


def shuffled(example: Example, rules: Rules, digests: Mapping[str, str], chance: Random) -> Exercise:
    """`digests` has those of the study's pictures by name."""
    criterion = example.criterion_among(rules.asked)
    order = chance.sample(range(1, len(example.images) + 1), len(example.images))
    places = {number: place for place, number in enumerate(order, 1)}
    return Exercise(
        criterion=criterion.model_dump(),
        buttons=rules.voting.model_dump(include={"allow_ties", "allow_both_bad"}),
        prompt=example.prompt,
        images=[digests.get(example.images[number - 1], "") for number in order],
        reference=digests.get(example.reference, "") if example.reference else None,
        accepted=_accepted(example.answer, criterion.kind, places),
        explanation=IMAGE_NUMBER.sub(lambda found: str(places[int(found[1])]), example.explanation),
    )


def lacking_pictures(study: Study, rules: Rules) -> list[str]:
    """Those that the practice shows and the study does not have."""
    wanted = rules.practice.pictures if rules.practice else []
    stored = set(study.illustrations.filter(name__in=wanted).values_list("name", flat=True))
    return [name for name in wanted if name not in stored]


def _accepted(answer: list[Any], kind: str, places: Mapping[int, int]) -> list[str]:
    """The values that the form sends for a right answer. A graded one is right by its direction."""
    if kind == SCALE:
        return [str(rating) for rating in answer]
    if kind == RANK:
        return ["".join(str(places[number]) for number in answer)]
    accepted = [word for word in answer if isinstance(word, str)]
    for place in (places[number] for number in answer if isinstance(number, int)):
        value = answers.places(len(places))[place - 1]
        accepted += [value, f"{value}_much"] if kind == GRADED else [value]
    return accepted
