"""What a trial's layout and answers mean. No other module knows how a side on the screen leads to a method.

A layout lists an item's slots in the order of their places on the screen: "10" has slot 1 on the left. Answers are a
JSON list with one value for each criterion. A choice is the place that was chosen, counted from 0, or a word.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple, TypeVar

from study.models import Criterion

T = TypeVar("T")

SIDES = ("left", "right")
TIE, BOTH_BAD = "tie", "both_bad"
CHOICES = (*SIDES, TIE, BOTH_BAD)


class Vote(NamedTuple):
    """A choice between two images, as a file of votes has it, with the slot that was on each side."""

    left_slot: int
    right_slot: int
    choice: str


def new_layout(slots: int, chance: Random) -> str:
    return "".join(chance.sample("0123456789"[:slots], slots))


def as_shown(layout: str, by_slot: Mapping[int, T]) -> list[T]:
    return [by_slot[int(slot)] for slot in layout]


def slot_on(layout: str, side: str) -> int:
    return int(layout[SIDES.index(side)])


def offered(criterion: Criterion) -> list[str]:
    optional = {TIE: criterion.options["allow_ties"], BOTH_BAD: criterion.options["allow_both_bad"]}
    return [*SIDES, *(choice for choice, allowed in optional.items() if allowed)]


def encode(criteria: Sequence[Criterion], choices: Sequence[str]) -> str | None:
    """What a trial stores for a browser's choices, one for each criterion. None if one of them is not offered."""
    if len(choices) != len(criteria):
        return None
    if any(choice not in offered(criterion) for criterion, choice in zip(criteria, choices, strict=True)):
        return None
    return json.dumps([SIDES.index(choice) if choice in SIDES else choice for choice in choices])


@lru_cache(maxsize=256)
def decode(layout: str, answers: str) -> Vote:
    (answer,) = json.loads(answers)
    left, right = (slot_on(layout, side) for side in SIDES)
    return Vote(left, right, SIDES[answer] if isinstance(answer, int) else answer)


def misses_check(layout: str, answers: str, right_slot: int) -> bool:
    """Choosing the wrong image or a tie is a miss. “Both bad” can be honest."""
    choice = decode(layout, answers).choice
    if choice in SIDES:
        return slot_on(layout, choice) != right_slot
    return choice == TIE
