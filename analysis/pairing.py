"""Which pairs of methods are reported, in what order, and which of each is `a`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from analysis.answers import Answers
from analysis.errors import InputError
from analysis.votes import LEFT, RIGHT, TIE, Pair, Votes


@dataclass(frozen=True)
class Arranged:
    """Votes sorted into comparisons. In `outcome`, LEFT is a win for `a` and RIGHT a win for `b`."""

    pairs: list[Pair]
    comparison: np.ndarray
    outcome: np.ndarray


def ordered_pairs(methods: Sequence[str], baseline: str | None = None) -> list[Pair]:
    """Every two methods, with the earlier one as `a`. The baseline is always `b`."""
    return list(combinations(sorted(methods, key=lambda method: method == baseline), 2))


def _voted(votes: Votes) -> list[Pair]:
    first, second, _ = votes.pairs
    return [(votes.methods[i], votes.methods[j]) for i, j in zip(first.tolist(), second.tolist(), strict=True)]


def arrange(votes: Votes, pairs: list[Pair]) -> Arranged:
    """`pairs` holds every pair that has votes."""
    voted, pair = _voted(votes), votes.pairs[2]
    place = {sides: index for index, sides in enumerate(pairs)}
    turned = np.array([sides not in place for sides in voted], dtype=bool)
    index = np.array([place[sides if sides in place else sides[::-1]] for sides in voted], dtype=np.int32)
    return Arranged(pairs, index[pair], votes.outcome ^ (turned[pair] & (votes.outcome < TIE)))


def _leads(answers: Answers, baseline: str | None) -> dict[str | None, dict[Pair, float]]:
    """Under each criterion, the pairs that the answers speak of, sorted by name, and how far the first method leads."""
    leads = {}
    for criterion, part in answers.parts.items():
        if part.kind == "scale":
            marks = part.marks
            n, total = np.bincount(marks.method), np.bincount(marks.method, marks.value / part.scale.range)
            mean = {marks.methods[at]: total[at] / n[at] for at in np.flatnonzero(n).tolist()}
            wanted = (pair for pair in combinations(mean, 2) if baseline is None or baseline in pair)
            leads[criterion] = {(a, b): mean[a] - mean[b] for a, b in wanted}
        else:
            votes = part.votes
            lead = np.bincount(votes.pairs[2], (votes.outcome == LEFT).astype(np.int8) - (votes.outcome == RIGHT))
            leads[criterion] = dict(zip(_voted(votes), lead.tolist(), strict=True))
    return leads


def sides_by_criterion(
    answers: Answers, comparisons: Sequence[Pair] | None, baseline: str | None = None
) -> dict[str | None, list[Pair]]:
    """Each criterion's pairs. A pair has the same `a` under every criterion.

    `comparisons` keep their order and sides. Any other pair follows by name, with the baseline as `b`, or else with
    its leader as `a`. Where there is a baseline, ratings are compared with it alone.
    """
    pairs = [(str(a), str(b)) for a, b in comparisons or ()]
    given = {frozenset(sides) for sides in pairs}
    if len(given) < len(pairs) or any(a == b for a, b in pairs):
        raise InputError("Each comparison must name two different methods, and be listed once.")
    leads = _leads(answers, baseline)
    overall: Counter[Pair] = Counter()
    for each in leads.values():
        overall.update(each)
    pairs += sorted(
        (a, b) if b == baseline or (lead >= 0 and a != baseline) else (b, a)
        for (a, b), lead in overall.items()
        if frozenset((a, b)) not in given
    )
    sides = {}
    for criterion, voted in leads.items():
        kept = (pair for pair in pairs if frozenset(pair) in given or pair in voted or pair[::-1] in voted)
        everyone = baseline is None or answers.parts[criterion].kind != "scale"
        sides[criterion] = [pair for pair in kept if everyone or baseline in pair]
    return sides
