"""The shapes of study that the statistics are checked on. Every vote here is simulated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from analysis.intervals import Evidence, weigh
from analysis.simulation import Population
from analysis.votes import cross
from benchmarks.adaptive import PAPER_RATES


@dataclass(frozen=True)
class Camps(Population):
    """Every prompt, or every rater, favours one method, which gets the share `loyalty` of its votes.

    With `alike`, one that goes against the trend in one comparison does so in every closer comparison too.
    """

    of: str = "prompts"
    loyalty: float = 0.97
    alike: bool = False
    majority: float = 0.5

    def chances(
        self, rng: np.random.Generator, rates: np.ndarray, comparison: np.ndarray, rater: np.ndarray, prompt: np.ndarray
    ) -> np.ndarray:
        cluster = prompt if self.of == "prompts" else rater
        if not self.alike:
            cluster = cross(comparison, cluster)
        for_a = 0.5 + (rates - 0.5) / (2 * self.loyalty - 1)
        return np.where(rng.random(cluster.max() + 1)[cluster] < for_a[comparison], self.loyalty, 1 - self.loyalty)

    def clicks(self, rng: np.random.Generator, rater: np.ndarray) -> np.ndarray:
        return np.zeros(len(rater), dtype=bool)

    def merits(
        self, rng: np.random.Generator, strength: np.ndarray, method: np.ndarray, rater: np.ndarray, prompt: np.ndarray
    ) -> np.ndarray:
        """Among several images, the share `majority` of the camps see the methods in order, and the rest reversed.

        The two methods that are nearest in strength meet at `loyalty`, and others further apart.
        """
        cluster = prompt if self.of == "prompts" else rater
        side = np.where(rng.random(cluster.max() + 1) < self.majority, 1, -1)
        return side[cluster] * strength[method] * special.logit(self.loyalty) / np.diff(np.unique(strength)).min()


@dataclass(frozen=True)
class Shape:
    """The votes of one comparison. Successive studies take their true rate from `rates` in turn."""

    votes: int
    raters: int
    prompts: int
    people: Population
    rates: tuple[float, ...] = (0.6,)


def camps(of: str, number: int, for_a: float, loyalty: float = 0.97) -> Shape:
    """So many prompts and 20 raters, or so many raters and 40 prompts, of which the share `for_a` favours `a`."""
    raters, prompts = (20, number) if of == "prompts" else (number, 40)
    rate = 0.5 + (for_a - 0.5) * (2 * loyalty - 1)
    people = Camps(activity_sd=0, difficulty_sd=0, leniency_sd=0, of=of, loyalty=loyalty, majority=for_a)
    return Shape(raters * prompts, raters, prompts, people, (rate,))


SHAPES = {
    "paper": Shape(509, 68, 1011, Population(), PAPER_RATES),
    "small pool": Shape(3000, 30, 100, Population()),
    "few raters": Shape(1000, 5, 1011, Population(activity_sd=0.5)),
    "few, uneven": Shape(1000, 5, 1011, Population()),
}
SCARCE = {
    "20 prompts": Shape(400, 20, 20, Population(activity_sd=0)),
    "5 prompts, 5 raters": Shape(25, 5, 5, Population(activity_sd=0), (0.5, 0.75)),
    "3 raters": Shape(600, 3, 200, Population(activity_sd=0), (0.5, 0.75)),
    **{
        f"{number} {of}, {for_a:.0%}": camps(of, number, for_a)
        for of in ("prompts", "raters")
        for number, for_a in ((4, 0.5), (10, 0.8), (10, 0.9), (20, 0.9))
    },
    "10 prompts, 90%, less loyal": camps("prompts", 10, 0.9, loyalty=0.92),
    "10 raters, 90%, less loyal": camps("raters", 10, 0.9, loyalty=0.92),
}


@dataclass(frozen=True)
class Studies:
    """The votes of many studies, end to end, each with its raters one after another."""

    truth: np.ndarray
    study: np.ndarray
    rater: np.ndarray
    prompt: np.ndarray
    chance: np.ndarray
    won: np.ndarray

    @cached_property
    def clusters(self) -> tuple[np.ndarray, ...]:
        return self.rater, self.prompt, self.rater * (self.prompt.max() + 1) + self.prompt

    def evidence(self, keep: np.ndarray | slice = slice(None)) -> Evidence:
        clusters = tuple(cluster[keep] for cluster in self.clusters)
        return weigh(self.study[keep], len(self.truth), self.won[keep], clusters)


def draw(rng: np.random.Generator, shape: Shape, studies: int, shown: np.ndarray | None = None) -> Studies:
    """`shown` is how many of each study's prompts can be voted on."""
    truth, study = np.resize(shape.rates, studies), np.repeat(np.arange(studies), shape.votes)
    rater = shape.people.raters(rng, studies, shape.votes, shape.raters)
    prompt = rng.integers(shape.prompts if shown is None else shown[study], size=len(study))
    chance = shape.people.chances(rng, truth, study, rater, prompt)
    return Studies(truth, study, rater, prompt, chance, rng.random(len(study)) < chance)
