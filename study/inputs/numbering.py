"""Which prompt a number stands for. Numbers may count from 0 or from 1, and count prompts, rows or images."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from analysis.errors import InputError
from study.inputs.names import Names, numbered, quoted
from study.inputs.naming import Gaps, Naming, Reading, Unclear

Matched = dict[str, str]  # a prompt's id by the image's name


class Count(NamedTuple):
    """A way to count: numbers are `shift` above the prompts' ids, or their rows from 1, and `each` go to a prompt."""

    shift: int = 0
    each: int = 1
    rows: bool = False


AS_WRITTEN = Count()


class Contradicted(Exception):
    """No way to count agrees with what else is known. `matched` is what the numbers say by themselves."""

    def __init__(self, matched: Matched) -> None:
        self.matched = matched


@dataclass
class _Run:
    """Images that are numbered together, and the prompts that they may belong to, in the pool's order."""

    given: dict[str, int]
    prompts: list[str]
    ids: dict[int, str]
    by_row: bool

    @cached_property
    def numbers(self) -> set[int]:
        return set(self.given.values())

    @cached_property
    def lowest(self) -> int:
        return min(self.ids, default=1)

    def read(self, count: Count) -> Matched:
        ids, first = (dict(enumerate(self.prompts, 1)), 1) if count.rows else (self.ids, self.lowest)
        places = {image: (number - count.shift - first) // count.each + first for image, number in self.given.items()}
        return {image: ids[place] for image, place in places.items() if place in ids}


def read_numbers(
    tokens: Mapping[str, str],
    names: Names,
    naming: Naming,
    *,
    categories: Mapping[str, str] | None = None,
    agrees: Callable[[Matched], bool] | None = None,
    gaps: Gaps | None = None,
    deliberate: bool = False,
) -> tuple[Matched, dict[str, Any]]:
    """The prompt of each image from the id or number in `tokens`, and the keys of Naming that say how they count.

    `categories` holds the category folder of images that are in one. `agrees` tests a reading against other evidence.
    `deliberate` numbers were written down as ids, so that a missing first or last one is no sign of a shift.
    """
    runs = _runs(tokens, names, categories or {})

    def read(count: Count) -> Matched:
        found = {image: prompt_id for run in runs for image, prompt_id in run.read(count).items()}
        return found | _as_written(tokens, names, runs) if count == AS_WRITTEN else found

    counts, doubt = _counts(runs, naming, names, deliberate)
    outcomes = {count: read(count) for count in counts}
    usual = None
    if gaps and runs and _is_stated(gaps.counting) and not _is_stated(naming):
        usual = _stated(runs, gaps.counting)[0][0]
        outcomes.setdefault(usual, read(usual))
        likeliest = outcomes[counts[0]]
        if outcomes[usual] != likeliest and len(set(likeliest.values())) < len(names.prompts):
            doubt = doubt or "The method's other images were numbered in another way."
    if agrees:
        fitting = _distinct(outcomes, agrees)
        if not fitting:
            raise Contradicted(outcomes[counts[0]])
        if len(fitting) == 1:
            doubt = ""
        outcomes = fitting
    if gaps:
        lacking = gaps.lacking
        filling = _distinct(
            outcomes, lambda found: len(found) == len(tokens) and all(p in lacking for p in found.values())
        )
        if usual and usual in filling:
            outcomes, doubt = {usual: filling[usual]}, ""
        elif len(filling) == 1 and usual is None:
            outcomes, doubt = filling, ""
    if doubt:
        raise Unclear(doubt, _readings(_distinct(outcomes, bool), runs, names))
    count, matched = next(iter(outcomes.items()))
    return matched, _keys(count, runs) if runs else {}


def _distinct(outcomes: dict[Count, Matched], keep: Callable[[Matched], bool]) -> dict[Count, Matched]:
    kept: dict[Count, Matched] = {}
    for count, matched in outcomes.items():
        if keep(matched) and matched not in kept.values():
            kept[count] = matched
    return kept


def _as_written(tokens: Mapping[str, str], names: Names, runs: list[_Run]) -> Matched:
    """Names that are ids. Those that count within a category are not."""
    within = {image for run in runs if run.by_row for image in run.given}
    matched = {}
    for image, token in tokens.items():
        ids = [] if image in within else names.by_id(token)
        if len(ids) > 1:
            raise InputError(f"{image} fits both prompt “{ids[0]}” and prompt “{ids[1]}”. Name it after the exact id.")
        if ids:
            matched[image] = ids[0]
    return matched


def _runs(tokens: Mapping[str, str], names: Names, categories: Mapping[str, str]) -> list[_Run]:
    """One run for each text before the number, as in p7 and q7, or for each category where numbers start again."""
    pool: dict[str, dict[int, str]] = defaultdict(dict)
    for prompt_id in names.prompts:
        parts = numbered(prompt_id)
        if parts:
            pool[parts[0]][parts[1]] = prompt_id
    given: dict[str, dict[str, int]] = defaultdict(dict)
    for image, token in tokens.items():
        parts = numbered(token)
        if parts:
            given[parts[0]][image] = parts[1]
    plain = given.pop("", {})
    runs = [
        _Run(numbers, list(pool[start].values()), pool[start], False)
        for start, numbers in given.items()
        if start in pool
    ]
    if not plain:
        return runs
    whole = _Run(plain, list(names.prompts), pool[""], names.by_row)
    if not plain.keys() <= categories.keys() or _counts_through(whole, categories, names):
        return [*runs, whole]
    by_category: dict[str, dict[str, int]] = defaultdict(dict)
    for image, number in plain.items():
        by_category[categories[image]][image] = number
    return runs + [_category_run(numbers, names.in_category(name)) for name, numbers in by_category.items()]


def _counts_through(run: _Run, categories: Mapping[str, str], names: Names) -> bool:
    """Whether numbers in category folders go on from one category to the next."""
    members = {name: set(names.in_category(name)) for name in set(categories.values())}
    folders = {(number, categories[image]) for image, number in run.given.items()}
    readings = (run.read(count) for count in (AS_WRITTEN, Count(-1)))
    return len(folders) == len(run.numbers) and any(
        found and all(prompt_id in members[categories[image]] for image, prompt_id in found.items())
        for found in readings
    )


def _category_run(given: dict[str, int], prompts: list[str]) -> _Run:
    own = {int(key.rpartition("/")[2]): key for key in prompts if "/" in key and key.rpartition("/")[2].isdecimal()}
    if len(own) == len(prompts):  # The prompt file's ids start again in each category too.
        return _Run(given, prompts, own, False)
    return _Run(given, prompts, dict(enumerate(prompts, 1)), True)


def _counts(runs: list[_Run], naming: Naming, names: Names, deliberate: bool) -> tuple[list[Count], str]:
    """The ways to count that fit, the likeliest first, and why the numbers do not settle it, unless they do."""
    if not runs:
        return [AS_WRITTEN], ""
    if _is_stated(naming):
        return _stated(runs, naming)
    counts, doubts = [], []
    for run in runs:
        if run.by_row and run.numbers == set(range(len(run.prompts))) and not deliberate:
            counts.append(Count(-1))
            continue
        rivals = list(_rivals(run, names, deliberate))
        counts += [AS_WRITTEN, *(count for count, _ in rivals)]
        doubts += [why for _, why in rivals]
    counts = list(dict.fromkeys(counts))
    if len(counts) > 1 and not doubts:
        doubts.append("Some folders are numbered from 0, and others may be numbered from 1.")
    return counts, next(iter(doubts), "")


def _is_stated(naming: Naming) -> bool:
    return replace(naming, match_by=None, name_pattern=None) != Naming()


def _stated(runs: list[_Run], naming: Naming) -> tuple[list[Count], str]:
    """What the user said. The files are still asked about the part that was left unsaid."""
    rows = naming.numbers == "rows" or not any(run.ids for run in runs)
    lowest, each = 1 if rows else min(run.lowest for run in runs), naming.images_per_prompt or 1
    if naming.first_number is not None:
        count = Count(naming.first_number - lowest, each, rows)
    elif not rows and each == 1:
        count = AS_WRITTEN
    elif any(0 in run.numbers for run in runs):
        count = Count(-lowest, each, rows)
    elif all(max(run.numbers) == each * len(run.prompts) for run in runs):
        count = Count(1 - lowest, each, rows)
    else:
        return [Count(first - lowest, each, rows) for first in (0, 1)], "The first image's number could be 0 or 1."
    for run in runs if naming.images_per_prompt is None and naming.numbers != "ids" else ():
        several = [(rival._replace(shift=count.shift), why) for rival, why in _counters(run) if rival.each > 1]
        if several:
            return [count, several[0][0]], several[0][1]
    return [count], ""


def _rivals(run: _Run, names: Names, deliberate: bool) -> Iterator[tuple[Count, str]]:
    """Ways to count that fit as well as taking the numbers for ids, each with the sign of it."""
    given, ids, size = run.numbers, run.ids.keys(), len(run.prompts)
    if not deliberate:
        yield from _counters(run)
    if not ids:
        for first in (0, 1) if 0 not in given else (0,):
            yield Count(first - 1, rows=True), "The images are numbered, but the prompts' ids are not numbers."
        return
    if 0 in given and 0 not in ids:
        yield Count(-1), f"The images are numbered from 0, but the prompts from {run.lowest}."
    if {0, 1} <= ids and 0 not in given and not deliberate:
        yield Count(1), f"The prompts are numbered from 0, but the images from {min(given)}."
    for shift, direction in ((-1, "higher"), (1, "lower")):
        if len({number - shift for number in given} & ids) > len(given & ids):
            yield Count(shift), f"More images would have a prompt if their numbers were one {direction}."
    if deliberate:
        return
    if run.by_row and size > 2 and size - 1 in given and size not in given:
        yield Count(-1), "The last prompt has no image. The images may count from 0, and image 0 may be missing."
    if run.by_row:
        different = len({names.prompts[prompt_id] for prompt_id in run.prompts})
        if 1 < len(given) == different < size and max(given) <= different:
            why = f"The pool repeats texts, and the images count its {different:,} different ones. Remove the repeats."
            yield AS_WRITTEN, why
    first = min(given)
    if first <= 1 and given == set(range(first, first + size)) and not ids <= given:
        yield Count(first - 1, rows=True), "The numbers count the prompts' rows, but they are not the prompts' ids."


def _counters(run: _Run) -> Iterator[tuple[Count, str]]:
    """Numbers that run past the pool may count images rather than prompts, or belong to another list of prompts."""
    size, highest = len(run.prompts), max(run.ids, default=len(run.prompts))
    if 2 * size <= highest:
        return  # The pool is a sample, so most images are expected to be left over.
    beyond = {number for number in run.numbers if number > highest}
    last = max((number for number in beyond if number <= 2 * len(run.numbers) + size), default=0)  # Not a stray.
    why = f"The images are numbered up to {last or max(run.numbers):,}, but there are {size:,} prompts."
    if 2 * last > 3 * highest:
        in_order = list(run.ids) == list(range(run.lowest, run.lowest + size))
        for first in (0,) if 0 in run.numbers else (1, 0):
            each = -((first - last - 1) // size)
            yield Count(first - (run.lowest if in_order else 1), each, not in_order), why
    elif run.by_row and (last or 2 * len(beyond) > len(run.numbers)):
        yield AS_WRITTEN, why


def _readings(outcomes: dict[Count, Matched], runs: list[_Run], names: Names) -> list[Reading]:
    """Each way to count, shown by the images that best tell it from the others."""
    images = sorted((image for run in runs for image in run.given), key=len)
    telling = max(images[:500], key=lambda image: _told_apart(image, outcomes.values()))
    readings = []
    for count, matched in sorted(outcomes.items(), key=lambda outcome: outcome[0] == AS_WRITTEN):
        image = telling if telling in matched else next(iter(matched))
        shows = f"{image} shows {quoted(names.prompts[matched[image]])}"
        if count.each > 1:
            shows += f" ({count.each:,} images to a prompt)"
        keys = _keys(count, runs)
        if any(rival.each > 1 for run in runs for rival, _ in _counters(run)) and "first_number" in keys:
            keys["images_per_prompt"] = count.each
        readings.append(Reading(shows, keys))
    return readings


def _told_apart(image: str, outcomes: Collection[Matched]) -> int:
    return len({matched[image] for matched in outcomes if image in matched})


def _keys(count: Count, runs: list[_Run]) -> dict[str, Any]:
    if count == AS_WRITTEN and not all(run.by_row for run in runs):
        return {"numbers": "ids"}
    keys: dict[str, Any] = {"numbers": "rows"} if count.rows else {}
    keys["first_number"] = count.shift + (1 if count.rows else min(run.lowest for run in runs))
    if count.each > 1:
        keys["images_per_prompt"] = count.each
    return keys
