"""What simulated raters must do for results of some precision.

(a) The votes that give an interval of some width to a researcher who looks at the results on the way. Ours plans the
study's size beforehand. The baseline is the normal mixture boundary alone, which needs no plan. Both sides must hold
the true rate at every look in 95% of studies.

(b) The images viewed to compare four methods by rankings, against all pairs. benchmarks.views describes it.
"""

import argparse
import json
import sys
from typing import Any

import numpy as np

from analysis.boundary import Boundary
from analysis.simulation import Population
from benchmarks import views
from benchmarks.shapes import Shape, draw
from benchmarks.stopping import ALPHA, allowed

SIZES = (500, 1000, 2000)
VOTES_PER_RATER, PROMPTS = 20, 10_000
LOOKS_PER_PLAN, FURTHEST = 10, 3
MOST_STRETCH = 1.2


def compare(planned: int, studies: int, rng: np.random.Generator) -> dict[str, Any]:
    most = FURTHEST * planned
    drawn = draw(rng, Shape(most, most // VOTES_PER_RATER, PROMPTS, Population(activity_sd=0)), studies)
    arrival = np.tile(np.arange(most), studies)
    looks = np.linspace(0, most, FURTHEST * LOOKS_PER_PLAN + 1, dtype=int)[1:]
    widths: dict[str, list[float]] = {"ours": [], "mixture": [], "ordinary": []}
    held = dict.fromkeys(widths, np.ones(studies, dtype=bool))
    for seen in looks.tolist():
        evidence = drawn.evidence(arrival < seen)
        for side, live, plan in (("ours", True, planned), ("mixture", True, None), ("ordinary", False, None)):
            rates = evidence.rates(Boundary.after(seen, ALPHA, live, plan))
            widths[side].append(float(np.mean(rates.high - rates.low)))
            held[side] = held[side] & (rates.low <= drawn.truth) & (drawn.truth <= rates.high)
    width = widths["ours"][LOOKS_PER_PLAN - 1]
    needed = float(np.interp(-width, -np.array(widths["mixture"]), looks))
    return {
        "width": round(width, 4),
        "times_ordinary_width": round(width / widths["ordinary"][LOOKS_PER_PLAN - 1], 3),
        "mixture_votes": round(needed),
        "held_at_every_look": {side: round(float(share.mean()), 3) for side, share in held.items()},
        "ratio": round(needed / planned, 2),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object on one line")
    parser.add_argument("--studies", type=int, default=1000, help="simulated studies of each size")
    parser.add_argument("--seed", type=int, default=2026)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    sizes = {size: compare(size, options.studies, rng) for size in SIZES}
    right = all(
        found["times_ordinary_width"] <= MOST_STRETCH
        and min(found["held_at_every_look"][side] for side in ("ours", "mixture")) >= 1 - allowed(options.studies)
        for found in sizes.values()
    )
    rankings = views.compare(max(options.studies // 2, 1), rng)
    right = right and views.is_right(rankings)
    result: dict[str, Any] = {"planned_votes": sizes, "rankings": rankings, "right": right}
    result |= {"ratio": min(found["ratio"] for found in sizes.values()), "ranking_ratio": rankings["ratio"]}
    print(json.dumps(result, indent=None if options.json else 2))
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
