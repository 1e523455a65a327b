from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

from analysis import Design, InputError, Population, plan
from analysis.simulation import deal_prompts

INDEPENDENT = Population(rater_sd=0, prompt_sd=0, left_bias=0, clickers=0, activity_sd=0)


@pytest.mark.parametrize("comparisons", [1, 3])
def test_independent_votes_need_what_the_textbook_says(comparisons):
    found = plan(Design(0.65, comparisons, votes_per_rater=comparisons, population=INDEPENDENT))
    z = stats.norm.isf(0.025 / comparisons)
    textbook = (z * 0.5 + stats.norm.ppf(0.8) * (0.65 * 0.35) ** 0.5) ** 2 / 0.15**2
    assert found.votes_per_comparison == pytest.approx(textbook, rel=0.15)
    assert found.feasible and found.power >= 0.8 and found.votes == found.raters * comparisons


def test_ties_and_live_intervals_cost_votes():
    usual = {"win_rate": 0.75, "votes_per_rater": 4}
    least = plan(Design(**usual)).votes
    assert plan(Design(**usual, tie_share=0.5)).votes > 1.4 * least
    assert plan(Design(**usual, live=True)).votes > 1.4 * least


def test_looks_cost_some_power_at_a_planned_size():
    found = plan(Design(0.75, votes_per_rater=4))
    assert 0.55 < found.power_after_looks < found.power - 0.05


def test_three_prompts_cannot_show_even_a_large_difference():
    assert not plan(Design(0.94, prompts=3, votes_per_rater=3)).feasible


def test_a_small_pool_cannot_show_a_small_difference_however_many_vote():
    found = plan(Design(0.53, prompts=20, votes_per_rater=20))
    assert not found.feasible and found.power < 0.3


@pytest.mark.parametrize(
    "mistake",
    [
        {"win_rate": 60},
        {"win_rate": 0.5},
        {"win_rate": float("nan")},
        {"power": 80},
        {"comparisons": 0},
        {"prompts": 10},
    ],
)
def test_an_impossible_design_is_refused(mistake):
    with pytest.raises(InputError):
        Design(**mistake)


@pytest.mark.parametrize("rate", [0.3, 0.6, 0.9])
def test_the_simulated_population_has_the_rate_that_was_asked_for(rate):
    each = np.arange(200_000)
    chances = Population().chances(np.random.default_rng(0), np.array([rate]), each * 0, each, each)
    assert chances.mean() == pytest.approx(rate, abs=0.003)


def test_simulated_prompts_are_dealt_least_seen_first():
    for dealt in deal_prompts(np.random.default_rng(0), 3, 25, 10).reshape(3, 25):
        assert sorted(np.bincount(dealt)) == [2] * 5 + [3] * 5


def test_a_ranking_serves_every_comparison_and_a_pick_only_those_of_its_winner():
    usual = {"win_rate": 0.7, "methods": 4, "votes_per_rater": 1, "population": INDEPENDENT}
    pairs, ranked, picked = (
        plan(Design(**usual, kind=kind, methods_per_trial=shown))
        for kind, shown in (("graded", 2), ("rank", 4), ("choice", 4))
    )
    assert [pairs.votes / 6, picked.votes / 2] == pytest.approx([ranked.votes] * 2, rel=0.12)
    assert pairs.votes_per_comparison == pytest.approx(ranked.votes_per_comparison, rel=0.12)


def test_ratings_need_what_the_t_test_says():
    people = replace(INDEPENDENT, difficulty_sd=0, leniency_sd=0)
    found = plan(Design(kind="scale", difference=0.3, votes_per_rater=1, population=people))
    method, rng = np.arange(100_000) % 2, np.random.default_rng(0)
    given = people.ratings(rng, people.strength_for(np.array([3.15, 2.85]), 5), method, method, method, 5).reshape(
        -1, 2
    )
    gaps = given[:, 0] - given[:, 1]
    assert gaps.mean() == pytest.approx(0.3, abs=0.02)
    assert found.votes / 2 == pytest.approx(TTestPower().solve_power(0.3 / gaps.std(), power=0.8, alpha=0.05), rel=0.15)


@pytest.mark.parametrize(
    "mistake",
    [
        {"kind": "stars"},
        {"kind": "graded", "methods_per_trial": 3},
        {"kind": "rank", "methods": 3},
        {"kind": "rank", "comparisons": 2},
        {"kind": "scale", "difference": 4},
        {"kind": "scale", "tie_share": 0.1},
        {"criteria": 0},
    ],
)
def test_a_kind_of_study_that_cannot_be_is_refused(mistake):
    with pytest.raises(InputError):
        Design(**mistake)
