"""The part of benchmarks.effort that counts the images viewed to compare four methods: by rankings, or by all pairs.

A rater sees the same worth in an image, with the same noise, whether it stands beside one other image or three, and
views as many images in a visit. Precision is that of the six win rates: their true lead over their interval's width.
Two harder readings are reported beside it: the precision of the Bradley-Terry scores, and raters who rank less
carefully than they choose. The time that putting four images in order takes is not modelled.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from analysis.simulation import Population
from benchmarks import kinds
from benchmarks.shapes import Shape

VIEWS, VIEWS_PER_RATER, PROMPTS = 1200, 60, 1000
PAIR_VIEWS = (1200, 2400, 3600, 4800)
CARELESS = 1.25  # The noise of such a ranking, as a multiple of a pair's.
PEOPLE = Population(activity_sd=0)
LEAST_COVERAGE = 0.93


def _measure(
    views: int, shown: int, noise: float, studies: int, rng: np.random.Generator
) -> dict[str, dict[str, float]]:
    simulate = partial(kinds.several, shown=shown, noise=noise)
    truth, judged = kinds.population(simulate, PEOPLE, rng), defaultdict(list)
    shape = Shape(views // shown, views // VIEWS_PER_RATER, PROMPTS, PEOPLE)
    for batch in np.array_split(np.arange(studies), -(-studies * views // kinds.ROWS_PER_BATCH)):
        for measure, _, key, (low, high) in kinds.estimates(
            kinds.summarised(simulate(rng, shape, len(batch)), len(batch))
        ):
            true = truth[measure, key]
            judged[measure].append((low <= true <= high, abs(true - 0.5 * (measure == "win rate")), high - low))
    found = {}
    for measure in ("win rate", "score"):
        covered, lead, width = np.mean(judged[measure], axis=0).tolist()
        found[measure] = {"coverage": round(covered, 3), "width": round(width, 4), "precision": round(lead / width, 4)}
    return found


def compare(studies: int, rng: np.random.Generator) -> dict[str, Any]:
    pairs = {views: _measure(views, 2, 1, studies, rng) for views in PAIR_VIEWS}
    ranked, careless = (_measure(VIEWS, 4, noise, studies, rng) for noise in (1, CARELESS))

    def ratio(found: dict[str, dict[str, float]], measure: str) -> float:
        """Past the sizes that were tried, it is the nearest of them."""
        reached = [each[measure]["precision"] ** 2 for each in pairs.values()]
        return round(float(np.interp(found[measure]["precision"] ** 2, reached, PAIR_VIEWS)) / VIEWS, 2)

    return {
        "views": VIEWS,
        "by_rankings": ranked,
        "by_pairs": pairs,
        "ratio": ratio(ranked, "win rate"),
        "ratio_for_scores": ratio(ranked, "score"),
        "ratio_if_careless": ratio(careless, "win rate"),
    }


def is_right(found: dict[str, Any]) -> bool:
    sides = [found["by_rankings"], *found["by_pairs"].values()]
    return all(side["win rate"]["coverage"] >= LEAST_COVERAGE for side in sides)
