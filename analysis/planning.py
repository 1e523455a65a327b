"""How many raters and votes a study needs, found by simulating it and running the real test."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from analysis.boundary import Boundary
from analysis.errors import InputError
from analysis.intervals import weigh
from analysis.simulation import Population, deal_prompts
from analysis.wording import counted, percent

STUDIES, LARGE_STUDIES = 1000, 400  # Simulated for each size; fewer where they are large.
MAX_VOTES = 50_000  # Per comparison.
VOTES_PER_BATCH = 200_000


@dataclass(frozen=True)
class Design:
    """A study to plan. `votes_per_rater` is the mean over raters, across all comparisons."""

    win_rate: float = 0.6
    comparisons: int = 1
    prompts: int = 1000
    votes_per_rater: int = 50
    power: float = 0.8
    alpha: float = 0.05
    tie_share: float = 0.0
    live: bool = False
    population: Population = field(default_factory=Population)
    seed: int = 0

    def __post_init__(self) -> None:
        people = self.population
        reach = (1 - people.clickers) / 2
        rules = {
            "The share of random clickers must be at least 0 and below 1.": 0 <= people.clickers < 1,
            f"The win rate must lie between {0.5 - reach:g} and {0.5 + reach:g}, and not be 0.5: write 60% as 0.6.": (
                0 < abs(self.win_rate - 0.5) < reach
            ),
            "The power must lie between 0 and 0.99: write 80% as 0.8.": 0 < self.power <= 0.99,
            "alpha must lie between 0 and 1.": 0 < self.alpha < 1,
            "The share of ties must be at least 0 and below 1.": 0 <= self.tie_share < 1,
            "A study needs at least one comparison.": self.comparisons >= 1,
            "A study needs at least two prompts.": self.prompts >= 2,
            "Votes per rater must lie between 1 and prompts × comparisons, and be at most 10,000.": (
                1 <= self.votes_per_rater <= min(self.prompts * self.comparisons, 10_000)
            ),
            "Standard deviations must lie between 0 and 5.": all(
                0 <= sd <= 5 for sd in (people.rater_sd, people.prompt_sd, people.activity_sd)
            ),
            "The seed cannot be negative.": self.seed >= 0,
        }
        for message, holds in rules.items():
            if not holds:
                raise InputError(message)

    @property
    def decisive_per_rater(self) -> float:
        """The wins and losses that a rater adds to one comparison."""
        return self.votes_per_rater * (1 - self.tie_share) / self.comparisons

    def assumptions(self) -> list[str]:
        people = self.population
        test = "the test for a study of no fixed size" if self.live else "one two-sided test after the study closes"
        shared = f", divided among {self.comparisons} comparisons (Holm's worst case)" if self.comparisons > 1 else ""
        spread = f"on average, unevenly (lognormal, σ = {people.activity_sd:g})" if people.activity_sd else "each"
        return [
            f"The true win rate is {percent(self.win_rate)} among pairs that are shown and not tied, "
            f"and {percent(self.tie_share, 0)} of votes are ties.",
            f"The pool has {counted(self.prompts, 'prompt')}, dealt least-seen first. Raters cast "
            f"{counted(self.votes_per_rater, 'vote')} {spread}.",
            f"Preference varies by rater (standard deviation {people.rater_sd:g} in log-odds) and by prompt "
            f"({people.prompt_sd:g}), the left side gains {people.left_bias:g}, and {percent(people.clickers, 0)} of "
            "raters choose at random. These sizes are assumed, not fitted to real votes.",
            f"The result is judged by {test}, at α = {self.alpha:g}{shared}.",
            f"Power is each comparison's own, estimated from up to {STUDIES:,} simulated studies (seed {self.seed}).",
        ]


@dataclass(frozen=True)
class Plan:
    """The study that reaches the wanted power or, where `feasible` is false, the largest that was tried.

    `power_after_looks` is its power if that size is set beforehand and somebody then looks at the results on the way.
    """

    feasible: bool
    raters: int
    votes: int
    votes_per_comparison: int
    power: float
    power_after_looks: float
    interval_width: float
    design: Design

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "assumptions": self.design.assumptions()}


def _batch(design: Design, rng: np.random.Generator, studies: int, raters: int, votes: int) -> np.ndarray:
    """For each simulated study, whether it found the effect, the same after looks, and its interval's width."""
    people = design.population
    study = np.repeat(np.arange(studies), votes)
    rater, prompt = people.raters(rng, studies, votes, raters), deal_prompts(rng, studies, votes, design.prompts)
    won = rng.random(len(study)) < people.chances(rng, np.full(studies, design.win_rate), study, rater, prompt)
    clusters = rater, prompt, rater % raters * votes + prompt
    evidence = weigh(study, studies, won, clusters)
    rates = evidence.rates(Boundary(design.alpha, design.live))
    watched = evidence.rates(Boundary(design.alpha, live=True, progress=1))
    right_way = (rates.rate > 0.5) == (design.win_rate > 0.5)
    found = [right_way & (each.p_value < design.alpha / design.comparisons) for each in (rates, watched)]
    return np.column_stack([*found, rates.high - rates.low])


def _attempt(design: Design, raters: int) -> Plan:
    """Simulate studies of one size, stopping as soon as their power is plainly above or below the wanted one."""
    votes = math.ceil(raters * design.decisive_per_rater)
    rng = np.random.default_rng([design.seed, raters])
    results = np.empty((0, 3))
    wanted = STUDIES if votes < 5000 else LARGE_STUDIES
    while len(results) < wanted:
        studies = min(max(VOTES_PER_BATCH // max(votes, raters), 1), wanted - len(results))
        results = np.r_[results, _batch(design, rng, studies, raters, votes)]
        power, after_looks, width = results.mean(axis=0).tolist()
        error = math.sqrt(design.power * (1 - design.power) / len(results))
        if len(results) >= 50 and abs(power - design.power) > 3 * error:
            break
    total = raters * design.votes_per_rater
    return Plan(power >= design.power, raters, total, total // design.comparisons, power, after_looks, width, design)


def plan(design: Design) -> Plan:
    """The fewest raters, to within about 5%, whose votes detect the design's win rate with the wanted power."""
    most = min(int(MAX_VOTES / design.decisive_per_rater), MAX_VOTES)
    too_few, enough = 1, _attempt(design, 2)
    while not enough.feasible:
        if enough.raters == most:
            return enough
        too_few, enough = enough.raters, _attempt(design, min(2 * enough.raters, most))
    while enough.raters - too_few > max(1, enough.raters // 20):
        middle = _attempt(design, (too_few + enough.raters) // 2)
        too_few, enough = (too_few, middle) if middle.feasible else (middle.raters, enough)
    return enough
