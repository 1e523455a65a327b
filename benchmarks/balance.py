"""Whether votes stay evenly spread when 200 simulated raters vote at once, at different speeds, and some walk away.

Raters take 2 to 10 s a vote, and a fifth of them leave at a random point. Time runs faster by a fixed factor, for
them and for the holds on abandoned trials alike. Only stored votes are counted, not trials that were merely dealt.
"""

import asyncio
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from random import Random
from typing import Any

from scipy.stats import binomtest

from benchmarks import stage
from benchmarks.crowd import REFRESH_S, Crowd, Rater
from benchmarks.installation import Installation

LEAVING_SHARE = 0.2
SIDE_ALPHA = 0.001


@dataclass(frozen=True)
class Plan:
    raters: int = 200
    votes_each: int = 100
    prompts: int = 1000
    methods: int = 3
    speed: float = 8
    seed: int = 0


QUICK = Plan(raters=30, votes_each=40, prompts=100, speed=80)


async def _visits(installation: Installation, plan: Plan) -> Crowd:
    crowd, random = Crowd(installation.port, stage.SLUG, refresh_s=REFRESH_S / plan.speed), Random(plan.seed)

    async def visit(number: int) -> None:
        pace = random.uniform(2, 10) / plan.speed
        leave_after = random.randrange(plan.votes_each) if number < LEAVING_SHARE * plan.raters else None
        await Rater(crowd, Random(number)).visit(lambda: pace * random.uniform(0.5, 1.5), leave_after)

    clock = asyncio.create_task(asyncio.to_thread(_hurry_holds, installation, crowd, plan.speed))
    try:
        await asyncio.gather(*map(visit, range(plan.raters)))
    finally:
        crowd.ending = True
        await clock
    return crowd


def _hurry_holds(installation: Installation, crowd: Crowd, speed: float) -> None:
    """It skips rows that the server has locked, since waiting for one while holding others could deadlock."""
    step_s = 20 / speed
    earlier = f"UPDATE study_rater SET holds_until = holds_until - {round(1000 * step_s * (speed - 1))}"
    while not crowd.ending:
        time.sleep(step_s)
        skipping = " FOR NO KEY UPDATE SKIP LOCKED" if "DATABASE_URL" in installation.env else ""
        stage.query(installation, f"{earlier} WHERE id IN (SELECT id FROM study_rater{skipping})")


def measure(installation: Installation, plan: Plan) -> dict[str, Any]:
    stage.open_study(installation, prompts=plan.prompts, methods=plan.methods, votes_each=plan.votes_each)
    installation.serve()
    crowd = asyncio.run(_visits(installation, plan))
    per_pair = """
        SELECT p.comparison_id, count(t.id) FROM study_item p
        LEFT JOIN study_trial t ON t.item_id = p.id AND t.state = 'answered' GROUP BY p.id
    """
    votes = defaultdict(list)
    for comparison, count in stage.query(installation, per_pair):
        votes[comparison].append(count)
    sides = Counter(
        layout for (layout,) in stage.query(installation, "SELECT layout FROM study_trial WHERE state = 'answered'")
    )
    equal_share = sides.total() / len(votes)
    return stage.audit(installation, crowd.acknowledged) | {
        "raters": plan.raters,
        "votes": sides.total(),
        "abandoned_trials": stage.query(installation, "SELECT count(*) FROM study_trial WHERE state = 'pending'")[0][0],
        "worst_share_error": round(max(abs(sum(counts) / equal_share - 1) for counts in votes.values()), 4),
        "sides_p": round(float(binomtest(sides["10"], sides.total()).pvalue), 6),
        "largest_lead": max(max(counts) - min(counts) for counts in votes.values()),
    }


def is_balanced(result: dict[str, Any]) -> bool:
    sound = not (result["lost"] or result["doubled"] or result["miscounted_pairs"])
    return (
        sound and result["worst_share_error"] <= 0.02 and result["sides_p"] > SIDE_ALPHA and result["largest_lead"] <= 2
    )


def main() -> int:
    parser = stage.command_line(__doc__)
    parser.add_argument("--prompts", type=int, default=Plan.prompts)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    plan, results = QUICK if options.quick else Plan(prompts=options.prompts, seed=options.seed), {}
    for database in stage.DATABASES:
        with stage.fresh_installation(database) as installation:
            results[database] = measure(installation, plan)
    return stage.conclude(results, options.json, all(map(is_balanced, results.values())))


if __name__ == "__main__":
    sys.exit(main())
