"""Which methods share a trial, so that every two of them meet equally often.

All groups of the trial's size will do, but 20 methods have 4,845 groups of four, and each needs an item for every
prompt. A balanced incomplete block design has the same balance with far fewer. One is found here by the method of
differences: a few groups are turned round a circle of methods, and cover every distance on it equally often.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import combinations, permutations
from math import comb
from random import Random

from study.errors import UserError

Group = tuple[str, ...]

FEW = 35  # Up to so many, all groups are used. A method that joins later then leaves the old ones as they are.
MOST = 1000
STEPS = 20_000  # Of the search for one size of design.


def balanced(methods: Sequence[str], size: int) -> list[Group]:
    every = comb(len(methods), size)
    design = _design(len(methods), size) if size > 2 and every > FEW else None
    if design:
        return [tuple(methods[number] for number in group) for group in design]
    if size > 2 and every > MOST:
        raise UserError(
            f"{len(methods)} methods need over {MOST:,} comparisons of {size} for every two to meet equally often. "
            "Use fewer methods, or list the groups in “compare”."
        )
    return list(combinations(methods, size))


def is_balanced(groups: Collection[Group], methods: Sequence[str], size: int) -> bool:
    """Whether every two of the methods meet in equally many of the groups. Single images must each be there once."""
    meetings = Counter(frozenset(met) for group in groups for met in combinations(group, min(size, 2)))
    wanted = {frozenset(met) for met in combinations(methods, min(size, 2))}
    return (
        all(len(group) == size for group in groups) and meetings.keys() == wanted and len(set(meetings.values())) == 1
    )


@cache
def _design(count: int, size: int) -> list[tuple[int, ...]] | None:
    chance = Random(0)
    for circle, bases, meetings in sorted(_shapes(count, size), key=lambda shape: shape[0] * shape[1]):
        with_centre = meetings // (size - 1) if circle < count else 0
        sizes = [size - 1] * with_centre + [size] * (bases - with_centre)
        for found in _search(circle, sizes, meetings, chance):
            groups = {
                (*sorted((point + turn) % circle for point in base), *[circle] * (size - len(base)))
                for base in found
                for turn in range(circle)
            }
            if len(groups) == circle * bases:  # No group comes twice.
                return sorted(groups)
    return None


def _shapes(count: int, size: int) -> Iterator[tuple[int, int, int]]:
    """The length of the circle, the groups to turn and the meetings of two methods, where the arithmetic allows them.

    The circle holds all methods, or all but one that stays at its centre.
    """
    for circle in (count, count - 1):
        for bases in range(1, min(MOST, comb(count, size) - 1) // circle + 1):
            meetings, rest = divmod(circle * bases * size * (size - 1), count * (count - 1))
            centre_fits = circle == count or meetings % (size - 1) == 0
            opposites_fit = circle % 2 or meetings % 2 == 0  # Opposite points are the same distance apart both ways.
            if not rest and centre_fits and opposites_fit:
                yield circle, bases, meetings


def _search(circle: int, sizes: list[int], meetings: int, chance: Random) -> Iterator[list[list[int]]]:
    """Groups of points among which each distance occurs `meetings` times, by moving one point at a time."""
    bases = [chance.sample(range(circle), size) for size in sizes]
    distances = Counter((a - b) % circle for base in bases for a, b in permutations(base, 2))
    excess = [0] + [distances[distance] - meetings for distance in range(1, circle)]
    error = sum(each**2 for each in excess)
    for _ in range(STEPS):
        base, point = chance.choice(bases), chance.randrange(circle)
        if point in base:
            continue
        leaving, after = chance.choice(base), excess.copy()
        for other in base:
            if other != leaving:
                for distance, step in ((leaving - other, -1), (point - other, 1)):
                    after[distance] += step
                    after[-distance] += step
        error_after = sum(each**2 for each in after)
        if error_after <= error or chance.random() < 0.5 ** (error_after - error):
            base[base.index(leaving)], excess, error = point, after, error_after
            if not error:
                yield bases
