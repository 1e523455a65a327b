from itertools import combinations
from statistics import fmean

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analysis import InputError, best_of_n, examine, score_means, scorer_agreement
from tests.support.votes import rows


def scores(scorer, **methods):
    return pl.DataFrame(
        {
            "method": method,
            "prompt": f"p{number}",
            "scorer": scorer,
            "score": float(value),
            "category": "xy"[number % 2],
        }
        for method, values in methods.items()
        for number, value in enumerate(values)
    )


def test_means_have_students_intervals_and_mark_a_selectors_own_scorer():
    table = pl.concat([scores("tifa", best=[1, 4, 2, 9, "nan"], plain=[3]), scores("clip", best=[1, 2])])
    means = score_means(table, {"best": "tifa"})
    overall = means.filter(pl.col("category").is_null())
    assert overall.select("scorer", "method", "prompts", "mean", "own").rows() == [
        *(("clip", "best", 2, 1.5, False), ("tifa", "best", 4, 4, True), ("tifa", "plain", 1, 3, False))
    ]
    limits = overall.select("low", "high").rows()
    assert limits[1] == pytest.approx(tuple(stats.ttest_1samp([1, 4, 2, 9], 0).confidence_interval()))
    assert limits[2] == (None, None)
    assert means.filter(scorer="tifa", method="best", category="y")["mean"].item() == 6.5


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 3), st.integers(-9, 9)), min_size=1, max_size=5), min_size=1, max_size=3
    ),
    st.booleans(),
)
def test_the_curve_is_the_mean_over_every_subset_of_candidates(prompts, lower_is_better):
    table = pl.DataFrame(
        {"method": "m", "prompt": prompt, "candidate": index, "scorer": scorer, "score": values[column]}
        for prompt, candidates in enumerate(prompts)
        for index, values in enumerate(candidates)
        for column, scorer in enumerate(["own", "other"])
    )

    def pick(subset, column):
        best = (min if lower_is_better else max)(own for own, _ in subset)
        return fmean(values[column] for values in subset if values[0] == best)

    curves = best_of_n(table, {"m": "own"}, ["own"] * lower_is_better)
    for column, scorer in enumerate(["own", "other"]):
        expected = [
            fmean(fmean(pick(subset, column) for subset in combinations(pool, min(n, len(pool)))) for pool in prompts)
            for n in range(1, max(map(len, prompts)) + 1)
        ]
        assert curves.filter(scorer=scorer, own=scorer == "own")["mean"].to_list() == pytest.approx(expected)


def test_a_scorer_that_saw_only_the_winner_gets_no_curve():
    table = {"method": ["m"] * 3, "prompt": [1] * 3, "candidate": [0, 1, 1], "scorer": ["own", "own", "other"]}
    assert best_of_n(table | {"score": [0, 1, 5]}, {"m": "own"})["scorer"].unique().to_list() == ["own"]


def test_agreement_counts_equal_scores_as_half_and_knows_which_way_is_better():
    votes = rows("r p0 a b left", "s p0 b a right", "r p1 a b left", "s p2 a b left", "t p0 a b tie", "t p9 a b left")
    table = pl.concat([scores(scorer, a=[2, 1, 1], b=[1, 1, 2]) for scorer in ("reward", "distance")])
    found = scorer_agreement(votes, table, {"a": "reward"}, ["distance"])
    assert found.drop("low", "high").rows() == [("distance", 4, 0.375, 1, 0), ("reward", 4, 0.625, 1, 4)]
    assert found["low"][0] == pytest.approx(1 - found["high"][1]) and 0 < found["low"][1] < 0.5


@pytest.mark.parametrize(
    ("vote", "why"),
    [
        ("r 0 a b left", "The votes' prompts are “0”, but the scores' are “p0”"),
        ("r p0 A b left", "The votes' methods are “A” and “b”, but the scores' are “a” and “b”"),
    ],
)
def test_scores_that_match_no_vote_say_which_key_differs(vote, why):
    table = scores("tifa", a=[2], b=[1])
    with pytest.raises(InputError, match=why):
        scorer_agreement(rows(vote), table)
    assert why in examine(rows(vote), scores=table).summary.notes[-1]


def test_agreement_has_a_row_for_each_criterion_and_for_a_scorer_without_votes():
    votes = rows("r p0 a b left", "r p0 a b right").with_columns(criterion=pl.Series(["fit", "looks"]))
    found = scorer_agreement(votes, pl.concat([scores("tifa", a=[2], b=[1]), scores("clip", a=[1])]))
    assert found.select("criterion", "scorer", "votes", "agreement").rows() == [
        *(("fit", "clip", 0, None), ("fit", "tifa", 1, 1), ("looks", "clip", 0, None), ("looks", "tifa", 1, 0))
    ]


def test_a_score_given_twice_or_a_missing_column_is_refused():
    with pytest.raises(InputError, match="two rows with the same method, prompt, scorer"):
        score_means(pl.concat([scores("tifa", a=[1])] * 2))
    with pytest.raises(InputError, match="no column called scorer"):
        score_means(scores("tifa", a=[1]).drop("scorer"))
