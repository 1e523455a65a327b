"""Intervals and tests for rates whose votes share raters and prompts.

The interval is Wilson's, at an effective sample size taken from a two-way clustered variance (Cameron, Gelbach and
Miller 2011) with the CR2 correction and the degrees of freedom of Bell and McCaffrey (2002). Every function works on
many rates at once. docs/statistics.md gives the formulas.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

# Robbins' mixture boundary is tightest at about eight times this many votes.
MIXTURE_VOTES = 50
# The share of raters whom an interval suspects of choosing at random, even where the votes show none.
CLICKERS = 0.04


@dataclass(frozen=True)
class Rates:
    """Parallel arrays, one entry per rate. `rate` and `p_value` are NaN where they are undefined."""

    rate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    raters: np.ndarray
    prompts: np.ndarray


def live_alpha(alpha: float, n: np.ndarray) -> np.ndarray:
    """The level to use after `n` votes so that all looks together err with probability `alpha` (Robbins 1970)."""
    n = np.maximum(n, 1)
    z = np.sqrt((1 + MIXTURE_VOTES / n) * np.log((1 + n / MIXTURE_VOTES) / alpha**2))
    return 2 * special.ndtr(-z)


def live_p_value(p_value: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The inverse of `live_alpha`: the smallest overall level at which a single look's p-value rejects."""
    z = special.ndtri(p_value / 2)
    return np.minimum(1, np.sqrt(1 + n / MIXTURE_VOTES) * np.exp(-(z**2) * n / (n + MIXTURE_VOTES) / 2))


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
    return np.where(rate == 0, 0, low), np.where(rate == 1, 1, high)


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


class _OneWay(NamedTuple):
    """Per group, under one clustering. `concentration` is the chance that two of its votes share a cluster."""

    variance: np.ndarray
    df: np.ndarray
    clusters: np.ndarray
    concentration: np.ndarray


def _one_way(group: np.ndarray, cluster: np.ndarray, won: np.ndarray, n: np.ndarray, rate: np.ndarray) -> _OneWay:
    owner, _, votes, wins = tally(group, cluster, won)
    total = n[owner]
    terms = cr2_terms((wins - votes * rate[owner]) / total, votes / total)
    variance, *sums = (np.bincount(owner, term, len(n)) for term in terms)
    return _OneWay(variance, degrees_of_freedom(*sums), np.bincount(owner, minlength=len(n)), sums[0] - 1 / n)


def _inner_limit(rate: np.ndarray, n: np.ndarray, concentration: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The limit on the side of one half, if raters differ by no more than a few random clickers would make them.

    A sample that happens to hold no busy clicker has both too extreme a rate and too small a variance. This is the
    score interval for the variance `r(1 - r)/n + CLICKERS·concentration·(r - 1/2)²`. The added term vanishes at
    one half, so it changes no test.
    """
    lead = rate - 0.5
    excess = np.maximum(lead**2 - z**2 / n / 4, 0)
    curvature = 1 + z**2 * (1 / n - CLICKERS * concentration)
    return 0.5 + excess / (lead + np.sign(lead) * np.sqrt(lead**2 - curvature * excess))


@np.errstate(divide="ignore", invalid="ignore")
def clustered_rates(
    group: np.ndarray,
    groups: int,
    won: np.ndarray,
    clusters: tuple[np.ndarray, ...],
    *,
    alpha: float = 0.05,
    live: bool = False,
) -> Rates:
    """Estimate the share of `won` in each of `groups` groups of votes, and test it against one half.

    `clusters` holds each vote's rater, prompt and rater-prompt cell. The test is the interval's inverse, so a p-value
    is below `alpha` exactly when the interval leaves out one half. With fewer than two raters or prompts nothing can
    be said of new ones: the interval is [0, 1].
    """
    n = np.bincount(group, minlength=groups)
    rate = np.bincount(group, won, groups) / n
    by_rater, by_prompt, by_cell = (_one_way(group, cluster, won, n, rate) for cluster in clusters)
    variance = np.maximum(by_rater.variance + by_prompt.variance - by_cell.variance, 0)
    df = np.minimum(by_rater.df, by_prompt.df)
    # Unanimous votes have no spread from which to measure dependence.
    inverse_size = np.where((rate > 0) & (rate < 1), variance / (rate * (1 - rate)), 1 / n)

    level = live_alpha(alpha, n) if live else alpha
    z = special.ndtri(level / 2)
    low, high = wilson(rate, np.maximum(special.stdtrit(df, level / 2) ** 2 * inverse_size, z**2 / n))
    inner = _inner_limit(rate, n, by_rater.concentration, z)
    low, high = np.where(low > 0.5, np.minimum(low, inner), low), np.where(high < 0.5, np.maximum(high, inner), high)
    lead = np.abs(2 * rate - 1)
    p_value = 2 * np.fmax(special.stdtr(df, -lead / np.sqrt(inverse_size)), special.ndtr(-lead * np.sqrt(n)))
    if live:
        p_value = live_p_value(p_value, n)

    enough = (by_rater.clusters > 1) & (by_prompt.clusters > 1)
    low, high, p_value = np.where(enough, low, 0), np.where(enough, high, 1), np.where(enough, p_value, np.nan)
    return Rates(rate, low, high, p_value, raters=by_rater.clusters, prompts=by_prompt.clusters)


@np.errstate(divide="ignore", invalid="ignore")
def with_identical(
    rates: Rates, identical: np.ndarray, pairs: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rate and its limits once identical pairs count as even: `1/2 + shown·(rate - 1/2)`.

    The share of pairs shown is itself an estimate from the pool's prompts. Its error joins the rate's as in Fieller's
    interval for a ratio, built from the two intervals' limits (Donner and Zou 2012), which leaves out one half exactly
    when the rate's own interval does.
    """
    shown = 1 - identical / pairs
    fewest, most = wilson(shown, special.ndtri(alpha / 2) ** 2 / pairs)
    lead = rates.rate - 0.5

    def limit(bound: np.ndarray, sign: int) -> np.ndarray:
        reach = bound - 0.5
        error = reach - lead
        relative = (1 - shown / np.where(sign * reach > 0, most, fewest)) ** 2
        root = np.sqrt(error**2 + relative * (lead**2 - error**2))
        # Two forms of one root of a quadratic; each is 0/0 somewhere that the other is not.
        outward, inward = (lead + sign * root) / (1 - relative), (lead**2 - error**2) / (lead - sign * root)
        joined = np.clip(shown * np.where(sign * reach >= 0, outward, inward), -most / 2, most / 2)
        return np.where(identical > 0, 0.5 + np.where(np.isnan(rates.p_value), sign * most / 2, joined), bound)

    overall = np.where(identical > 0, 0.5 + np.where(shown == 0, 0, shown * lead), rates.rate)
    return overall, limit(rates.low, -1), limit(rates.high, 1)
