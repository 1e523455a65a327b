"""Mean ratings, and their differences paired by prompt."""

import json
import os
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from analysis import examine, read_votes, summarise
from tests.support.answers import marked, ratings
from tests.support.votes import tournament


def clustered(table, values, design):
    groups = table.select(pl.col("rater", "prompt").rank("dense").cast(pl.Int64)).to_numpy()
    return sm.OLS(values.cast(float).to_numpy(), design).fit(cov_type="cluster", cov_kwds={"groups": groups})


def test_the_public_tifa_ratings_give_each_models_plain_mean(tmp_path):
    source = Path(os.environ.get("DIPTYCH_TEST_DATA", "")) / "tifa-human/human_annotations_with_scores.json"
    if not source.exists():
        pytest.skip("DIPTYCH_TEST_DATA has no tifa-human")
    given, lines, scores = defaultdict(list), ["prompt,method,rating"], []
    for key, image in json.loads(source.read_text()).items():
        prompt, model = image["text_id"], key.removeprefix(f"{image['text_id']}_")
        given[model] += image["human_scores"]
        lines += [f"{prompt},{model},{rating}" for rating in image["human_scores"]]
        scores.append({"prompt": prompt, "method": model, "scorer": "tifa", "score": image["tifa_mplug-large"]})
    (tmp_path / "ratings.csv").write_text("\n".join(lines))
    found = examine(read_votes(tmp_path / "ratings.csv").votes, scores=pl.DataFrame(scores))
    assert {each.method: each.mean for each in found.summary.means} == {
        model: fmean(its) for model, its in given.items()
    }
    assert (len(given), found.summary.votes, found.summary.prompts) == (5, 1600, 160)
    for each in found.summary.differences:
        assert each.difference == pytest.approx(fmean(given[each.a]) - fmean(given[each.b]))
    assert found.scorer_correlations["pearson"][0] == pytest.approx(0.5967, abs=5e-5)  # As its authors give it.


def test_means_have_the_two_way_clustered_errors_of_statsmodels():
    table = ratings(15_000, raters=200, prompts=200)
    found = summarise(table)
    for each in found.means:
        own = table.filter(method=each.method)
        fit = clustered(own, own["rating"], np.ones(own.height))
        assert each.mean == pytest.approx(fit.params[0])
        assert each.ci[1] - each.ci[0] == pytest.approx(2 * 1.972 * fit.bse[0], rel=0.02)
        assert each.counts == [own["rating"].eq(label).sum() for label in range(1, 6)]
    expected = table.group_by("category", "method").agg(pl.mean("rating")).rows()
    assert {(each.category, each.method): each.mean for each in found.category_means} == pytest.approx(
        {row[:2]: row[2] for row in expected}
    )


def test_a_difference_has_the_two_way_clustered_error_of_statsmodels():
    rng = np.random.default_rng(0)
    prompt, method = np.arange(6000) // 20, np.arange(6000) % 2
    rater = rng.integers(100, size=6000) + 50 * method  # Some raters saw only one method, so leniency matters.
    value = rng.normal(50 + 3 * method + rng.normal(0, 5, 150)[rater] + rng.normal(0, 3, (300, 2))[prompt, method], 5)
    table = pl.DataFrame({"rater": rater, "prompt": prompt, "method": method, "rating": value})
    (found,), fit = summarise(table).differences, clustered(table, table["rating"], sm.add_constant(method))
    assert (found.a, found.difference) == ("1", pytest.approx(fit.params[1]))
    assert found.ci[1] - found.difference == pytest.approx(1.98 * fit.bse[1], rel=0.02)


def test_without_raters_a_difference_is_the_paired_t_test_on_the_shared_prompts():
    table = ratings(500, "ab", prompts=150).drop("rater")
    both = table.pivot("method", index="prompt", values="rating", aggregate_function="mean").drop_nulls()
    (found,), expected = summarise(table).differences, stats.ttest_rel(both["a"], both["b"])
    assert found.prompts == both.height < 150 and found.p_value == pytest.approx(expected.pvalue)
    assert found.ci == pytest.approx(tuple(expected.confidence_interval()))


def test_yes_or_no_ratings_get_the_interval_of_a_win_rate():
    votes = tournament(methods="ab", ties=0).with_columns(left=pl.lit("a"), right=pl.lit("b"))
    rate = summarise(votes, comparisons=[("a", "b")]).comparisons[0]
    said = votes.select("rater", "prompt", method="left", rating=1 + (pl.col("choice") == "left"), rating_max=2)
    assert summarise(said).means[0].ci == pytest.approx(np.add(rate.ci, 1))


@pytest.mark.parametrize("seed", range(12))
def test_a_p_value_is_below_alpha_exactly_when_the_interval_leaves_out_zero(seed):
    rng = np.random.default_rng(seed)
    raters, prompts, labels = (int(rng.choice(sizes)) for sizes in ([2, 4, 30], [3, 8, 40], [2, 5, 9]))
    table = ratings(int(rng.integers(20, 400)), "abcd", raters, prompts, labels, seed)
    looks = [{}, {"live": True}, {"live": True, "planned_votes": 400}][seed % 3]
    for alpha in (0.01, 0.05, 0.3):
        found = summarise(table, alpha=alpha, **looks)
        assert all(1 <= each.ci[0] <= each.mean <= each.ci[1] <= labels for each in found.means)
        for each in found.differences:
            assert (each.p_value is not None and each.p_value < alpha) == (not each.ci[0] <= 0 <= each.ci[1])


@pytest.mark.parametrize(("raters", "prompts", "clear"), [(20, 4, False), (4, 40, False), (8, 8, True)])
def test_a_handful_of_raters_or_prompts_can_all_fall_one_way_by_chance(raters, prompts, clear):
    table = marked("rating", *(f"r{r} p{p} a=5 b=1 c=3 d=3" for r in range(raters) for p in range(prompts)))
    found = summarise(table, comparisons=[("a", "b"), ("c", "d")])
    assert (found.differences[0].p_value < 0.05) == clear
    assert found.differences[1].ci[1] > 0.05 and found.means[1].ci[1] > 3.1


def test_one_rater_or_no_shared_prompt_says_nothing():
    found = summarise(marked("rating", "r p a=5 b=1", "r q a=4 b=2", "r o c=3").with_columns(rating_max=5))
    assert found.means[0].ci == (1, 5) and "One rater" in found.means[0].note
    ab, ac, _ = found.differences
    assert (ab.difference, ab.ci, ab.p_value) == (3, (-4, 4), None)
    assert (ac.difference, ac.note, found.family) == (None, "No prompt has ratings of both.", 1)


def test_with_a_baseline_only_the_differences_from_it_are_tested():
    found = summarise(ratings(methods="abcd"), baseline="b")
    assert [each.name for each in found.differences] == ["a vs b", "c vs b", "d vs b"] and found.family == 3


def test_a_scale_that_was_not_given_is_stated():
    assert summarise(ratings()).notes == []
    assert "taken to run from 1 to 5" in summarise(ratings().drop("rating_max")).notes[0]
