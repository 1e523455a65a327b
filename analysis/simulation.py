"""Simulated raters, for planning a study and for checking the intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from analysis.votes import cross

# Half of a logistic vote's variance belongs to each of its two images.
NOISE_SD = np.pi / np.sqrt(6)
SCALE_SPAN = 8  # The log-odds between the ends of a rating scale.


@dataclass(frozen=True)
class Population:
    """How raters and prompts vary. The defaults are assumptions, not fitted to real votes.

    An attentive rater prefers `a` with log-odds of the comparison's mean, plus a normal effect of the rater and one of
    the prompt (both drawn anew for each comparison), plus or minus `left_bias`. A share `clickers` of raters choose at
    random. How much each rater votes is lognormal with `activity_sd`.

    The same rater ranks, picks and rates by a worth that they see in each image, such that two images give the vote
    above. A rating also moves with the prompt's `difficulty_sd` and the rater's `leniency_sd`, alike for all methods.
    """

    rater_sd: float = 0.4
    prompt_sd: float = 1.5
    left_bias: float = 0.15
    clickers: float = 0.08
    activity_sd: float = 1.2
    difficulty_sd: float = 1.0
    leniency_sd: float = 0.7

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
        return np.where(self.clicks(rng, rater), 0.5, special.expit(log_odds))

    def clicks(self, rng: np.random.Generator, rater: np.ndarray) -> np.ndarray:
        """Which rows come from raters who choose at random."""
        return (rng.random(rater.max() + 1) < self.clickers)[rater]

    def merits(
        self, rng: np.random.Generator, strength: np.ndarray, method: np.ndarray, rater: np.ndarray, prompt: np.ndarray
    ) -> np.ndarray:
        """Each image's worth to its rater before any noise, where `strength` holds each method's mean in log-odds."""
        merit = strength[method].astype(float)
        for cluster, sd in ((rater, self.rater_sd), (prompt, self.prompt_sd)):
            effect = cross(method, cluster)
            merit += rng.normal(0, sd / np.sqrt(2), effect.max() + 1)[effect]
        return merit

    def worths(
        self,
        rng: np.random.Generator,
        strength: np.ndarray,
        method: np.ndarray,
        rater: np.ndarray,
        prompt: np.ndarray,
        noise: float = 1,
    ) -> np.ndarray:
        """What raters see in the images of each trial: `method` has a row for a trial and a column for each place."""
        rater, prompt = (np.repeat(each, method.shape[1]) for each in (rater, prompt))
        merit = self.merits(rng, strength, method.ravel(), rater, prompt).reshape(method.shape)
        merit[:, 0] += self.left_bias
        return np.where(self.clicks(rng, rater).reshape(method.shape), 0, merit) + rng.gumbel(0, noise, method.shape)

    def ratings(
        self,
        rng: np.random.Generator,
        strength: np.ndarray,
        method: np.ndarray,
        rater: np.ndarray,
        prompt: np.ndarray,
        labels: int,
    ) -> np.ndarray:
        """Ratings from 1 to `labels`. A strength of zero gives the middle of the scale."""
        worth = rng.normal(self.merits(rng, strength, method, rater, prompt), NOISE_SD)
        for cluster, sd in ((rater, self.leniency_sd), (prompt, self.difficulty_sd)):
            worth += rng.normal(0, sd, cluster.max() + 1)[cluster]
        rating = 1 + _cuts(labels).searchsorted(worth)
        return np.where(self.clicks(rng, rater), rng.integers(1, labels + 1, len(rating)), rating)

    def strength_for(self, mean: np.ndarray, labels: int) -> np.ndarray:
        """The strengths of methods that have these mean ratings over all raters and prompts."""
        spread = [
            self.rater_sd / np.sqrt(2),
            self.prompt_sd / np.sqrt(2),
            self.leniency_sd,
            self.difficulty_sd,
            NOISE_SD,
        ]
        strength = np.linspace(-25, 25, 2001)
        attentive = 1 + special.ndtr(np.subtract.outer(strength, _cuts(labels)) / np.linalg.norm(spread)).sum(axis=1)
        return np.interp(mean, self.clickers * (labels + 1) / 2 + (1 - self.clickers) * attentive, strength)


def _cuts(labels: int) -> np.ndarray:
    """The worths at which one label gives way to the next."""
    return (np.arange(1, labels) - labels / 2) * SCALE_SPAN / (labels - 1)


def deal_prompts(rng: np.random.Generator, studies: int, votes: int, prompts: int) -> np.ndarray:
    """Prompts for `votes` votes in each study, least-seen first: one shuffled pass through the pool after another."""
    pool = np.arange(min(prompts, votes))
    passes = np.tile(pool, (studies, -(-votes // len(pool)), 1))
    return rng.permuted(passes, axis=2).reshape(studies, -1)[:, :votes].ravel()
