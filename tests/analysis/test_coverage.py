"""A small run of benchmarks.coverage. The bounds are its targets, widened by three standard errors."""

import numpy as np
import pytest

from benchmarks import coverage
from benchmarks.adaptive import PAPER_RATES, Crowd


@pytest.mark.parametrize("shape", coverage.SHAPES)
def test_intervals_cover_where_those_for_independent_votes_do_not(shape):
    def covered(check):
        return coverage.coverage(check, coverage.SHAPES[shape], 500, np.random.default_rng(0))["coverage"]

    assert covered(coverage.as_if_independent) < 0.9
    assert 0.92 <= covered(coverage.plain) <= 0.98
    assert 0.92 <= covered(coverage.with_identical_pairs) <= 0.98
    assert covered(coverage.lopsided) >= 0.93


@pytest.mark.parametrize("check", [coverage.with_ties, coverage.ranking_with_ties])
def test_intervals_cover_with_ties(check):
    found = coverage.coverage(check, coverage.SHAPES["few raters"], 500, np.random.default_rng(0))
    assert 0.92 <= found["coverage"] <= 0.98


def test_only_live_intervals_survive_repeated_looks():
    found = coverage.false_positives("raters in turn", 100, np.random.default_rng(0))
    assert found["live"] <= 0.05 < 0.12 < found["ordinary"]


def test_adaptive_dealing_spends_its_votes_on_the_close_comparison():
    summary = Crowd(np.random.default_rng(0), PAPER_RATES, 10_000).adaptive()
    votes = [each.wins + each.losses for each in summary.comparisons]
    assert votes[np.argmin(PAPER_RATES)] > 3 * votes[np.argmax(PAPER_RATES)]
