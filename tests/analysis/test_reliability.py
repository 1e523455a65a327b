"""Krippendorff's α for each kind of answer, and what else is said of the raters of each."""

import krippendorff
import numpy as np
import polars as pl
import pytest

from analysis import agreement, describe_raters, examine, influence, rating_influence
from analysis.raters import crowd_warnings
from tests.support.answers import graded, marked, picks, rankings, ratings

PAIRS = [("a", "b"), ("a", "c"), ("b", "c")]


def reference(table, item, value, level):
    grid = table.with_columns(value=value).pivot("rater", index=item, values="value", aggregate_function="first")
    return krippendorff.alpha(grid.drop(item).cast(float).to_numpy().T, level_of_measurement=level), level


def ours(table, *arguments):
    found = agreement(table, *arguments)
    return pytest.approx(found.alpha), found.level


def test_ratings_on_labels_are_ordinal_and_others_are_on_an_interval_scale():
    table = ratings().with_columns(sample=pl.int_range(pl.len()) % 2)
    assert ours(table) == reference(table, ["prompt", "sample", "method"], pl.col("rating"), "ordinal")
    uneven = table.drop("rating_max").with_columns(pl.col("rating") ** 1.5)
    assert ours(uneven) == reference(uneven, ["prompt", "sample", "method"], pl.col("rating"), "interval")


def test_grades_are_ordinal():
    table = graded(methods="abc").with_columns(pair=pl.concat_list("left", "right").list.sort().list.join(""))
    side = pl.col("choice").replace_strict({"left": 1, "right": -1}, default=0)
    lead = side * pl.col("margin").fill_null(0) * pl.when(pl.col("left") < pl.col("right")).then(1).otherwise(-1)
    assert ours(table, PAIRS) == reference(table, ["prompt", "pair"], lead, "ordinal")


def test_ranks_are_ordinal_and_picks_nominal_among_the_same_methods():
    met = pl.col("method").sort().str.join().over("trial").alias("met")
    ranked, picked = (simulate(600, shown=3, prompts=20).with_columns(met) for simulate in (rankings, picks))
    assert ours(ranked) == reference(ranked, ["prompt", "met", "method"], pl.col("rank"), "ordinal")
    which = pl.col("met").str.find(pl.col("method"))
    assert ours(picked) == reference(picked.filter("picked"), ["prompt", "met"], which, "nominal")


@pytest.mark.parametrize("simulate", [rankings, picks])
def test_a_rater_who_always_takes_the_first_image_is_flagged_and_a_trial_counts_once(simulate):
    table, lazy = simulate(raters=10), pl.col("rater") == "r0"
    column, first = ("rank", pl.col("place")) if "rank" in table else ("picked", pl.col("place") == 1)
    table = table.with_columns(pl.when(lazy).then(first).otherwise(column).alias(column))
    found = describe_raters(table)
    assert found["votes"].sum() == 300 and found.filter("side_biased").select("rater", "left_share").rows() == [
        ("r0", 1)
    ]
    assert describe_raters(table.drop("place"))["left_share"].is_null().all()
    assert len(influence(table)) == 6


def test_the_rows_of_one_untimed_trial_are_not_taken_for_hasty_votes():
    table = rankings(raters=5).with_columns(answered_at=pl.col("trial").cast(pl.Int64) * 5000)
    table = pl.concat(table.with_columns(criterion=pl.lit(name)) for name in "xy")
    assert crowd_warnings(table) == [] and not describe_raters(table)["hasty"].any()
    assert "600 of the 600" in crowd_warnings(table.with_columns(response_ms=200))[0]


def test_raters_of_single_images_are_described_by_their_ratings():
    table = ratings(raters=10).with_columns(rating=pl.when(rater="r0").then(5).otherwise("rating"))
    found = describe_raters(table)
    assert found.filter("uniform").select("rater", "mean_rating", "left_share").rows() == [("r0", 5, None)]
    worst = rating_influence(table)[-1]
    without = table.filter(pl.col("rater") != "r0", method="c")["rating"].mean()
    assert (worst.method, worst.rater, worst.mean_without) == ("c", "r0", pytest.approx(without))


def scored(*rows):
    return pl.DataFrame([(*row, "s") for row in rows], ["prompt", "sample", "method", "score", "scorer"], orient="row")


def test_a_scorer_is_set_against_the_sample_that_was_judged():
    table = marked("rank", "r p a=1 b=2 c=3", "s p a=3 b=2 c=1").with_columns(sample="trial")
    scores = scored(
        *(("p", at, method, sign * -np.float64(n)) for at, sign in ((0, 1), (1, -1)) for n, method in enumerate("abc"))
    )
    found = examine(table, scores=scores)
    assert found.scorer_agreement.select("votes", "agreement").row(0) == (6, 1)
    assert found.scorer_correlations.select("judged", "agreement").row(0) == (6, 1)
    assert found.score_means["prompts"].to_list() == [1, 1, 1]
    assert examine(table.filter(sample=0), scores=scores).scorer_agreement["agreement"].to_list() == [1]
    on_grids = examine(table.drop("sample"), scores=scores).scorer_agreement
    assert on_grids.select("votes", "equal_scores").row(0) == (6, 6)
    blind = examine(table, scores=scores.filter(sample=0).drop("sample"))
    assert blind.scorer_agreement.is_empty() and "do not say which sample" in blind.summary.notes[-1]


def test_scores_that_match_no_rating_say_why():
    found = examine(ratings(), scores=scored(("other", 0, "a", 1.0)))
    assert found.scorer_correlations.is_empty() and "but the scores' are “other”" in found.summary.notes[-1]
