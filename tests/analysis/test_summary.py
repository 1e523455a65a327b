"""Win rates, their intervals and tests, against the formulas written out plainly."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analysis import InputError, decided, summarise
from analysis.boundary import live_alpha
from analysis.intervals import holm
from analysis.votes import CHOICES, densify
from tests.support.votes import crossed, rows, tournament, with_counts

any_votes = st.lists(
    st.tuples(*map(st.sampled_from, ["rstu", "pqvw", "abc", "abc", CHOICES])).map(" ".join), max_size=60
).map(lambda votes: rows(*votes))


def by_the_book(votes, a, alpha=0.05):
    """The interval as docs/statistics.md states it, one cluster at a time."""
    votes = votes.filter(pl.col("choice").is_in(["left", "right"]))
    votes = votes.with_columns(y=((pl.col("left") == a) == (pl.col("choice") == "left")).cast(float))
    n, p = votes.height, votes["y"].mean()

    def one_way(*keys):
        clusters = votes.partition_by(keys)
        w = np.array([cluster.height / n for cluster in clusters])
        s = np.array([(cluster["y"] - p).sum() / n for cluster in clusters])
        a = w**2 / (1 - w)
        return sum(s**2 / (1 - w)), 1 / (sum(w**2) + sum(a) ** 2 - sum(a**2))

    (by_rater, rater_df), (by_prompt, prompt_df) = one_way("rater"), one_way("prompt")
    variance = by_rater + by_prompt - one_way("rater", "prompt")[0]
    t, z = stats.t.isf(alpha / 2, min(rater_df, prompt_df)), stats.norm.isf(alpha / 2)
    prompts = n**2 / (votes["prompt"].value_counts()["count"] ** 2).sum()
    doubt = max(1 - prompts * min(p, 1 - p) / 2, 0)
    k = max(t**2 * variance / (p * (1 - p)), z**2 * (1 / n + doubt * (1 / prompts - 1 / n)))
    return [(p + k / 2 + sign * math.sqrt(k * p * (1 - p) + k**2 / 4)) / (1 + k) for sign in (-1, 1)]


@pytest.mark.parametrize("seed", range(4))
def test_intervals_follow_the_formula_overall_and_by_category(seed):
    votes = tournament(methods="ab", seed=seed)
    (result,) = summarise(votes, comparisons=[("b", "a")], alpha=0.1).comparisons
    assert result.ci == pytest.approx(by_the_book(votes, "b", 0.1))
    assert [part.category for part in result.categories] == ["colour", "count", "place"]
    for part in result.categories:
        assert part.ci == pytest.approx(by_the_book(votes.filter(category=part.category), "b", 0.1), abs=0.02)
    assert sum(part.wins for part in result.categories) == result.wins


def test_votes_that_share_nothing_get_wilsons_interval_and_a_warning():
    summary = summarise(with_counts([("a", "b", 600, 400)]).drop("rater", "prompt"))
    wilson = stats.binomtest(600, 1000).proportion_ci(method="wilson")
    assert summary.comparisons[0].ci == pytest.approx(wilson, abs=1e-4)
    assert (summary.raters, summary.prompts) == (None, None)
    assert ["no rater" in summary.notes[0], "no prompt" in summary.notes[1]] == [True, True]


def test_repeating_every_vote_adds_no_confidence():
    votes = tournament(methods="ab")
    once, tenfold = (summarise(pl.concat([votes] * times)).comparisons[0] for times in (1, 10))
    assert tenfold.ci == pytest.approx(once.ci)


def test_a_lopsided_rate_allows_for_unseen_raters_who_click_at_random():
    votes = with_counts([("a", "b", 9400, 600)], raters=40)
    (result,) = summarise(votes).comparisons
    low, high = by_the_book(votes, "a")
    assert result.ci[0] < low - 0.005 and result.ci[1] == pytest.approx(high)


@given(any_votes, st.booleans(), st.none() | st.integers(1, 60), st.integers(0, 10))
def test_any_votes_give_consistent_numbers_that_json_can_hold(votes, live, planned, same):
    summary = summarise(votes, live=live, planned_votes=planned, alpha=0.3, identical={("a", "b"): (same, 11)})
    json.dumps(summary.to_dict(), allow_nan=False)
    assert summary.votes == votes.filter(pl.col("left") != pl.col("right")).height
    assert summary.votes == sum(each.wins + each.losses + each.ties for each in summary.comparisons)
    for each in summary.comparisons:
        if each.win_rate is not None:
            assert 0 <= each.ci[0] <= each.win_rate <= each.ci[1] <= 1
            assert 0 <= each.overall_ci[0] <= each.overall_win_rate <= each.overall_ci[1] <= 1
        significant = each.p_value is not None and each.p_value < 0.3
        assert significant == (not each.ci[0] <= 0.5 <= each.ci[1])
        assert significant == (not each.overall_ci[0] <= 0.5 <= each.overall_ci[1])


@pytest.mark.parametrize("wins", [150, 190, 260])
@pytest.mark.parametrize(("live", "planned"), [(False, None), (True, None), (True, 200), (True, 400), (True, 3000)])
def test_the_p_value_is_the_level_at_which_the_interval_touches_one_half(live, planned, wins):
    votes, identical = with_counts([("a", "b", wins + 20, 120)], raters=12), {("a", "b"): (30, 100)}
    votes = pl.concat([votes, rows("r1 p1 a b tie", "r2 p2 a b tie")])
    looks = {"live": live, "planned_votes": planned}
    p_value = min(summarise(votes, **looks).comparisons[0].p_value, 0.999)
    (touching,) = summarise(votes, alpha=p_value, identical=identical, **looks).comparisons
    if p_value == 0.999:
        assert touching.ci[0] < 0.5
        return
    assert (touching.ci[0], touching.overall_ci[0]) == pytest.approx((0.5, 0.5))


@given(any_votes, st.randoms())
def test_order_and_sides_of_votes_change_nothing_and_swapping_a_for_b_mirrors(votes, random):
    turned = votes.with_columns(
        pl.col("choice").replace({"left": "right", "right": "left"}), left="right", right="left"
    )[random.sample(range(votes.height), votes.height)]
    one = summarise(votes, comparisons=[("a", "b")]).comparisons[0]
    other = summarise(turned, comparisons=[("b", "a")]).comparisons[0]
    assert (one.wins, one.losses, one.ties) == (other.losses, other.wins, other.ties)
    assert one.ci == pytest.approx((1 - other.ci[1], 1 - other.ci[0]))


def test_identical_pairs_count_as_even_and_their_share_has_its_own_error():
    votes = with_counts([("a", "b", 300, 100)]).with_columns(category=pl.lit("voted"))
    by_category = {"voted": {("a", "b"): (10, 70)}, "all alike": {("a", "b"): (30, 30)}}
    (result,) = summarise(votes, identical={("b", "a"): (40, 100)}, identical_by_category=by_category).comparisons
    assert (result.win_rate, result.identical_share, result.overall_win_rate) == pytest.approx((0.75, 0.4, 0.65))
    assert result.overall_ci[0] < 0.2 + 0.6 * result.ci[0] < 0.2 + 0.6 * result.ci[1] < result.overall_ci[1]
    assert [part.overall_win_rate for part in result.categories] == pytest.approx([0.5, 0.5 + 0.25 * 6 / 7])

    (exact,) = summarise(votes, identical={("a", "b"): (4 * 10**9, 10**10)}).comparisons
    assert exact.overall_ci == pytest.approx([0.2 + 0.6 * limit for limit in result.ci])
    assert exact.categories[0].overall_win_rate is None


@pytest.mark.parametrize(
    ("votes", "win_rate", "why"),
    [
        ([], None, "No votes"),
        (["r p a b tie", "s q a b both_bad"], None, "Every vote is a tie"),
        (["r p a b left", "r q a b right"], 0.5, "One rater"),
        (["r p a b left", "s p a b left"], 1, "one prompt"),
    ],
)
def test_too_little_to_go_on_gives_the_whole_range_and_says_why(votes, win_rate, why):
    (result,) = summarise(rows(*votes), comparisons=[("a", "b")]).comparisons
    assert (result.win_rate, result.ci, result.p_holm) == (win_rate, (0, 1), None)
    assert why in result.note


def test_unanimous_votes_have_no_finite_improvement():
    (result,) = summarise(with_counts([("a", "b", 40, 0)])).comparisons
    assert (result.relative_improvement, result.relative_improvement_ci[1], result.ci[1]) == (None, None, 1)
    assert 0.8 < result.ci[0] < 0.92 and "unanimous" in result.note


def test_ten_prompts_are_not_three_hundred_votes():
    votes = crossed(30, 10, lambda rater, prompt: "right" if rater == prompt == 0 else "left")
    summary = summarise(votes.with_columns(category=pl.lit("all")))
    (result,) = summary.comparisons
    ten_of_ten = stats.binomtest(10, 10).proportion_ci(method="wilson").low
    assert (result.wins, result.losses) == (299, 1) and result.ci[0] == pytest.approx(ten_of_ten, abs=0.005)
    assert result.p_value > 0.001 and result.categories[0].ci == result.ci
    best = summary.rankings[0].standings[0]
    assert 1 / (1 + math.exp(-2 * best.ci[0])) <= result.ci[0] + 1e-9


@pytest.mark.parametrize(("raters", "prompts", "clear"), [(4, 50, False), (50, 3, False), (8, 50, True), (50, 8, True)])
def test_a_handful_of_raters_or_prompts_can_all_fall_one_way_by_chance(raters, prompts, clear):
    (result,) = summarise(crossed(raters, prompts, lambda rater, prompt: "left")).comparisons
    assert (result.p_value < 0.05) == clear


def test_three_raters_can_still_show_a_moderate_preference():
    votes = crossed(3, 200, lambda rater, prompt: "left" if (prompt + rater) % 10 < 7 else "right")
    assert summarise(votes).comparisons[0].p_value < 0.05


@pytest.mark.parametrize(("wins", "losses", "ties"), [(255, 17, 128), (10, 0, 190), (0, 0, 200)])
def test_the_overall_rate_counts_ties_as_even(wins, losses, ties):
    tied = with_counts([("a", "b", ties, 0)], seed=1).with_columns(choice=pl.lit("tie"))
    votes = pl.concat([with_counts([("a", "b", wins, losses)]), tied]) if wins else tied
    (result,) = summarise(votes).comparisons
    rate = (wins + ties / 2) / votes.height
    assert result.overall_win_rate == pytest.approx(rate)
    assert result.overall_relative_improvement == pytest.approx(rate / (1 - rate) - 1)
    assert result.win_rate == (wins / (wins + losses) if wins else None)
    assert rate - 0.06 < result.overall_ci[0] < rate < result.overall_ci[1] < rate + 0.06
    assert "unanimous" not in (result.note or "") and result.raters == votes["rater"].n_unique()
    (with_same,) = summarise(votes, identical={("a", "b"): (20, 100)}).comparisons
    assert with_same.overall_win_rate == pytest.approx(0.2 * 0.5 + 0.8 * rate)


def test_comparisons_without_votes_are_no_part_of_holms_family():
    votes = with_counts([("a", "b", 230, 170), ("a", "c", 20, 20)])
    two, four = (summarise(votes, comparisons=more).comparisons for more in ([], [("x", "a"), ("x", "b")]))
    assert [each.p_holm for each in four] == [None, None, *(each.p_holm for each in two)]
    assert two[0].p_holm == pytest.approx(2 * two[0].p_value)


def test_criteria_are_never_pooled_and_share_one_family():
    parts = {"fit": with_counts([("a", "b", 173, 27), ("a", "c", 9, 9)]), "looks": with_counts([("a", "b", 20, 180)])}
    summary = summarise(pl.concat(part.with_columns(criterion=pl.lit(name)) for name, part in parts.items()))
    assert [(each.name, each.win_rate) for each in summary.comparisons] == [
        *(("a vs c (fit)", 0.5), ("b vs a (fit)", 0.135), ("b vs a (looks)", 0.9))
    ]
    alone = summarise(parts["looks"])
    assert summary.comparisons[2].ci == pytest.approx(alone.comparisons[0].ci)
    p_values = np.array([each.p_value for each in summary.comparisons])
    assert [each.p_holm for each in summary.comparisons] == holm(p_values).tolist()
    leaders = [(group[0]["criterion"], group[-1]["method"]) for group in summary.to_dict()["rankings"]]
    assert leaders == [("fit", "b"), ("looks", "a")] and summary.notes == []


def test_ties_exclusions_and_self_comparisons_are_accounted_for():
    votes = rows("r p a b left", "r q b a tie", "s p a b both_bad", "s q a a left", "t p a b right")
    summary = summarise(votes.with_columns(excluded=pl.col("rater") == "t"))
    (result,) = summary.comparisons
    assert (result.wins, result.losses, result.ties, result.both_bad) == (1, 0, 2, 1)
    assert (summary.votes, summary.raters, summary.excluded_votes) == (3, 2, 1)
    assert "1 vote on a method against itself" in summary.notes[0]


def test_given_comparisons_keep_their_order_and_others_follow_with_the_leader_first():
    votes = with_counts([("z", "a", 5, 1), ("b", "c", 1, 4)])
    found = summarise(votes, comparisons=[("x", "y"), ("b", "c")]).comparisons
    assert [(each.a, each.b, each.wins) for each in found] == [("x", "y", 0), ("b", "c", 1), ("z", "a", 5)]


def test_holm_steps_down_and_counts_untested_members():
    assert holm(np.array([0.04, 0.01, np.nan, 0.03])) == pytest.approx([0.09, 0.04, np.nan, 0.09], nan_ok=True)


def test_live_intervals_are_ordinary_ones_at_robbins_level():
    z = math.sqrt((1 + 50 / 500) * math.log((1 + 500 / 50) / 0.05**2))
    assert live_alpha(0.05, np.array(500)) == pytest.approx(2 * stats.norm.sf(z))
    votes = with_counts([("a", "b", 280, 220)])
    assert summarise(votes, live=True).comparisons[0].ci == pytest.approx(by_the_book(votes, "a", 2 * stats.norm.sf(z)))


def test_only_live_and_corrected_evidence_decides_a_comparison():
    votes = with_counts([("a", "b", 300, 100), ("a", "c", 236, 164), ("a", "d", 200, 200)]).drop("rater", "prompt")
    summary = summarise(votes, live=True)
    assert summary.comparisons[1].p_value < 0.02 and decided(summary) == [("a", "b"), ("a", "c")]
    many = [("x", str(number)) for number in range(10)]
    others = with_counts([(*pair, 20, 20) for pair in many]).drop("rater", "prompt")
    assert decided(summarise(pl.concat([votes, others]), live=True)) == [("a", "b")]
    with pytest.raises(ValueError, match="live=True"):
        decided(summarise(votes))


def test_every_kind_of_table_gives_the_same_summary():
    votes = tournament()
    coded = votes.with_columns(
        pl.col("left").cast(pl.Enum(list("dcba"))), pl.col("right", "choice").cast(pl.Categorical)
    )
    for table in (coded, votes.to_dict(as_series=False), pd.DataFrame(votes.to_dict(as_series=False))):
        assert summarise(table) == summarise(votes)


@pytest.mark.parametrize(
    ("votes", "options", "message"),
    [
        (rows("r p a b left", "r p a b maybe"), {}, "Vote 2 has the choice 'maybe'"),
        (rows("r p a b left").drop("right"), {}, "no column called right"),
        ({"left": ["a", None], "right": ["b", "b"], "choice": ["tie", "tie"]}, {}, "Vote 2 has nothing in .* left"),
        (rows("r p a b left").with_columns(excluded=pl.lit("no")), {}, "booleans"),
        (rows("r p a b left"), {"alpha": 5}, "between 0 and 1"),
        (rows("r p a b left"), {"planned_votes": 0}, "at least one vote"),
        (rows("r p a b left"), {"comparisons": [("a", "b"), ("b", "a")]}, "listed once"),
        (rows("r p a b left"), {"identical": {("a", "b"): (3, 2)}}, "cannot have 3 identical"),
    ],
)
def test_bad_input_is_named(votes, options, message):
    with pytest.raises(InputError, match=message):
        summarise(votes, **options)


@given(st.lists(st.integers(0, 5), max_size=30), st.sampled_from([1, 10**6, 2**60]))
def test_keys_of_any_size_are_numbered_in_order(keys, scale):
    keys = np.array(keys, dtype=np.int64) * scale
    for ours, theirs in zip(densify(keys), np.unique(keys, return_inverse=True), strict=True):
        assert ours.tolist() == theirs.tolist()


def test_importing_the_library_loads_only_what_is_used():
    code = """
import sys, analysis
assert not {"numpy", "polars"} & set(sys.modules)
analysis.summarise
assert not {"django", "torch", "matplotlib", "scipy.stats"} & set(sys.modules)
assert all(getattr(analysis, name) for name in analysis.__all__)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
