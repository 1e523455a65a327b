"""What a trial's layout and answers mean. No other module knows how a place on the screen leads to a method.

A layout lists the slots that a trial shows, in the order of their places: "10" has slot 1 on the left. A slot that
has the same pixels as a lower one is not shown. Answers are a JSON list with one value for each criterion:

    choice   the place that was chosen, counted from 0; or "tie" or "both_bad"
    graded   the same for a slight preference; "left_much" or "right_much" for a strong one
    rank     the places, best first
    scale    the rating, counted from 1
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import permutations
from random import Random
from typing import Any, NamedTuple, TypeVar

from study.config.criteria import GRADED, METHODS_PER_TRIAL, MOST_METHODS, RANK, SCALE
from study.models import Criterion

T = TypeVar("T")

SIDES = ("left", "right")
TIE, BOTH_BAD = "tie", "both_bad"
CHOICES = (*SIDES, TIE, BOTH_BAD)
GRADES = ("left_much", "left", TIE, "right", "right_much")
NUMBERS = tuple(str(place + 1) for place in range(MOST_METHODS))
PLACES = {name: place for names in (SIDES, NUMBERS) for place, name in enumerate(names)}
"""What a browser calls each place."""


class Vote(NamedTuple):
    """A choice between two images, as a file of votes has it, with the slot that was on each side."""

    left_slot: int
    right_slot: int
    choice: str
    margin: int | None = None
    """Of a graded preference: 1 if slight, 2 if strong. A tie has none."""


class Pick(NamedTuple):
    """A choice among three or more methods. A tie picks all the slots that were shown, and “both bad” none."""

    slots: tuple[int, ...]


class Ranking(NamedTuple):
    slots: tuple[int, ...]
    """Those that were shown, best first."""


class Rating(NamedTuple):
    rating: int


Answer = Vote | Pick | Ranking | Rating


class Encoded(NamedTuple):
    """What a trial stores, if it shows from `fewest` to `most` images."""

    answers: str
    fewest: int
    most: int


def new_layout(slots: int, chance: Random) -> str:
    """`slots` has the bit 1 << n for each slot n that is shown."""
    return chance.choice(_layouts(slots))


def as_shown(layout: str, by_slot: Mapping[int, T]) -> list[T]:
    return [by_slot[int(slot)] for slot in layout]


def places(shown: int) -> Sequence[str]:
    """What a browser calls the places of a trial that shows so many images."""
    return SIDES if shown == len(SIDES) else NUMBERS[:shown]


def slot_on(layout: str, place: str) -> int:
    return int(layout[PLACES[place]])


def offered(criterion: Criterion, shown: int = 2) -> list[str]:
    """What a browser may send for a criterion, in a trial that shows so many images."""
    return list(_values(criterion, shown))


def encode(criteria: Sequence[Criterion], choices: Sequence[str]) -> Encoded | None:
    """A browser's choices, one for each criterion. None if no trial offers them all."""
    if len(choices) != len(criteria):
        return None
    given = list(zip(criteria, choices, strict=True))
    fitting = [
        shown
        for shown in range(1, MOST_METHODS + 1)
        if all(shown in METHODS_PER_TRIAL[each.kind] and choice in _values(each, shown) for each, choice in given)
    ]
    if not fitting:
        return None
    return Encoded(json.dumps([_values(each, fitting[0])[choice] for each, choice in given]), fitting[0], fitting[-1])


@lru_cache(maxsize=1024)
def read(kinds: tuple[str, ...], slots: int, layout: str, answers: str) -> tuple[Answer, ...]:
    """The answer to each criterion, in a trial whose item has so many `slots`, shown or not."""
    shown = tuple(int(slot) for slot in layout)
    return tuple(_read(kind, slots, shown, value) for kind, value in zip(kinds, json.loads(answers), strict=True))


def misses_check(criteria: Sequence[Criterion], layout: str, answers: str, right_slot: int, supplied: bool) -> bool:
    """A check is missed when more than half of its criteria are.

    The wrong image of an automatic check is wrong on all of them. A researcher's own may be a fine picture of
    something else, so it is judged by the criteria that show the prompt, if any do.
    """
    given = read(tuple(each.kind for each in criteria), len(layout), layout, answers)
    judged = list(zip(criteria, given, strict=True))
    if supplied:
        judged = [(each, answer) for each, answer in judged if each.options.get("show_prompt", True)] or judged
    return 2 * sum(_misses(each, answer, right_slot) for each, answer in judged) > len(judged)


@cache
def _layouts(slots: int) -> list[str]:
    shown = [str(slot) for slot in range(slots.bit_length()) if slots >> slot & 1]
    return ["".join(order) for order in permutations(shown)]


def _misses(criterion: Criterion, answer: Answer, right_slot: int) -> bool:
    """A tie is a miss. “Both bad” can be honest, and so can the middle of a scale."""
    match answer:
        case Vote(left, right, choice):
            return choice != BOTH_BAD and {"left": left, "right": right}.get(choice) != right_slot
        case Pick(slots):
            return slots not in ((), (right_slot,))
        case Ranking(slots):
            return slots[0] != right_slot
        case Rating(rating):
            middle = (len(criterion.options["labels"]) + 1) / 2
            is_good = right_slot == 0
            return rating < middle if is_good else rating > middle


def _values(criterion: Criterion, shown: int) -> Mapping[str, Any]:
    options = criterion.options
    labels = len(options.get("labels", ()))
    return _stored_values(criterion.kind, shown, labels, options["allow_ties"], options["allow_both_bad"])


@cache
def _stored_values(kind: str, shown: int, labels: int, ties: bool, both_bad: bool) -> Mapping[str, Any]:
    """What is stored for each thing that a browser may send."""
    if kind == SCALE:
        return {str(rating): rating for rating in range(1, labels + 1)}
    if kind == RANK:
        return {"".join(NUMBERS[place] for place in order): order for order in permutations(range(shown))}
    even = [word for word, allowed in ((TIE, ties), (BOTH_BAD, both_bad)) if allowed]
    return {word: PLACES.get(word, word) for word in (GRADES if kind == GRADED else (*places(shown), *even))}


def _read(kind: str, slots: int, shown: tuple[int, ...], value: Any) -> Answer:
    if kind == SCALE:
        return Rating(value)
    if kind == RANK:
        return Ranking(tuple(shown[place] for place in value))
    if slots > len(SIDES):
        return Pick((shown[value],) if isinstance(value, int) else shown if value == TIE else ())
    word = SIDES[value] if isinstance(value, int) else value
    choice = word.removesuffix("_much")
    margin = (1 if word == choice else 2) if kind == GRADED and choice != TIE else None
    return Vote(shown[0], shown[1], choice, margin)
