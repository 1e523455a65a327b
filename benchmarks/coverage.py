"""Simulates studies to check that intervals cover, that looking is safe, and what adaptive dealing saves.

Every vote here is simulated, from the assumptions in analysis.simulation.Population.
"""

import argparse
import json
import sys
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

import analysis
from analysis.intervals import Rates, clustered_rates, wilson, with_identical
from analysis.ranking import MAX_HALF_WIDTH
from analysis.simulation import Population
from benchmarks.adaptive import PAPER_RATES, measure_adaptive

TIES, IDENTICAL, LOPSIDED = 0.3, 0.3, 0.9
VOTES_PER_BATCH = 500_000


@dataclass(frozen=True)
class Shape:
    """The votes of one comparison. Successive studies take their true rate from `rates` in turn."""

    votes: int
    raters: int
    prompts: int
    people: Population
    rates: tuple[float, ...] = (0.6,)


SHAPES = {
    "paper": Shape(509, 68, 1011, Population(), PAPER_RATES),
    "small pool": Shape(3000, 30, 100, Population()),
    "few raters": Shape(1000, 5, 1011, Population(activity_sd=0.5)),
    "few, uneven": Shape(1000, 5, 1011, Population()),
}
WATCHED = {
    "independent votes": Shape(2000, 2000, 100_000, Population(0, 0, 0, 0, 0)),
    "paper": Shape(2000, 68, 1011, Population()),
    "raters in turn": Shape(2000, 68, 1011, Population()),
    "small pool": Shape(2000, 30, 100, Population()),
    "few raters": Shape(2000, 5, 1011, Population(activity_sd=0.5)),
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

    def rates(self, keep: np.ndarray | slice = slice(None), live: bool = False) -> Rates:
        rater, prompt = self.rater[keep], self.prompt[keep]
        clusters = rater, prompt, rater * (prompt.max() + 1) + prompt
        return clustered_rates(self.study[keep], len(self.truth), self.won[keep], clusters, live=live)


def draw(rng: np.random.Generator, shape: Shape, studies: int, shown: np.ndarray | None = None) -> Studies:
    """`shown` is how many of each study's prompts can be voted on."""
    truth, study = np.resize(shape.rates, studies), np.repeat(np.arange(studies), shape.votes)
    rater = shape.people.raters(rng, studies, shape.votes, shape.raters)
    prompt = rng.integers(shape.prompts if shown is None else shown[study], size=len(study))
    chance = shape.people.chances(rng, truth, study, rater, prompt)
    return Studies(truth, study, rater, prompt, chance, rng.random(len(study)) < chance)


def _judge(truth: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.c_[(low <= truth) & (truth <= high), high - low]


def plain(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    drawn = draw(rng, shape, studies)
    rates = drawn.rates()
    return _judge(drawn.truth, rates.low, rates.high)


def as_if_independent(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    """What a tool that ignores raters and prompts would report."""
    drawn = draw(rng, shape, studies)
    rate = np.bincount(drawn.study, drawn.won) / shape.votes
    return _judge(drawn.truth, *wilson(rate, special.ndtri(0.025) ** 2 / shape.votes))


def with_ties(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    """Some raters tie far more than others, and close pairs tie most, which moves the rate among the other votes."""

    def tie_chance(chance: np.ndarray) -> np.ndarray:
        return 4 * chance * (1 - chance)

    # Every vote of this sample has a rater and a prompt of its own, so it stands for the whole population.
    each, truth = np.arange(400_000), []
    for rate in shape.rates:
        chance = shape.people.chances(rng, np.array([rate]), each * 0, each, each)
        truth.append(np.average(chance, weights=1 - 0.4 * tie_chance(chance)))
    drawn = draw(rng, shape, studies)
    readiness = rng.beta(2, 3, studies * shape.raters)[drawn.rater]  # Its mean is the 0.4 above.
    rates = drawn.rates(rng.random(len(drawn.won)) > readiness * tie_chance(drawn.chance))
    return _judge(np.resize(truth, studies), rates.low, rates.high)


def with_identical_pairs(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    same = rng.binomial(shape.prompts, IDENTICAL, studies)
    drawn = draw(rng, shape, studies, shown=shape.prompts - same)
    _, low, high = with_identical(drawn.rates(), same, np.full(studies, shape.prompts), 0.05)
    return _judge(0.5 + (1 - IDENTICAL) * (drawn.truth - 0.5), low, high)


def lopsided(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    return plain(rng, replace(shape, rates=(LOPSIDED,)), studies)


def ranking(rng: np.random.Generator, shape: Shape, studies: int, ties: float = 0) -> np.ndarray:
    """Four methods share the shape's votes (the paper's: 509 a pair), and each study gives four intervals."""
    scores = np.array([0.45, 0.15, -0.15, -0.45])
    first, second = np.array(list(combinations(range(4), 2))).T
    true_rates = (special.expit(scores[first] - scores[second]) - ties / 2) / (1 - ties)
    votes = shape.votes * (len(first) if shape.rates == PAPER_RATES else 1)
    judged = []
    for _ in range(studies // 4):
        rater = shape.people.raters(rng, 1, votes, shape.raters)
        prompt, pair = rng.integers(shape.prompts, size=votes), rng.integers(len(first), size=votes)
        won = rng.random(votes) < shape.people.chances(rng, true_rates, pair, rater, prompt)
        tied = rng.random(votes) < rng.uniform(0, 2 * ties, shape.raters)[rater]
        choice = np.where(tied, "tie", np.where(won, "left", "right")).tolist()
        table = {"rater": rater, "prompt": prompt, "left": first[pair], "right": second[pair], "choice": choice}
        standings = analysis.rank(table)[0].standings
        limits = np.array([each.ci or (-MAX_HALF_WIDTH, MAX_HALF_WIDTH) for each in standings])
        judged.append(_judge(scores[[int(each.method) for each in standings]], *limits.T))
    return np.concatenate(judged)


def ranking_with_ties(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    return ranking(rng, shape, studies, TIES)


CHECKS = (as_if_independent, plain, with_ties, with_identical_pairs, lopsided, ranking, ranking_with_ties)


def coverage(check: Any, shape: Shape, studies: int, rng: np.random.Generator) -> dict[str, float]:
    batches = np.array_split(np.arange(studies), -(-studies * shape.votes // VOTES_PER_BATCH))
    covered, width = np.concatenate([check(rng, shape, len(batch)) for batch in batches]).mean(axis=0)
    return {"coverage": round(float(covered), 3), "width": round(float(width), 3)}


def false_positives(name: str, studies: int, rng: np.random.Generator) -> dict[str, float]:
    """How often equal methods ever look different to someone who checks every 50 votes."""
    shape = replace(WATCHED[name], rates=(0.5,))
    drawn = draw(rng, shape, studies)
    arrival = np.tile(np.arange(shape.votes), (studies, 1))
    arrival = (arrival if name == "raters in turn" else rng.permuted(arrival, axis=1)).ravel()
    shares = {}
    for kind in ("ordinary", "live"):
        looks = [drawn.rates(arrival < seen, kind == "live").p_value for seen in range(50, shape.votes + 1, 50)]
        shares[kind] = round(float(np.mean((np.array(looks) < 0.05).any(axis=0))), 3)
    return shares


def misses(result: dict[str, Any]) -> list[str]:
    """The figures that are off target. With five raters, lopsided rates and rankings may err on the wide side."""
    may_be_wide = {"lopsided", "ranking", "ranking_with_ties"}
    off = [
        f"{check}, {shape}"
        for check, shapes in result["coverage"].items()
        for shape, found in shapes.items()
        if check != "as_if_independent"
        and not 0.93 <= found["coverage"] <= (1 if check in may_be_wide and SHAPES[shape].raters <= 5 else 0.97)
    ]
    off += [f"looks, {name}" for name, found in result["false_positives"].items() if found["live"] > 0.05]
    return off + ["adaptive"] * (result["adaptive"]["false_decisions"] > 0.05)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object on one line")
    parser.add_argument("--studies", type=int, default=4000, help="intervals behind each coverage figure")
    parser.add_argument("--seed", type=int, default=2026)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    result: dict[str, Any] = {
        "coverage": {
            check.__name__: {name: coverage(check, shape, options.studies, rng) for name, shape in SHAPES.items()}
            for check in CHECKS
        },
        "false_positives": {name: false_positives(name, options.studies // 8, rng) for name in WATCHED},
        "adaptive": measure_adaptive(options.studies // 20, rng),
    }
    result |= {"misses": misses(result), "ratio": result["adaptive"]["ratio"]}
    print(json.dumps(result, indent=None if options.json else 2))
    return 1 if result["misses"] else 0


if __name__ == "__main__":
    sys.exit(main())
