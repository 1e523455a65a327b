"""Intervals under looks with a planned size."""

import math

import numpy as np
import pytest
from scipy import stats

from analysis import summarise
from analysis.boundary import Boundary, live_alpha
from analysis.looks import very_early
from tests.support.votes import tournament, with_counts


def width(limits):
    return limits[1] - limits[0]


@pytest.mark.parametrize("n", [20, 300, 1000, 1001, 9000])
def test_the_boundary_is_the_lower_of_obrien_and_flemings_and_the_mixture(n):
    mixture = stats.norm.isf(live_alpha(0.01, np.array(n)) / 2)
    expected = min(stats.norm.isf(0.01) * math.sqrt(1000 / n), mixture) if n <= 1000 else mixture
    assert Boundary.after(n, 0.05, True, 1000).critical(np.array(n)) == pytest.approx(expected)


@pytest.mark.parametrize("raters", [3, 12, 200])
def test_at_the_planned_size_every_interval_is_at_most_a_fifth_wider(raters):
    votes = tournament(900, "abc", raters=raters, prompts=300)
    ordinary, looked, unplanned = (
        [width(limits) for each in summary.comparisons for limits in (each.ci, each.overall_ci, each.categories[0].ci)]
        + [width(each.ci or (0, 99)) for each in summary.rankings[0].standings]
        for summary in (summarise(votes), summarise(votes, live=True, planned_votes=900), summarise(votes, live=True))
    )
    assert all(1 < ratio <= 1.2 for ratio in np.divide(looked, ordinary))
    assert all(np.less(looked, unplanned))


def test_a_plan_changes_nothing_without_a_look():
    votes = tournament()
    assert summarise(votes, planned_votes=5000) == summarise(votes)


def test_a_comparison_that_began_late_does_not_borrow_the_studys_progress():
    votes = with_counts([("a", "b", 450, 450), ("a", "late", 30, 10)])
    near_the_end, far_past_it = (summarise(votes, live=True, planned_votes=size).comparisons for size in (1000, 10))
    assert near_the_end[1].ci == far_past_it[1].ci and width(near_the_end[0].ci) < width(far_past_it[0].ci)


def test_only_a_look_at_a_few_votes_of_many_is_very_early():
    assert very_early(0, 0) and very_early(10, 200) and very_early(50, 1000)
    assert not very_early(10, 199) and not very_early(51, 10**6)
