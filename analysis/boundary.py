"""How far an interval must reach, given whether anybody looked at the results while votes could still arrive.

Without looks it is Student's quantile. Under looks it is Robbins' (1970) normal mixture boundary, joined with O'Brien
and Fleming's (1979) where the study's size was planned. docs/statistics.md gives the formulas.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from analysis.errors import InputError

# Robbins' mixture boundary is tightest at about eight times this many votes.
MIXTURE_VOTES = 50
# With a planned size, this share of the error rate goes to the mixture, which holds however far the study is extended.
MIXTURE_SHARE = 0.2
# O'Brien and Fleming's boundary ends at this multiple of the ordinary one, for 95% intervals. Stricter ones need less.
USUAL_ALPHA = 0.05
PLANNED_STRETCH = float(special.ndtri((1 - MIXTURE_SHARE) * USUAL_ALPHA / 4) / special.ndtri(USUAL_ALPHA / 2))

Numbers = np.ndarray | float


def live_alpha(alpha: float, n: np.ndarray) -> np.ndarray:
    """The level to use after `n` votes so that all looks together err with probability `alpha` (Robbins 1970)."""
    n = np.maximum(n, 1)
    z = np.sqrt((1 + MIXTURE_VOTES / n) * np.log((1 + n / MIXTURE_VOTES) / alpha**2))
    return 2 * special.ndtr(-z)


def _live_p_value(p_value: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The inverse of `live_alpha`: the smallest overall level at which a single look's p-value rejects."""
    z = special.ndtri(p_value / 2)
    return np.minimum(1, np.sqrt(1 + n / MIXTURE_VOTES) * np.exp(-(z**2) * n / (n + MIXTURE_VOTES) / 2))


def _quantile(df: Numbers, level: Numbers) -> np.ndarray:
    return -special.stdtrit(df, level / 2)


def _tails(df: Numbers, statistic: np.ndarray) -> np.ndarray:
    return 2 * special.stdtr(df, -statistic)


@dataclass(frozen=True)
class Boundary:
    """The kind of interval. `progress` is the votes so far over the planned votes, or None without a plan."""

    alpha: float = USUAL_ALPHA
    live: bool = False
    progress: Numbers | None = None

    @classmethod
    def after(cls, votes: int, alpha: float, live: bool, planned_votes: int | None) -> "Boundary":
        if not 0 < alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1, not {alpha}.")
        if planned_votes is not None and planned_votes < 1:
            raise InputError(f"The planned size must be at least one vote, not {planned_votes}.")
        return cls(alpha, live, votes / planned_votes if live and planned_votes else None)

    def shared(self, votes: np.ndarray) -> "Boundary":
        """For estimates with so many votes each. One that lags, like a method added late, is held to its own pace."""
        if self.progress is None or self.progress >= 1 or not votes.any():
            return self
        return replace(self, progress=self.progress * np.minimum(votes / votes[votes > 0].mean(), 1))

    @np.errstate(divide="ignore")
    def critical(self, n: np.ndarray, df: Numbers = np.inf) -> np.ndarray:
        """The standard errors that an interval from `n` votes reaches on each side."""
        if not self.live:
            return _quantile(df, self.alpha)
        if self.progress is None:
            return _quantile(df, live_alpha(self.alpha, n))
        mixture = _quantile(df, live_alpha(MIXTURE_SHARE * self.alpha, n))
        # With few degrees of freedom, a stricter level would widen the interval far more than the looks call for.
        at_the_end = np.minimum(
            _quantile(df, (1 - MIXTURE_SHARE) * self.alpha / 2),
            PLANNED_STRETCH * _quantile(df, min(self.alpha, USUAL_ALPHA)),
        )
        return np.where(self.progress <= 1, np.minimum(mixture, at_the_end / np.sqrt(self.progress)), mixture)

    def p_value(self, statistic: np.ndarray, n: np.ndarray, df: Numbers = np.inf) -> np.ndarray:
        """The inverse of `critical`: the smallest alpha at which it is no larger than `statistic`."""
        single = _tails(df, statistic)
        if not self.live:
            return single
        if self.progress is None:
            return _live_p_value(single, n)
        mixture = np.minimum(_live_p_value(single, n) / MIXTURE_SHARE, 1)
        at_the_end = statistic * np.sqrt(self.progress)
        stretched = _tails(df, at_the_end / PLANNED_STRETCH)
        planned = np.minimum(
            2 * _tails(df, at_the_end) / (1 - MIXTURE_SHARE), np.where(stretched <= USUAL_ALPHA, stretched, 1)
        )
        return np.where(self.progress <= 1, np.minimum(mixture, planned), mixture)


ORDINARY = Boundary()
