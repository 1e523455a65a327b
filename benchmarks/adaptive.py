"""The part of benchmarks.coverage that deals simulated votes adaptively, by the product's own stopping rule."""

from typing import Any

import numpy as np
import polars as pl

import analysis
from analysis.simulation import Population

# The ten comparisons of Table 3 in Karthik et al. 2023 (arXiv:2305.13308), as win rates.
PAPER_RATES = (0.694, 0.668, 0.613, 0.755, 0.751, 0.693, 0.606, 0.550, 0.648, 0.594)
PROMPTS, VOTES_PER_RATER, RATERS_PER_LOOK = 1011, 50, 5
BUDGET, NULL_BUDGET = 20_000, 5000


class Crowd:
    """Raters who arrive in turn, with the answer that each of their votes would give in every comparison."""

    def __init__(self, rng: np.random.Generator, rates: tuple[float, ...], budget: int) -> None:
        self.pairs = [("ours", str(number)) for number in range(len(rates))]
        comparison, vote = np.indices((len(rates), budget))
        self.prompt = rng.integers(PROMPTS, size=vote.shape)
        columns = comparison.ravel(), vote.ravel() // VOTES_PER_RATER, self.prompt.ravel()
        self.won = rng.random(vote.shape) < Population().chances(rng, np.array(rates), *columns).reshape(vote.shape)

    def summary(self, dealt: np.ndarray, live: bool) -> analysis.Summary:
        """The results when each vote so far went to the comparison that `dealt` names."""
        vote = np.arange(len(dealt))
        table = pl.DataFrame({"rater": vote // VOTES_PER_RATER, "prompt": self.prompt[dealt, vote], "right": dealt})
        choice = pl.Series(["right", "left"]).gather(self.won[dealt, vote].astype(int))
        return analysis.summarise(
            table.with_columns(left=pl.lit("ours"), choice=choice), comparisons=self.pairs, live=live
        )

    def adaptive(self) -> analysis.Summary:
        """Deal evenly among the undecided comparisons until none is left or the budget is spent."""
        dealt, undecided = np.empty(0, int), list(range(len(self.pairs)))
        while True:
            dealt = np.r_[dealt, np.resize(undecided, RATERS_PER_LOOK * VOTES_PER_RATER)]
            summary = self.summary(dealt, live=True)
            stopped = analysis.decided(summary)
            undecided = [number for number in undecided if self.pairs[number] not in stopped]
            if not undecided or len(dealt) >= self.won.shape[1]:
                return summary

    def settled_by(self, votes: int) -> bool:
        """Whether a study of this fixed size, dealt evenly and looked at once, decides every comparison."""
        summary = self.summary(np.arange(votes) % len(self.pairs), live=False)
        return all(each.p_holm is not None and each.p_holm < summary.alpha for each in summary.comparisons)


def measure_adaptive(studies: int, rng: np.random.Generator) -> dict[str, Any]:
    """The votes that decide all ten comparisons in half, and in four fifths, of studies.

    The fixed design has the advantage of a size chosen with the true rates known.
    """
    sizes = np.arange(2000, BUDGET + 1, 2000)
    settled, spent, errors, covered = [], [], [], []
    for _ in range(studies):
        crowd = Crowd(rng, PAPER_RATES, BUDGET)
        summary = crowd.adaptive()
        settled.append([crowd.settled_by(size) for size in sizes])
        spent.append(summary.votes)
        for each, truth in zip(summary.comparisons, PAPER_RATES, strict=True):
            errors.append(each.wins / (each.wins + each.losses) - truth)
            covered.append(each.ci[0] <= truth <= each.ci[1])
    fixed = np.interp([0.5, 0.8], np.maximum.accumulate(np.mean(settled, axis=0)), sizes)
    adaptive = np.quantile(spent, [0.5, 0.8])
    equal = (Crowd(rng, (0.5,) * len(PAPER_RATES), NULL_BUDGET).adaptive() for _ in range(studies))
    return {
        "fixed_votes": fixed.round(-2).tolist(),
        "adaptive_votes": adaptive.round(-2).tolist(),
        "saved": (1 - adaptive / fixed).round(2).tolist(),
        "rate_inflation": round(float(np.mean(errors)), 3),
        "coverage_at_stop": round(float(np.mean(covered)), 3),
        "false_decisions": round(float(np.mean([bool(analysis.decided(summary)) for summary in equal])), 3),
        "ratio": round(float(fixed[0] / adaptive[0]), 2),
    }
