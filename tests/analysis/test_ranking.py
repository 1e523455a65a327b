"""Bradley-Terry scores against evalica, and their intervals against the formulas written out plainly."""

import math

import evalica
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from analysis import rank, ranking, read_votes
from tests.support.votes import PUBLISHED, rows, tournament, with_counts


def scores_of(group):
    return {standing.method: standing.score for standing in group.standings}


def evalica_scores(votes):
    winners = [
        {"left": evalica.Winner.X, "right": evalica.Winner.Y}.get(c, evalica.Winner.Draw) for c in votes["choice"]
    ]
    found = evalica.bradley_terry(
        votes["left"].to_list(), votes["right"].to_list(), winners, tolerance=1e-10, limit=9999
    )
    return (np.log(found.scores) - np.log(found.scores).mean()).to_dict()


def half_widths_by_the_book(votes, scores):
    names = np.array(list(scores))
    x = (votes["left"].to_numpy()[:, None] == names) * 1.0 - (votes["right"].to_numpy()[:, None] == names)
    y = votes["choice"].replace_strict({"left": 1.0, "right": 0.0}, default=0.5).to_numpy()
    q = special.expit(x @ list(scores.values()))
    covariance = np.linalg.pinv(x.T @ (x * (q * (1 - q))[:, None]), rcond=1e-10)
    b = x @ covariance

    def one_way(*keys):
        clusters = votes.with_row_index().group_by(keys).agg("index")["index"].to_list()
        s = np.array([(y - q)[members] @ b[members] for members in clusters])
        w = np.array([(q * (1 - q))[members] @ b[members] ** 2 for members in clusters]) / covariance.diagonal()
        a = w**2 / (1 - w)
        return sum(s**2 / (1 - w)), 1 / (sum(w**2) + sum(a) ** 2 - sum(a**2))

    (by_rater, rater_df), (by_prompt, prompt_df) = one_way("rater"), one_way("prompt")
    variance = by_rater + by_prompt - one_way("rater", "prompt")[0]
    decisive = ((y != 0.5) @ abs(x) + 1) / (abs(x).sum(axis=0) + 1)
    floor = stats.norm.isf(0.025) * np.sqrt(covariance.diagonal() * decisive)
    # The floor for few prompts or raters has tests of its own, and does not act on these votes.
    return np.maximum(stats.t.isf(0.025, np.minimum(rater_df, prompt_df)) * np.sqrt(variance), floor)


@given(st.integers(0, 10**6), st.integers(2, 7), st.sampled_from([0, 0.4]))
def test_scores_match_evalica(seed, methods, ties):
    votes = tournament(300, "abcdefg"[:methods], ties=ties, seed=seed)
    assert scores_of(rank(votes)[0]) == pytest.approx(evalica_scores(votes), abs=1e-6)


def test_scores_match_evalica_on_real_crowd_votes(real_data):
    votes = read_votes(real_data / "llmfao" / "crowd-comparisons.csv").votes
    (group,) = rank(votes)
    assert (votes.height, len(group.standings), group.standings[0].method) == (8931, 59, "GPT 4")
    assert scores_of(group) == pytest.approx(evalica_scores(votes), abs=1e-6)


@pytest.mark.parametrize(("size", "raters", "prompts"), [(400, 8, 15), (9000, 30, 40), (9000, 3000, 2500)])
def test_intervals_follow_the_formula_whichever_clusters_go_uncorrected(size, raters, prompts, monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK", 64)
    votes = tournament(size, raters=raters, prompts=prompts)
    (group,) = rank(votes)
    half_widths = [(standing.ci[1] - standing.ci[0]) / 2 for standing in group.standings]
    assert half_widths == pytest.approx(half_widths_by_the_book(votes, scores_of(group)), rel=1e-3)
    for live, ordinary in zip(rank(votes, live=True)[0].standings, group.standings, strict=True):
        assert live.ci[0] < ordinary.ci[0] < ordinary.ci[1] < live.ci[1]


def test_ten_to_one_is_four_hundred_elo_points():
    best, worst = rank(with_counts([("a", "b", 100, 10)]))[0].standings
    assert (best.score, best.elo, worst.elo) == pytest.approx((math.log(10) / 2, 1200, 800))
    assert best.elo_ci == pytest.approx([1000 + 400 * limit / math.log(10) for limit in best.ci])


def test_each_connected_group_is_ranked_as_if_it_were_alone():
    votes = with_counts(PUBLISHED)
    groups = rank(votes)
    assert [len(group.standings) for group in groups] == [5, 3]
    (alone,) = rank(votes.filter(pl.col("left").str.ends_with("2.1")))
    assert np.array([s.ci for s in groups[1].standings]) == pytest.approx(np.array([s.ci for s in alone.standings]))


def test_hundreds_of_groups():
    groups = rank(with_counts([(f"a{number}", f"b{number}", 6, 2) for number in range(300)]))
    assert [group.standings[0].score for group in groups] == pytest.approx([math.log(3) / 2] * 300)


def test_a_long_chain_of_lopsided_results_converges():
    (group,) = rank(with_counts([(f"m{number:02}", f"m{number + 1:02}", 200, 1) for number in range(30)]))
    assert np.diff(list(scores_of(group).values())) == pytest.approx(-math.log(200))


def test_without_wins_both_ways_no_score_is_finite_and_one_tie_mends_that():
    votes = with_counts([("top", "b", 5, 0), ("b", "c", 3, 2), ("x", "y", 2, 1)])
    stuck, other = rank(votes)
    assert scores_of(stuck) == {"top": None, "b": None, "c": None}
    assert stuck.note == "No finite Bradley-Terry scores exist: b and c never beat or tied with top."
    assert None not in scores_of(other).values()
    assert None not in scores_of(rank(pl.concat([votes, rows("r p top c tie")]))[0]).values()


def test_one_rater_gives_scores_without_intervals():
    (group,) = rank(tournament(raters=1))
    assert all(standing.score is not None and standing.ci is None for standing in group.standings)
    assert "too few raters or prompts" in group.note


def test_an_interval_too_wide_to_say_anything_is_left_out():
    (group,) = rank(tournament(methods="ab", prompts=2), live=True)
    assert [standing.ci for standing in group.standings] == [None, None] and "too few" in group.note


def test_nothing_but_ties_gives_equal_scores_that_are_still_uncertain():
    (group,) = rank(tournament(40, "ab", ties=1))
    assert all(standing.score == 0 and standing.ci[1] > 0.01 for standing in group.standings)


def test_a_group_past_the_limit_is_listed_without_scores():
    (group,) = rank(with_counts([("hub", f"m{number}", 1, 1) for number in range(ranking.MAX_GROUP)]))
    assert set(scores_of(group).values()) == {None} and "at most 1,000 methods" in group.note
