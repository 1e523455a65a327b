"""The part of benchmarks.coverage in which a researcher lets the results decide when a study of equal methods ends."""

import math
from collections import defaultdict

import numpy as np

from analysis.boundary import ORDINARY, Boundary
from analysis.looks import EARLY_SHARE, EARLY_VOTES
from analysis.simulation import Population
from benchmarks.shapes import Camps, Shape, draw

ALPHA, NEAR_MISS, PROMISING = 0.05, 0.2, 0.32
PLANNED, MOST_VOTES = 1000, 3000
LOOKS = np.array([*range(10, 100, 20), *range(100, PLANNED, 50), *range(PLANNED, MOST_VOTES + 1, 200)])
STUDIES_PER_BATCH = 200
# The first is what closing a study with ordinary intervals would give, whatever happened. It is there to fail.
UNGUARDED = "ordinary intervals"

WATCHED = {
    name: Shape(MOST_VOTES, raters, prompts, people, (0.5,))
    for name, (raters, prompts, people) in {
        "independent votes": (MOST_VOTES, 100_000, Population(0, 0, 0, 0, 0)),
        "paper": (68, 1011, Population()),
        "raters in turn": (100, 1011, Population()),
        "small pool": (30, 100, Population()),
        "few raters": (5, 1011, Population(activity_sd=0.5)),
        "10 prompts": (300, 10, Camps(activity_sd=0)),
    }.items()
}


def _p_values(name: str, studies: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each kind of interval, a row of p-values for each look and a column for each study."""
    drawn = draw(rng, WATCHED[name], studies)
    arrival = np.tile(np.arange(MOST_VOTES), (studies, 1))
    arrival = (arrival if name == "raters in turn" else rng.permuted(arrival, axis=1)).ravel()
    found = defaultdict(list)
    for seen in LOOKS.tolist():
        evidence = drawn.evidence(arrival < seen)
        kinds = {
            "ordinary": ORDINARY,
            "unplanned": Boundary.after(seen, ALPHA, True, None),
            "planned": Boundary.after(seen, ALPHA, True, PLANNED),
        }
        for kind, boundary in kinds.items():
            found[kind].append(evidence.rates(boundary).p_value)
    return {kind: np.array(rows) for kind, rows in found.items()}


def _fooled(p: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each way of running a study, which studies end by reporting a difference."""
    ordinary, unplanned, planned = (p[kind] < ALPHA for kind in ("ordinary", "unplanned", "planned"))
    at = {votes: row for row, votes in enumerate(LOOKS.tolist())}
    end, later = at[PLANNED], LOOKS > PLANNED
    # A look that is ignored may still choose between the smallest study that ignores it and the largest.
    early, smallest = at[EARLY_VOTES], at[round(EARLY_VOTES / EARLY_SHARE)]
    chosen = np.where(p["ordinary"][early] < PROMISING, ordinary[smallest], ordinary[-1])
    return {
        UNGUARDED: ordinary.any(axis=0),
        "first significance": unplanned.any(axis=0),
        "first significance, planned": planned.any(axis=0),
        "extended after a near miss": planned[: end + 1].any(axis=0)
        | (p["planned"][end] < NEAR_MISS) & planned[later].any(axis=0),
        # Closed without a look, so with ordinary intervals; after that its size counts as the planned one.
        "reopened": ordinary[end] | planned[later].any(axis=0),
        "very early look": unplanned[: early + 1].any(axis=0) | chosen,
    }


def false_positives(name: str, studies: int, rng: np.random.Generator) -> dict[str, float]:
    sizes = map(len, np.array_split(np.arange(studies), -(-studies // STUDIES_PER_BATCH)))
    batches = [_fooled(_p_values(name, size, rng)) for size in sizes]
    return {way: round(float(np.concatenate([batch[way] for batch in batches]).mean()), 4) for way in batches[0]}


def allowed(studies: int) -> float:
    """Five percent, and the simulation's error: three standard errors, since thirty figures are held to it."""
    return ALPHA + 3 * math.sqrt(ALPHA * (1 - ALPHA) / studies)


def stopping_misses(found: dict[str, dict[str, float]], studies: int) -> list[str]:
    return [
        f"{way}, {name}"
        for name, shares in found.items()
        for way, share in shares.items()
        if way != UNGUARDED and share > allowed(studies)
    ]
