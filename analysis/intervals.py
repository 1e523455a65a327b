"""Intervals and tests for rates whose votes share raters and prompts.

The interval is Wilson's, at an effective sample size taken from a two-way clustered variance (Cameron, Gelbach and
Miller 2011) with the CR2 correction and the degrees of freedom of Bell and McCaffrey (2002). Every function works on
many rates at once. docs/statistics.md gives the formulas.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from analysis.boundary import ORDINARY, Boundary, Numbers
from analysis.votes import densify

# A measured variance is trusted in full once the minority's votes add up to this many prompts' or raters' worth.
MINORITY_CLUSTERS = 2
# The share of raters whom an interval suspects of choosing at random, even where the votes show none.
CLICKERS = 0.04
# A mean of values that hardly vary still allows for so many unseen prompts or raters.
UNSEEN_PROMPTS, UNSEEN_RATERS = 4, 6

Interval = tuple[float, float]


@dataclass(frozen=True)
class Rates:
    """Parallel arrays, one entry per rate. `rate` and `p_value` are NaN where they are undefined."""

    rate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    raters: np.ndarray
    prompts: np.ndarray

    @property
    def intervals(self) -> list[Interval]:
        return list(zip(self.low.tolist(), self.high.tolist(), strict=True))


def numbers(values: np.ndarray) -> list[float | None]:
    """Plain floats, with None for what JSON cannot hold."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's (1979) adjustment. A NaN stays NaN and still counts as a member of the family."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def wilson(rate: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rates `r` with `(rate - r)² = k·r(1 - r)`; for independent votes, `k = z²/n`."""
    spread = np.sqrt(k * rate * (1 - rate) + k**2 / 4)
    low, high = (rate + k / 2 - spread) / (1 + k), (rate + k / 2 + spread) / (1 + k)
    return np.where(rate == 0, 0, np.maximum(low, 0)), np.where(rate == 1, 1, np.minimum(high, 1))


def cr2_terms(residual: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    """What each cluster adds to the variance, and to the three sums that `degrees_of_freedom` takes."""
    inflation = 1 / (1 - weight)
    squared = weight**2
    a = squared * inflation
    return [residual**2 * inflation, squared, a, a**2]


def degrees_of_freedom(squared_weights: np.ndarray, a: np.ndarray, squared_a: np.ndarray) -> np.ndarray:
    return np.maximum(1 / (squared_weights + a**2 - squared_a), 1)


def tally(group: np.ndarray, cluster: np.ndarray, won: np.ndarray) -> tuple[np.ndarray, ...]:
    """The group, cluster, votes and wins of every cluster within a group. `won` is 0, 1 or one half."""
    span = int(cluster.max(initial=0)) + 1
    # With the outcome in the key's lowest bits a plain sort will do, which is several times faster than argsort.
    keys = (group.astype(np.int64) * span + cluster) * 4 + (2 * won).astype(np.int8)
    keys.sort()
    starts = np.flatnonzero(np.diff(keys >> 2, prepend=-1))
    owner, member = np.divmod(keys[starts] >> 2, span)
    return owner, member, np.diff(starts, append=len(keys)), np.add.reduceat(keys & 3, starts) / 2


class OneWay(NamedTuple):
    """Per group, under one clustering. `concentration` is the sum of its clusters' squared weights."""

    variance: np.ndarray
    df: np.ndarray
    clusters: np.ndarray
    concentration: np.ndarray


def _clustered(owner: np.ndarray, votes: np.ndarray, wins: np.ndarray, n: np.ndarray, rate: np.ndarray) -> OneWay:
    total = n[owner]
    terms = cr2_terms((wins - votes * rate[owner]) / total, votes / total)
    variance, *sums = (np.bincount(owner, term, len(n)) for term in terms)
    return OneWay(variance, degrees_of_freedom(*sums), np.bincount(owner, minlength=len(n)), sums[0])


def one_way(group: np.ndarray, cluster: np.ndarray, won: np.ndarray, n: np.ndarray, rate: np.ndarray) -> OneWay:
    owner, _, votes, wins = tally(group, cluster, won)
    return _clustered(owner, votes, wins, n, rate)


def _one_way_values(
    group: np.ndarray, cluster: np.ndarray, values: np.ndarray, n: np.ndarray, mean: np.ndarray
) -> OneWay:
    keys, member = densify(cluster.astype(np.int64) * len(n) + group)
    return _clustered(keys % max(len(n), 1), np.bincount(member), np.bincount(member, values), n, mean)


@np.errstate(divide="ignore", invalid="ignore")
def unseen_prompts(minority: np.ndarray, concentration: np.ndarray, n: Numbers) -> np.ndarray:
    doubt = np.maximum(1 - minority / concentration / MINORITY_CLUSTERS, 0)
    return np.fmax(doubt * (concentration - 1 / n), 0)


@np.errstate(divide="ignore", invalid="ignore")
def unseen_raters(
    minority: np.ndarray, concentration: np.ndarray, raters: np.ndarray | int, n: np.ndarray
) -> np.ndarray:
    doubt = (np.maximum(1 - minority * raters / MINORITY_CLUSTERS, 0) * (1 - 2 * minority)) ** 2
    # Four raters who each stick to one method all pick the same by chance one time in eight, which must not pass.
    doubt *= raters / np.maximum(raters - 1, 1)
    return np.fmax(doubt * (concentration - 1 / n), 0)


def if_one_reverses(lead: np.ndarray, unanimity: np.ndarray, concentration: np.ndarray, z: np.ndarray) -> np.ndarray:
    """What may be left of a lead, if some raters whom the sample lacks would reverse every answer.

    It never reaches zero, so it changes no test. `unanimity` is from 0, for answers that go both ways equally, to 1.
    """
    return lead / (1 + 3 * z**2 * concentration * unanimity**3)


def unseen_dependence(
    minority: np.ndarray, by_prompt: np.ndarray, by_rater: np.ndarray, raters: np.ndarray | int, n: np.ndarray
) -> np.ndarray:
    """What to add to `1/n` for the prompts or raters who would side with the minority, but are not in the sample.

    A sample without them has almost no variance. So the less of the minority has been seen, the nearer the effective
    size falls to the number of prompts, or of raters. Raters differ less than prompts do: they are doubted only as far
    as their votes are unanimous. `by_prompt` and `by_rater` are the sums of the clusters' squared weights.
    """
    return np.maximum(unseen_prompts(minority, by_prompt, n), unseen_raters(minority, by_rater, raters, n))


@dataclass(frozen=True)
class Evidence:
    """What votes say of their rates, before a kind of interval is chosen. Parallel arrays, one entry per rate.

    `measured` and `least` are one over the effective number of votes: from the clustered variance, and at the least.
    A mean of values between 0 and 1 is a rate too: `dispersion` is their variance over that of wins and losses.
    `centre` is the rate that choosing at random gives. `wary` allows for a rater who reverses everything.
    """

    n: np.ndarray
    rate: np.ndarray
    measured: np.ndarray
    df: np.ndarray
    least: np.ndarray
    rater_concentration: np.ndarray
    raters: np.ndarray
    prompts: np.ndarray
    dispersion: Numbers = 1.0
    centre: Numbers = 0.5
    wary: bool = False

    def _inner_limit(self, z: np.ndarray) -> np.ndarray:
        """The limit on the side of the centre, if raters differ by no more than a few random clickers would make them.

        A sample that happens to hold no busy clicker has both too extreme a rate and too small a variance. This is the
        score interval for the variance `dispersion·r(1 - r)/n + CLICKERS·(concentration - 1/n)·(r - centre)²`. The
        added term vanishes at the centre, so it changes no test.
        """
        centre, lead, plain = self.centre, self.rate - self.centre, z**2 * self.dispersion / self.n
        excess = np.maximum(lead**2 - plain * centre * (1 - centre), 0)
        curvature = 1 + plain - z**2 * CLICKERS * (self.rater_concentration - 1 / self.n)
        half = lead + plain * (0.5 - centre)
        return centre + excess / (half + np.sign(lead) * np.sqrt(half**2 - curvature * excess))

    @np.errstate(divide="ignore", invalid="ignore")
    def rates(self, boundary: Boundary = ORDINARY) -> Rates:
        """The intervals, and the tests against the centre.

        The test is the interval's inverse, so a p-value is below alpha exactly when the interval leaves out the centre.
        With fewer than two raters or prompts nothing can be said of new ones: the interval is [0, 1].
        """
        n, rate, z = self.n, self.rate, boundary.critical(self.n)
        low, high = wilson(rate, np.maximum(boundary.critical(n, self.df) ** 2 * self.measured, z**2 * self.least))
        inner, centre = self._inner_limit(z), self.centre
        low = np.where(low > centre, np.minimum(low, inner), low)
        high = np.where(high < centre, np.maximum(high, inner), high)
        if self.wary:
            unanimity = np.abs(rate - centre) / np.maximum(centre, 1 - centre)
            shrunk = centre + if_one_reverses(rate - centre, unanimity, self.rater_concentration, z)
            low, high = np.fmin(low, shrunk), np.fmax(high, shrunk)
        lead = np.abs(rate - centre) / np.sqrt(centre * (1 - centre))
        p_value = np.fmax(
            boundary.p_value(lead / np.sqrt(self.measured), n, self.df), boundary.p_value(lead / np.sqrt(self.least), n)
        )
        enough = (self.raters > 1) & (self.prompts > 1)
        low, high, p_value = np.where(enough, low, 0), np.where(enough, high, 1), np.where(enough, p_value, np.nan)
        return Rates(rate, low, high, p_value, self.raters, self.prompts)


@np.errstate(divide="ignore", invalid="ignore")
def weigh(group: np.ndarray, groups: int, won: np.ndarray, clusters: tuple[np.ndarray, ...]) -> Evidence:
    """The evidence on the share of `won` in each of `groups` groups of votes.

    `clusters` holds each vote's rater, prompt and rater-prompt cell.
    """
    n = np.bincount(group, minlength=groups)
    rate = np.bincount(group, won, groups) / n
    return _evidence(n, rate, *(one_way(group, cluster, won, n, rate) for cluster in clusters))


@np.errstate(divide="ignore", invalid="ignore")
def weigh_values(group: np.ndarray, groups: int, values: np.ndarray, clusters: tuple[np.ndarray, ...]) -> Evidence:
    """As `weigh`, for the mean of any values between 0 and 1. Where all are 0 or 1, the two agree.

    Other values vary less, so the floor shrinks with them. But a few prompts or raters that all give one value may hide
    others that would not. An unseen prompt may give any value, and an unseen rater may turn the scale round.
    As for rates, raters are doubted only as far as their answers are unanimous.
    """
    n = np.bincount(group, minlength=groups)
    mean = np.bincount(group, values, groups) / n
    by_rater, by_prompt, by_cell = (_one_way_values(group, cluster, values, n, mean) for cluster in clusters)
    evidence = _evidence(n, mean, by_rater, by_prompt, by_cell)
    # One imagined win or loss joins the values, so that their variance is never taken for zero.
    sameness = np.nan_to_num(np.bincount(group, values * (1 - values), groups) / (mean * (1 - mean))) / (n + 1)
    per_prompt, per_rater, raters = by_prompt.concentration, by_rater.concentration, by_rater.clusters
    unanimity = np.clip(3 * sameness - 1.5, 0, 1) ** 2 * raters / np.maximum(raters - 1, 1)
    unseen = np.maximum(
        sameness * np.minimum(UNSEEN_PROMPTS * per_prompt, 1) * per_prompt,
        unanimity * (2 * mean - 1) ** 2 * np.minimum(UNSEEN_RATERS * per_rater, 1) * per_rater,
    )
    return replace(
        evidence, least=np.maximum(evidence.least, 1 / n + unseen) - sameness / n, dispersion=1 - sameness, wary=True
    )


def _evidence(n: np.ndarray, rate: np.ndarray, by_rater: OneWay, by_prompt: OneWay, by_cell: OneWay) -> Evidence:
    variance = np.maximum(by_rater.variance + by_prompt.variance - by_cell.variance, 0)
    minority = np.minimum(rate, 1 - rate)
    unseen = unseen_dependence(minority, by_prompt.concentration, by_rater.concentration, by_rater.clusters, n)
    return Evidence(
        n=n,
        rate=rate,
        # Unanimous votes have no spread from which to measure dependence.
        measured=np.where(minority > 0, variance / (rate * (1 - rate)), 1 / n),
        df=np.minimum(by_rater.df, by_prompt.df),
        least=1 / n + unseen,
        rater_concentration=by_rater.concentration,
        raters=by_rater.clusters,
        prompts=by_prompt.clusters,
    )


@np.errstate(divide="ignore", invalid="ignore")
def _diluted(rates: Rates, share: np.ndarray, fewest: np.ndarray, most: np.ndarray, centre: Numbers = 0.5) -> Rates:
    """The rates once only `share` of the cases can go either way, and the rest are even: `1/2 + share·(rate - 1/2)`.

    The share is itself an estimate, between `fewest` and `most`. Its error joins the rate's as in Fieller's interval
    for a ratio, built from the two intervals' limits (Donner and Zou 2012), which leaves out one half exactly when the
    rate's own interval does. Among several images, an even share is `centre` and not one half.
    """
    lead, diluted = rates.rate - centre, share < 1

    def limit(bound: np.ndarray, sign: int) -> np.ndarray:
        reach = bound - centre
        error = reach - lead
        relative = (1 - share / np.where(sign * reach > 0, most, fewest)) ** 2
        root = np.sqrt(error**2 + relative * (lead**2 - error**2))
        # Two forms of one root of a quadratic; each is 0/0 somewhere that the other is not.
        outward, inward = (lead + sign * root) / (1 - relative), (lead**2 - error**2) / (lead - sign * root)
        joined = np.clip(share * np.where(sign * reach >= 0, outward, inward), -most * centre, most * (1 - centre))
        untold = np.isnan(rates.p_value) | (share == 0)
        limits = np.where(untold, np.where(sign * reach > 0, reach * most, 0), joined)
        return np.where(diluted, centre + limits, bound)

    rate = np.where(diluted, centre + np.where(share == 0, 0, share * lead), rates.rate)
    return replace(rates, rate=rate, low=limit(rates.low, -1), high=limit(rates.high, 1))


def with_ties(
    rates: Rates, group: np.ndarray, decisive: np.ndarray, clusters: tuple[np.ndarray, ...], boundary: Boundary
) -> Rates:
    """The rates among wins and losses, with ties counted as even. The arrays have an entry for every vote."""
    if decisive.all():
        return rates
    share = weigh(group, len(rates.rate), decisive, clusters).rates(boundary)
    return replace(_diluted(rates, share.rate, share.low, share.high), raters=share.raters, prompts=share.prompts)


@np.errstate(divide="ignore", invalid="ignore")
def with_identical(
    rates: Rates, identical: np.ndarray, pairs: np.ndarray, alpha: float, centre: Numbers = 0.5
) -> Rates:
    """The rates with identical pairs counted as even. Their share is estimated from the pool's prompts."""
    shown = 1 - identical / pairs
    return _diluted(rates, shown, *wilson(shown, Boundary(alpha).critical(pairs) ** 2 / pairs), centre)
