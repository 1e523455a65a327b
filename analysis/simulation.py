"""Simulated raters, for planning a study and for checking the intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from analysis.votes import cross


@dataclass(frozen=True)
class Population:
    """How raters and prompts vary. The defaults are assumptions, not fitted to real votes.

    An attentive rater prefers `a` with log-odds of the comparison's mean, plus a normal effect of the rater and one of
    the prompt (both drawn anew for each comparison), plus or minus `left_bias`. A share `clickers` of raters choose at
    random. How much each rater votes is lognormal with `activity_sd`.
    """

    rater_sd: float = 0.4
    prompt_sd: float = 1.5
    left_bias: float = 0.15
    clickers: float = 0.08
    activity_sd: float = 1.2

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Win rates over all raters and prompts, and the mean log-odds that give them."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(41)
        effects = np.add.outer([-self.left_bias, self.left_bias], nodes * np.hypot(self.rater_sd, self.prompt_sd))
        log_odds = np.linspace(-25, 25, 2001)
        attentive = (special.expit(np.add.outer(log_odds, effects)) @ weights).mean(axis=1) / weights.sum()
        return self.clickers / 2 + (1 - self.clickers) * attentive, log_odds

    def raters(self, rng: np.random.Generator, studies: int, votes: int, raters: int) -> np.ndarray:
        """Who casts each vote of several studies, laid end to end. No two studies share a rater."""
        activity = rng.lognormal(0, self.activity_sd, (studies, raters))
        counts = rng.multinomial(votes, activity / activity.sum(axis=1, keepdims=True))
        return np.repeat(np.arange(studies * raters), counts.ravel())

    def chances(
        self, rng: np.random.Generator, rates: np.ndarray, comparison: np.ndarray, rater: np.ndarray, prompt: np.ndarray
    ) -> np.ndarray:
        """Each vote's chance of going to `a`, where `rates` holds each comparison's true win rate."""
        log_odds = np.interp(rates, *self._curve)[comparison]
        log_odds += rng.choice([-self.left_bias, self.left_bias], len(rater))
        for cluster, sd in ((rater, self.rater_sd), (prompt, self.prompt_sd)):
            effect = cross(comparison, cluster)
            log_odds += rng.normal(0, sd, effect.max() + 1)[effect]
        clicks = rng.random(rater.max() + 1) < self.clickers
        return np.where(clicks[rater], 0.5, special.expit(log_odds))


def deal_prompts(rng: np.random.Generator, studies: int, votes: int, prompts: int) -> np.ndarray:
    """Prompts for `votes` votes in each study, least-seen first: one shuffled pass through the pool after another."""
    pool = np.arange(min(prompts, votes))
    passes = np.tile(pool, (studies, -(-votes // len(pool)), 1))
    return rng.permuted(passes, axis=2).reshape(studies, -1)[:, :votes].ravel()
