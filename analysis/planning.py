"""How many raters and votes a study needs, found by simulating it and running the real test."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from analysis.answers import Scale
from analysis.boundary import Boundary
from analysis.differences import weigh_gaps
from analysis.errors import InputError
from analysis.intervals import weigh
from analysis.simulation import SCALE_SPAN, Population, deal_prompts
from analysis.votes import cross
from analysis.wording import counted, percent

STUDIES, LARGE_STUDIES = 1000, 400  # Simulated for each size; fewer where they are large.
MAX_VOTES = 50_000  # Per comparison.
VOTES_PER_BATCH = 200_000
PER_TRIAL = {"choice": 2, "graded": 2, "rank": 4, "scale": 1}  # Unless the design says otherwise.


@dataclass(frozen=True)
class Design:
    """A study to plan. A vote is a trial, and `votes_per_rater` is the mean over raters, across all comparisons.

    `kind`, `methods_per_trial` and `samples` are as in a study file. Ratings on so many `labels` are to show a
    `difference` between two means, and every other kind a `win_rate`. Every two of the `methods` are compared, unless
    `comparisons` says that pairs or ratings have fewer. Zero stands for the kind's usual number.
    """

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
    kind: str = "choice"
    methods_per_trial: int = 0
    methods: int = 0
    criteria: int = 1
    samples: int = 1
    difference: float = 0.3
    labels: int = 5

    def _complete(self) -> None:
        if self.kind not in PER_TRIAL:
            raise InputError(f"The kind must be one of {', '.join(PER_TRIAL)}, not “{self.kind}”.")
        shown = self.methods_per_trial or PER_TRIAL[self.kind]
        object.__setattr__(self, "methods_per_trial", shown)
        if not self.methods and shown != 2:
            object.__setattr__(self, "methods", max(shown, 2))
        if self.methods > 1 and self.comparisons == 1:
            object.__setattr__(self, "comparisons", math.comb(self.methods, 2))

    def __post_init__(self) -> None:
        self._complete()
        people, shown, pairs = self.population, self.methods_per_trial, math.comb(max(self.methods, 0), 2)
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
            "A trial holds one method for ratings, two for graded votes, and two to six otherwise.": (
                shown == PER_TRIAL[self.kind] if self.kind in ("scale", "graded") else 2 <= shown <= 6
            ),
            "A study needs at least two methods, and as many as a trial holds.": (
                self.methods == 0 or self.methods >= max(shown, 2)
            ),
            f"{self.methods} methods make {counted(pairs, 'comparison')}. Say how many methods there are.": (
                not self.methods or (self.comparisons == pairs if shown > 2 else self.comparisons <= pairs)
            ),
            "A study needs at least one criterion and one sample.": min(self.criteria, self.samples) >= 1,
            "A scale has 2 to 10 labels.": 2 <= self.labels <= 10,
            f"The difference must lie between 0 and {2 * reach * (self.labels - 1):g} on this scale.": (
                not self.rated or 0 < self.difference < 2 * reach * (self.labels - 1)
            ),
            "Ratings have no ties.": not (self.rated and self.tie_share),
            "A study needs at least two prompts.": self.prompts >= 2,
            "Votes per rater must lie between 1 and the number of different trials, and be at most 10,000.": (
                1 <= self.votes_per_rater <= min(self.prompts * self.samples * self.sets, 10_000)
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
    def rated(self) -> bool:
        return self.kind == "scale"

    @property
    def sets(self) -> int:
        """How many different sets of methods a trial may hold."""
        shown = self.methods_per_trial
        return self.comparisons if shown == 2 else math.comb(max(self.methods, 0), max(shown, 0))

    @property
    def share(self) -> float:
        """The votes that one comparison gets from each trial. For ratings, those of its two methods."""
        if self.rated:
            return 2 / self.methods
        shown = self.methods_per_trial
        return (math.comb(shown, 2) if self.kind == "rank" else shown - 1) / self.comparisons

    @property
    def decisive_per_rater(self) -> float:
        """The wins and losses, or the ratings, that a rater adds to one comparison."""
        return self.votes_per_rater * (1 - self.tie_share) * self.share

    @property
    def tests(self) -> int:
        return self.comparisons * self.criteria

    @property
    def effect(self) -> str:
        return f"a difference of {self.difference:g}" if self.rated else f"a win rate of {percent(self.win_rate)}"

    def _of_the_kind(self) -> list[str]:
        people, shown = self.population, self.methods_per_trial
        if self.rated:
            return [
                f"Two of {self.methods} methods differ by {self.difference:g} in the middle of a scale from 1 to "
                f"{self.labels}, and all are rated on the same prompts.",
                f"Ratings of all methods move with the rater (standard deviation {people.leniency_sd:g} in log-odds) "
                f"and the prompt ({people.difficulty_sd:g}). The whole scale spans {SCALE_SPAN} in log-odds.",
            ]
        said = [
            f"The true win rate is {percent(self.win_rate)} among pairs that are shown and not tied, "
            f"and {percent(self.tie_share, 0)} of votes are ties."
        ]
        if self.kind == "graded":
            said.append("A graded vote counts by its sign.")
        elif shown > 2 and self.kind == "rank":
            said.append(f"A trial ranks {shown} of {self.methods} methods, each pair as carefully as if it were alone.")
        elif shown > 2:
            said.append(f"A trial picks among {shown} of {self.methods} methods, which are picked about equally often.")
        return said

    def assumptions(self) -> list[str]:
        people = self.population
        test = "the test for a study of no fixed size" if self.live else "one two-sided test after the study closes"
        shared = f", divided among {self.tests} comparisons (Holm's worst case)" if self.tests > 1 else ""
        spread = f"on average, unevenly (lognormal, σ = {people.activity_sd:g})" if people.activity_sd else "each"
        bias = "" if self.rated else f" the left side gains {people.left_bias:g},"
        return [
            *self._of_the_kind(),
            *(["The samples of a prompt are alike, which is the cautious case."] if self.samples > 1 else []),
            f"The pool has {counted(self.prompts, 'prompt')}, dealt least-seen first. Raters cast "
            f"{counted(self.votes_per_rater, 'vote')} {spread}.",
            f"Preference varies by rater (standard deviation {people.rater_sd:g} in log-odds) and by prompt "
            f"({people.prompt_sd:g}),{bias} and {percent(people.clickers, 0)} of "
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
    found = [right_way & (each.p_value < design.alpha / design.tests) for each in (rates, watched)]
    return np.column_stack([*found, rates.high - rates.low])


def _rated_batch(design: Design, rng: np.random.Generator, studies: int, raters: int, votes: int) -> np.ndarray:
    """As `_batch`, for ratings of two methods. Each rating's rater is drawn afresh, which pairs the fewest."""
    people, each = design.population, -(-votes // 2)
    rater = rng.permuted(people.raters(rng, studies, 2 * each, raters).reshape(studies, -1), axis=1).ravel()
    method, prompt = np.repeat(np.arange(2 * studies), each), deal_prompts(rng, 2 * studies, each, design.prompts)
    means = (design.labels + 1) / 2 + np.array([0.5, -0.5]) * design.difference
    strength = np.tile(people.strength_for(means, design.labels), studies)
    rating = people.ratings(rng, strength, method, rater, method // 2 * each + prompt, design.labels)
    clusters = rater % raters, prompt, cross(rater % raters, prompt)
    gaps, scale = weigh_gaps(method, rating, clusters, np.arange(2 * studies).reshape(-1, 2)), Scale(1, design.labels)
    low, high, p_value = gaps.judge(scale, Boundary(design.alpha, design.live))
    watched = gaps.judge(scale, Boundary(design.alpha, live=True, progress=1))[2]
    found = [(gaps.difference > 0) & (p < design.alpha / design.tests) for p in (p_value, watched)]
    return np.column_stack([*found, high - low])


def _attempt(design: Design, raters: int) -> Plan:
    """Simulate studies of one size, stopping as soon as their power is plainly above or below the wanted one."""
    votes = math.ceil(raters * design.decisive_per_rater)
    rng = np.random.default_rng([design.seed, raters])
    results = np.empty((0, 3))
    wanted = STUDIES if votes < 5000 else LARGE_STUDIES
    while len(results) < wanted:
        studies = min(max(VOTES_PER_BATCH // max(votes, raters), 1), wanted - len(results))
        results = np.r_[results, (_rated_batch if design.rated else _batch)(design, rng, studies, raters, votes)]
        power, after_looks, width = results.mean(axis=0).tolist()
        error = math.sqrt(design.power * (1 - design.power) / len(results))
        if len(results) >= 50 and abs(power - design.power) > 3 * error:
            break
    total = raters * design.votes_per_rater
    return Plan(
        power >= design.power, raters, total, int(total * design.share + 1e-9), power, after_looks, width, design
    )


def plan(design: Design) -> Plan:
    """The fewest raters, to within about 5%, whose votes detect the design's effect with the wanted power."""
    most = max(min(int(MAX_VOTES / design.decisive_per_rater), MAX_VOTES), 2)
    too_few, enough = 1, _attempt(design, 2)
    while not enough.feasible:
        if enough.raters == most:
            return enough
        too_few, enough = enough.raters, _attempt(design, min(2 * enough.raters, most))
    while enough.raters - too_few > max(1, enough.raters // 20):
        middle = _attempt(design, (too_few + enough.raters) // 2)
        too_few, enough = (too_few, middle) if middle.feasible else (middle.raters, enough)
    return enough
