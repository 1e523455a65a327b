"""Simulates studies to check that intervals cover, that looking is safe, and what adaptive dealing saves."""

import argparse
import json
import sys
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

import analysis
from analysis import intervals
from analysis.boundary import ORDINARY
from analysis.intervals import wilson, with_identical
from analysis.ranking import MAX_HALF_WIDTH
from benchmarks import kinds
from benchmarks.adaptive import PAPER_RATES, measure_adaptive
from benchmarks.shapes import SCARCE, SHAPES, Camps, Shape, Studies, draw
from benchmarks.stopping import WATCHED, false_positives, stopping_misses

TIES, IDENTICAL, LOPSIDED = 0.3, 0.3, 0.9
LEAST, MOST = 0.93, 0.97
KINDS = ("choice", *kinds.KINDS)
VOTES_PER_BATCH = 500_000


def _judge(truth: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.c_[(low <= truth) & (truth <= high), high - low]


def plain(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    drawn = draw(rng, shape, studies)
    rates = drawn.evidence().rates()
    return _judge(drawn.truth, rates.low, rates.high)


def as_if_independent(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    """What a tool that ignores raters and prompts would report."""
    drawn = draw(rng, shape, studies)
    rate = np.bincount(drawn.study, drawn.won) / shape.votes
    return _judge(drawn.truth, *wilson(rate, special.ndtri(0.025) ** 2 / shape.votes))


def _tied(rng: np.random.Generator, shape: Shape, studies: int) -> tuple[Studies, np.ndarray, np.ndarray, np.ndarray]:
    """Studies, which of their votes are not ties, the true rate among those, and their true share.

    Some raters tie far more than others, and close pairs tie most, which moves the rate among the other votes.
    """

    def tie_chance(chance: np.ndarray) -> np.ndarray:
        return 4 * chance * (1 - chance)

    # Every vote of this sample has a rater and a prompt of its own, so it stands for the whole population.
    each, truth, share = np.arange(400_000), [], []
    for rate in shape.rates:
        chance = shape.people.chances(rng, np.array([rate]), each * 0, each, each)
        untied = 1 - 0.4 * tie_chance(chance)
        truth.append(np.average(chance, weights=untied))
        share.append(untied.mean())
    drawn = draw(rng, shape, studies)
    readiness = rng.beta(2, 3, studies * shape.raters)[drawn.rater]  # Its mean is the 0.4 above.
    decisive = rng.random(len(drawn.won)) > readiness * tie_chance(drawn.chance)
    return drawn, decisive, np.resize(truth, studies), np.resize(share, studies)


def with_ties(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    drawn, decisive, truth, _ = _tied(rng, shape, studies)
    rates = drawn.evidence(decisive).rates()
    return _judge(truth, rates.low, rates.high)


def with_ties_as_even(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    drawn, decisive, truth, share = _tied(rng, shape, studies)
    overall = intervals.with_ties(drawn.evidence(decisive).rates(), drawn.study, decisive, drawn.clusters, ORDINARY)
    return _judge(0.5 + share * (truth - 0.5), overall.low, overall.high)


def with_identical_pairs(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    same = rng.binomial(shape.prompts, IDENTICAL, studies)
    drawn = draw(rng, shape, studies, shown=np.maximum(shape.prompts - same, 1))
    overall = with_identical(drawn.evidence().rates(), same, np.full(studies, shape.prompts), 0.05)
    return _judge(0.5 + (1 - IDENTICAL) * (drawn.truth - 0.5), overall.low, overall.high)


def lopsided(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    return plain(rng, replace(shape, rates=(LOPSIDED,)), studies)


def ranking(rng: np.random.Generator, shape: Shape, studies: int, ties: float = 0) -> np.ndarray:
    """Four methods share the shape's votes (the paper's: 509 a pair), and each study gives four intervals."""
    scores, people = np.array([0.45, 0.15, -0.15, -0.45]), shape.people
    if isinstance(people, Camps):
        # The best method meets the worst at the shape's rate, and a prompt or rater upsets several pairs at once.
        scores = np.linspace(0.5, -0.5, 4) * special.logit(ties / 2 + (1 - ties) * shape.rates[0])
        people = replace(people, alike=True)
    first, second = np.array(list(combinations(range(4), 2))).T
    true_rates = (special.expit(scores[first] - scores[second]) - ties / 2) / (1 - ties)
    votes = shape.votes * (len(first) if shape.rates == PAPER_RATES else 1)
    judged = []
    for _ in range(studies // 4):
        rater = shape.people.raters(rng, 1, votes, shape.raters)
        prompt, pair = rng.integers(shape.prompts, size=votes), rng.integers(len(first), size=votes)
        won = rng.random(votes) < people.chances(rng, true_rates, pair, rater, prompt)
        tied = rng.random(votes) < rng.uniform(0, 2 * ties, shape.raters)[rater]
        choice = np.where(tied, "tie", np.where(won, "left", "right")).tolist()
        table = {"rater": rater, "prompt": prompt, "left": first[pair], "right": second[pair], "choice": choice}
        standings = analysis.rank(table)[0].standings
        limits = np.array([each.ci or (-MAX_HALF_WIDTH, MAX_HALF_WIDTH) for each in standings])
        judged.append(_judge(scores[[int(each.method) for each in standings]], *limits.T))
    return np.concatenate(judged)


def ranking_with_ties(rng: np.random.Generator, shape: Shape, studies: int) -> np.ndarray:
    return ranking(rng, shape, studies, TIES)


CHECKS = (
    as_if_independent,
    plain,
    with_ties,
    with_ties_as_even,
    with_identical_pairs,
    lopsided,
    ranking,
    ranking_with_ties,
)


def coverage(check: Any, shape: Shape, studies: int, rng: np.random.Generator) -> dict[str, float]:
    batches = np.array_split(np.arange(studies), -(-studies * shape.votes // VOTES_PER_BATCH))
    covered, width = np.concatenate([check(rng, shape, len(batch)) for batch in batches]).mean(axis=0)
    return {"coverage": round(float(covered), 3), "width": round(float(width), 3)}


def misses(result: dict[str, Any]) -> list[str]:
    """The figures that are off target. With five raters or a scarce shape, intervals may err on the wide side."""
    off = [
        f"{check}, {shape}"
        for check, shapes in result.get("coverage", {}).items()
        for shape, found in shapes.items()
        if check != "as_if_independent"
        and not LEAST <= found["coverage"] <= (MOST if shape in SHAPES and SHAPES[shape].raters > 5 else 1)
    ]
    off += [
        f"{kind}, {measure}, {shape}"
        for kind, measures in result["kinds"].items()
        for measure, shapes in measures.items()
        for shape, found in shapes.items()
        if found["coverage"] < LEAST
    ]
    if "adaptive" not in result:
        return off
    if result["adaptive"]["false_decisions"] > 0.05:
        off.append("adaptive")
    return off + stopping_misses(result["false_positives"], result["studies"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object on one line")
    parser.add_argument("--studies", type=int, default=4000, help="intervals behind each coverage figure")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="only these kinds of study")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    shapes = SHAPES | SCARCE
    result: dict[str, Any] = {"studies": options.studies}
    if "choice" in options.kinds:
        result["coverage"] = {
            check.__name__: {name: coverage(check, shape, options.studies, rng) for name, shape in shapes.items()}
            for check in CHECKS
        }
        result["false_positives"] = {name: false_positives(name, options.studies, rng) for name in WATCHED}
        result["adaptive"] = measure_adaptive(options.studies // 20, rng)
        result["ratio"] = result["adaptive"]["ratio"]
    chosen = [kind for kind in kinds.KINDS if kind in options.kinds]
    result["kinds"] = {kind: kinds.coverage(kind, shapes, options.studies, options.seed) for kind in chosen}
    result["least_coverage"] = {
        kind: min(found["coverage"] for shapes in measures.values() for found in shapes.values())
        for kind, measures in result["kinds"].items()
    }
    result["misses"] = misses(result)
    print(json.dumps(result, indent=None if options.json else 2))
    return 1 if result["misses"] else 0


if __name__ == "__main__":
    sys.exit(main())
