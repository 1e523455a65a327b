"""More that a comparison's votes say: how strong the preferences were, and what each item's majority chose."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.boundary import Boundary
from analysis.intervals import Interval, numbers, one_way, unseen_raters, weigh, weigh_values, with_identical
from analysis.pairing import Arranged
from analysis.votes import LEFT, RIGHT, TIE, Votes, densify

GRADES = 5


@dataclass(frozen=True)
class Share:
    """The votes that gave one grade, and their share of the comparison's votes."""

    votes: int
    share: float | None
    ci: Interval


@dataclass(frozen=True)
class Majority:
    """An item is one sample of one prompt. It is won by a method that has more than half of its votes, or else tied.

    `rate` is the share of the items won by `a`, with tied ones as even. The overall rate counts identical pairs too.
    """

    items: int
    wins: int
    losses: int
    ties: int
    rate: float | None
    ci: Interval
    overall_rate: float | None
    overall_ci: Interval


def grade(votes: Votes, arranged: Arranged) -> np.ndarray:
    """From 0, where `a` is much better, through 2 for a tie, to 4, where `b` is much better."""
    return 2 + votes.margin * ((arranged.outcome == RIGHT).astype(np.int8) - (arranged.outcome == LEFT))


def grades(votes: Votes, arranged: Arranged, boundary: Boundary) -> list[list[Share]]:
    """Each comparison's five shares."""
    groups, given, columns = len(arranged.pairs), grade(votes, arranged), []
    for each in range(GRADES):
        evidence = weigh(arranged.comparison, groups, given == each, votes.clusters)
        rates = replace(evidence, centre=1 / GRADES).rates(boundary)
        counts = np.bincount(arranged.comparison[given == each], minlength=groups).tolist()
        columns.append(map(Share, counts, numbers(rates.rate), rates.intervals))
    return [list(shares) for shares in zip(*columns, strict=True)]


def _verdict(wins: np.ndarray, losses: np.ndarray, votes: np.ndarray) -> np.ndarray:
    return 0.5 + (2 * wins > votes) / 2 - (2 * losses > votes) / 2


@np.errstate(divide="ignore", invalid="ignore")
def majorities(
    votes: Votes, arranged: Arranged, identical: list[tuple[float, float]], boundary: Boundary
) -> list[Majority]:
    """Each comparison's result by majority. An entry of `identical` is its identical pairs and all its pairs.

    An item has several raters, so it belongs to no one rater's cluster. The variance between raters is measured on the
    votes, and scaled by how strongly the majority's rate follows the rate among votes: the mean number of an item's
    votes that could change its result.
    """
    groups, comparison = len(arranged.pairs), arranged.comparison
    keys, item = densify(votes.item.astype(np.int64) * groups + comparison)
    owner, prompt = keys % max(groups, 1), np.empty(len(keys), np.int32)
    prompt[item] = votes.prompt.codes
    won, lost = arranged.outcome == LEFT, arranged.outcome == RIGHT
    size, wins, losses = np.bincount(item), np.bincount(item, won), np.bincount(item, lost)
    verdict, alone = _verdict(wins, losses, size), np.arange(len(keys))
    by_item = weigh_values(owner, groups, verdict, (alone, prompt, alone))

    rest = wins[item] - won, losses[item] - lost
    swing = _verdict(rest[0] + 1, rest[1], size[item]) - _verdict(rest[0], rest[1] + 1, size[item])
    slope = np.maximum(np.bincount(comparison, swing, groups) / by_item.n, 1)
    points, n = won + (arranged.outcome >= TIE) / 2, np.bincount(comparison, minlength=groups)
    mean = np.bincount(comparison, points, groups) / n
    by_rater, by_cell = (one_way(comparison, cluster, points, n, mean) for cluster in votes.clusters[::2])
    # The majorities can be unanimous where the raters are not.
    rate = np.where((by_item.rate > 0) & (by_item.rate < 1), by_item.rate, mean)
    added = slope**2 * np.maximum(by_rater.variance - by_cell.variance, 0) / (rate * (1 - rate))
    # Majorities hide the dissent on each prompt, and four prompts all fall one way by chance one time in eight.
    least = by_item.least * by_item.prompts / (by_item.prompts - 1)
    unseen = unseen_raters(np.minimum(mean, 1 - mean), by_rater.concentration, by_rater.clusters, n)
    rates = replace(
        by_item,
        measured=by_item.measured + np.where(np.isfinite(added), added, 0),
        df=np.minimum(by_item.df, by_rater.df),
        least=np.fmax(least, by_item.dispersion / by_item.n + unseen),
        rater_concentration=np.fmax(by_rater.concentration, 1 / by_item.n),
        raters=by_rater.clusters,
    ).rates(boundary)
    same, pairs = np.array(identical, dtype=float).reshape(-1, 2).T
    overall = with_identical(rates, same, pairs, boundary.alpha)
    counts = (np.bincount(owner[verdict == value], minlength=groups).tolist() for value in (1, 0, 0.5))
    columns = numbers(rates.rate), rates.intervals, numbers(overall.rate), overall.intervals
    return list(map(Majority, by_item.n.tolist(), *counts, *columns))
