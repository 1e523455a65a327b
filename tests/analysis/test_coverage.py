"""Small runs of benchmarks.coverage and benchmarks.effort, held to their targets with room for so few studies."""

import numpy as np
import pytest

from benchmarks import coverage, effort, stopping
from benchmarks.adaptive import PAPER_RATES, Crowd
from benchmarks.shapes import SCARCE, SHAPES


def covered(check, shape):
    return coverage.coverage(check, shape, 500, np.random.default_rng(0))["coverage"]


@pytest.mark.parametrize("name", SHAPES)
def test_intervals_cover_where_those_for_independent_votes_do_not(name):
    assert covered(coverage.as_if_independent, SHAPES[name]) < 0.9
    assert 0.92 <= covered(coverage.plain, SHAPES[name]) <= 0.98
    assert 0.92 <= covered(coverage.with_identical_pairs, SHAPES[name]) <= 0.98
    assert covered(coverage.lopsided, SHAPES[name]) >= 0.93


@pytest.mark.parametrize("name", SCARCE)
def test_intervals_cover_with_few_prompts_or_raters(name):
    assert covered(coverage.plain, SCARCE[name]) >= 0.92


@pytest.mark.parametrize("name", ["10 prompts, 90%", "10 raters, 90%"])
def test_rankings_cover_with_few_prompts_or_raters(name):
    assert covered(coverage.ranking, SCARCE[name]) >= 0.9


@pytest.mark.parametrize("check", [coverage.with_ties, coverage.with_ties_as_even, coverage.ranking_with_ties])
def test_intervals_cover_with_ties(check):
    assert 0.92 <= covered(check, SHAPES["few raters"]) <= 0.98


def test_only_live_intervals_survive_stopping_extending_and_reopening():
    found = stopping.false_positives("raters in turn", 150, np.random.default_rng(0))
    assert stopping.stopping_misses({"": found}, 150) == [] and found[stopping.UNGUARDED] > stopping.allowed(150)


def test_a_planned_size_saves_votes():
    found = effort.compare(500, 60, np.random.default_rng(0))
    assert found["ratio"] > 1.6 and found["times_ordinary_width"] <= 1.2


def test_adaptive_dealing_spends_its_votes_on_the_close_comparison():
    summary = Crowd(np.random.default_rng(0), PAPER_RATES, 10_000).adaptive()
    votes = [each.wins + each.losses for each in summary.comparisons]
    assert votes[np.argmin(PAPER_RATES)] > 3 * votes[np.argmax(PAPER_RATES)]
