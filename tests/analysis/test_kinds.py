"""Graded votes, rankings, picks, samples and majorities."""

import json
from dataclasses import replace

import choix
import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

from analysis import InputError, Question, curve, decided, examine, summarise
from analysis.exhibits.tables import all_tables
from tests.support.answers import graded, marked, picks, rankings, ratings
from tests.support.votes import crossed, rows, tournament, with_counts


def counts(summary):
    return {(each.a, each.b): (each.wins, each.losses, each.ties) for each in summary.comparisons}


def width(interval):
    return interval[1] - interval[0]


def test_graded_votes_have_the_win_rates_of_their_signs_and_five_shares():
    votes = graded(methods="ab")
    (found,), (plain,) = (
        summarise(each, comparisons=[("b", "a")]).comparisons for each in (votes, votes.drop("margin"))
    )
    assert replace(found, grades=None) == plain
    winner = pl.when(choice="left").then("left").when(choice="right").then("right")
    said = votes.select(winner.alias("winner"), "margin").rows()
    order = [("b", 2), ("b", 1), (None, None), ("a", 1), ("a", 2)]
    assert [each.votes for each in found.grades] == list(map(said.count, order))
    assert all(each.ci[0] < each.share == each.votes / 600 < each.ci[1] for each in found.grades)


def test_a_ranking_is_a_vote_on_every_two_and_equal_ranks_share_their_places():
    found = summarise(marked("rank", "r p a=1 b=2 c=2 d=4", "s q d=10 a=20 b=30 c=40"), comparisons=[("a", "d")])
    assert (found.votes, found.raters, [(each.kind, each.votes) for each in found.questions]) == (2, 2, [("rank", 2)])
    assert counts(found).items() >= {("a", "d"): (1, 1, 0), ("b", "c"): (1, 0, 1), ("a", "b"): (2, 0, 0)}.items()
    assert [(each.method, each.mean_rank) for each in found.mean_ranks] == list(
        zip("adbc", [1.5, 2.5, 2.75, 3.25], strict=True)
    )


def test_two_that_were_not_picked_say_nothing_of_each_other():
    table = marked("picked", "r p a=1 b=0 c=0", "s q a=1 b=1 c=0", "t o a=0 b=0 c=0")
    found = summarise(table)
    assert counts(found) == {("a", "b"): (1, 0, 2), ("a", "c"): (2, 0, 1), ("b", "c"): (1, 0, 1)}
    assert [each.both_bad for each in found.comparisons] == [1, 1, 1]
    assert [each.share for each in found.picks] == pytest.approx([11 / 18, 5 / 18, 2 / 18])


@pytest.mark.parametrize("simulate", [rankings, picks])
def test_scores_agree_with_choix(simulate):
    table = simulate(methods="abcde", shown=5 if simulate is picks else 3).with_columns(
        pl.col("method").cast(pl.Enum(list("abcde"))).to_physical().alias("code")
    )
    if simulate is picks:
        orders = table.sort("picked", descending=True).group_by("trial").agg("code")["code"].to_list()
        expected = choix.ilsr_top1(5, [(best, rest) for best, *rest in orders])
        # Luce's model of picks has the same optimum as its pairs do, where every trial holds every method.
    else:
        orders = table.sort("rank").group_by("trial").agg("code")["code"].to_list()
        expected = choix.ilsr_pairwise(
            5, [(order[i], order[j]) for order in orders for i, j in ((0, 1), (0, 2), (1, 2))]
        )
    scores = {each.method: each.score for each in summarise(table).rankings[0].standings}
    assert [scores[method] for method in "abcde"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("known", [["rater", "prompt"], []])
def test_the_pairs_of_one_ranking_are_not_taken_for_independent_votes(known):
    table = rankings(600, "abcdef", 6, raters=10**6, prompts=10**6).select(*known, "trial", "method", "rank")
    pairs = table.join(table, on="trial").filter(pl.col("method") < pl.col("method_right"))
    won = pl.when(pl.col("rank") < pl.col("rank_right")).then(pl.lit("left")).otherwise(pl.lit("right"))
    apart = summarise(pairs.select(left="method", right="method_right", choice=won)).rankings[0].standings
    for ours, naive in zip(summarise(table).rankings[0].standings, apart, strict=True):
        assert ours.score == pytest.approx(naive.score) and width(ours.ci) > 1.25 * width(naive.ci)


@pytest.mark.parametrize("simulate", [rankings, picks])
def test_mean_ranks_and_shares_have_the_two_way_clustered_errors_of_statsmodels(simulate):
    table = simulate(6000, raters=200, prompts=200)
    summary = summarise(table)
    for each in summary.mean_ranks + summary.picks:
        own = table.filter(method=each.method)
        groups = own.select(pl.col("rater", "prompt").rank("dense").cast(pl.Int64)).to_numpy()
        values = own["rank" if summary.mean_ranks else "picked"].cast(float).to_numpy()
        fit = sm.OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": groups})
        assert (each.mean_rank if summary.mean_ranks else each.share) == pytest.approx(fit.params[0])
        assert width(each.ci) == pytest.approx(2 * 1.972 * fit.bse[0], rel=0.02)


def test_items_that_were_never_shown_for_being_identical_count_as_even():
    same = dict.fromkeys([("a", "b"), ("a", "c"), ("b", "c")], (20, 80))
    ranked, picked = (summarise(simulate(methods="abc", shown=3), identical=same) for simulate in (rankings, picks))
    best, chosen = ranked.mean_ranks[0], picked.picks[0]
    assert best.overall_mean_rank == pytest.approx(0.75 * best.mean_rank + 0.25 * 2)
    assert chosen.overall_share == pytest.approx(0.75 * chosen.share + 0.25 / 3)
    assert best.overall_ci[0] < best.overall_mean_rank < best.overall_ci[1] < 2
    assert 1 / 3 < chosen.overall_ci[0] < chosen.overall_share < chosen.overall_ci[1] < chosen.ci[1]


def test_the_samples_of_a_prompt_are_one_cluster():
    votes = tournament(2000, "ab", raters=200, prompts=40).with_columns(sample=pl.int_range(2000) % 4)
    found, repeated = summarise(votes), summarise(votes.with_columns(prompt=pl.format("{}-{}", "prompt", "sample")))
    assert found.comparisons == summarise(votes.drop("sample")).comparisons
    assert (found.prompts, repeated.prompts) == (40, 160)
    assert width(found.comparisons[0].ci) > 1.3 * width(repeated.comparisons[0].ci)


def test_twenty_raters_who_agree_may_hide_one_in_ten_who_would_reverse_every_pick():
    votes = crossed(20, 40, lambda rater, prompt: "right" if (rater + prompt) % 20 == 0 else "left")
    picked = pl.concat(
        votes.select("rater", "prompt", method=side, picked=pl.col("choice") == side) for side in ("left", "right")
    )
    found = summarise(picked)
    assert (
        found.comparisons[0].win_rate == 0.95
        and found.comparisons[0].p_value == summarise(votes).comparisons[0].p_value
    )
    assert max(found.comparisons[0].ci[0], found.picks[0].ci[0]) < 0.9 * 0.95 + 0.1 * 0.05


def test_an_item_goes_to_the_method_with_more_than_half_of_its_votes():
    items = ["left left right", "left left left", "left tie tie", "right right tie", "left right"]
    cast = [f"r{r} p{p // 2} a b {choice}" for p, said in enumerate(items) for r, choice in enumerate(said.split())]
    votes = rows(*cast).with_columns(sample=pl.Series([p % 2 for p, said in enumerate(items) for _ in said.split()]))
    assert summarise(votes).comparisons[0].majority is None
    found = summarise(votes, majority=True, identical={("a", "b"): (5, 10)}).comparisons[0].majority
    assert (found.items, found.wins, found.losses, found.ties, found.rate, found.overall_rate) == (
        5,
        2,
        1,
        2,
        0.6,
        0.55,
    )


def test_a_majority_of_the_same_three_raters_says_little_of_others():
    def majority(votes):
        return summarise(votes, majority=True).comparisons[0].majority

    votes = crossed(3, 300, lambda rater, prompt: "left" if prompt % 10 < (9, 8, 2)[rater] else "right")
    fresh = majority(votes.with_columns(rater=pl.int_range(900)))
    assert majority(votes).rate == fresh.rate == 0.8 and majority(votes).ci[0] < 0.5 < 0.7 < fresh.ci[0]


def test_unanimous_majorities_of_raters_who_disagree_say_little():
    votes = crossed(3, 100, lambda rater, prompt: "left" if rater else "right")
    found = summarise(votes, majority=True).comparisons[0].majority
    assert found.rate == 1 and found.ci[0] < 0.5


def several():
    parts = {
        "fit": graded(methods="abc"),
        "order": rankings(methods="abc", shown=3),
        "best": picks(),
        "marks": ratings(),
    }
    texts = {name: part.cast({"rater": pl.String, "prompt": pl.String}) for name, part in parts.items()}
    return texts, pl.concat([part.with_columns(criterion=pl.lit(name)) for name, part in texts.items()], how="diagonal")


def test_criteria_are_never_pooled_and_holm_spans_them_all():
    parts, table = several()
    found = summarise(table.sample(fraction=1, shuffle=True, seed=0), comparisons=[("a", "b"), ("a", "c"), ("b", "c")])
    for name, part in parts.items():
        alone, together = summarise(part, comparisons=[("a", "b"), ("a", "c"), ("b", "c")]), found.on(name)
        assert [each.ci for each in together.tests] == [pytest.approx(each.ci) for each in alone.tests]
    assert (found.family, found.votes) == (15, 600 + 300 + 300 + 1200)
    expected = multipletests([each.p_value for each in found.tests], method="holm")[1]
    assert [each.p_holm for each in found.tests] == pytest.approx(expected)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False)) == found.to_dict()


def test_a_pair_is_decided_only_once_it_is_on_every_criterion():
    clear, mixed = [("a", "b", 450, 50), ("a", "c", 450, 50)], [("a", "b", 450, 50), ("a", "c", 250, 250)]
    table = pl.concat(
        with_counts(each).with_columns(criterion=pl.lit(str(at))) for at, each in enumerate([clear, mixed])
    )
    assert decided(summarise(table, live=True)) == [("a", "b")]


@pytest.mark.parametrize("simulate", [rankings, picks, ratings])
def test_a_planned_size_counts_trials_and_not_their_rows_or_pairs(simulate):
    table = simulate(900, raters=300, prompts=300)
    ordinary, planned, unplanned = (
        width((each.mean_ranks + each.picks + each.means)[0].ci)
        for each in (summarise(table, live=live, planned_votes=plan) for live, plan in ((0, None), (1, 900), (1, None)))
    )
    assert 1.15 < planned / ordinary < 1.21 and unplanned / ordinary > 1.5


@pytest.mark.parametrize("kind", ["choice", "graded", "rank", "pick", "scale"])
@pytest.mark.parametrize(
    "table", [rows(), rankings().clear(), rankings().with_columns(excluded=True, criterion=pl.lit("x"))]
)
def test_a_study_without_counted_votes_lists_its_comparisons(table, kind):
    found = summarise(table, comparisons=[("a", "b")], questions=[Question("q", kind)], majority=True).on("q")
    assert [(each.name, each.votes, each.p_holm) for each in found.tests] == [("a vs b (q)", 0, None)]
    assert bool(found.differences) == (kind == "scale")
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_trial_is_excluded_whole_and_one_of_a_single_method_is_left_out():
    table = marked("rank", "r p a=1 b=2 c=3", "s p a=3 b=2 c=1", "t p a=1").with_columns(excluded=pl.int_range(7) == 4)
    found = summarise(table)
    assert (found.votes, found.excluded_votes, found.mean_ranks[0].mean_rank) == (1, 1, 1)
    assert "Left out: 1 trial with only one method." in found.notes


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (marked("rank", "r p a=1 b=2", "r p a=2 b=1").drop("trial"), "Rows 1 and 3 both hold “a”"),
        (marked("rank", "r p a=1 b=2").with_columns(rating=3), "fill both “rating” and “rank”"),
        (marked("rating", "r p a=1 b=7").with_columns(rating_max=5), "from 1 to 7, but their scale from 1 to 5"),
        (marked("rating", "r p a=1").with_columns(rating=pl.lit("good")), "Row 1 has the rating 'good'"),
        (rows("r p a b left", "r q a b left").with_columns(margin=pl.Series([2, None])), "Vote 2 has no margin"),
        (rows("r p a b left").with_columns(margin=3), "Vote 1 has the margin 3"),
    ],
)
def test_a_table_that_makes_no_sense_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        summarise(table)


def test_the_curve_sets_each_method_against_the_baseline_in_the_order_given():
    votes = with_counts([("late", "base", 70, 30), ("base", "early", 60, 40), ("late", "early", 5, 5)])
    found = summarise(votes, comparisons=[("base", "early"), ("next", "base"), ("late", "base")], baseline="base")
    early, late = curve(found)
    assert (early.method, early.value, late.method, late.value) == ("early", pytest.approx(0.4), "late", 0.7)
    assert early.ci == (1 - found.comparisons[0].ci[1], 1 - found.comparisons[0].ci[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_any_small_table_gives_finite_results_whose_intervals_hold_their_estimates(seed):
    rng = np.random.default_rng(seed)
    size, raters, prompts = (int(rng.choice(sizes)) for sizes in ([1, 2, 5, 40], [1, 2, 9], [1, 2, 9]))
    table = [rankings, picks, ratings, graded][seed % 4](size, raters=raters, prompts=prompts, seed=seed)
    if "rank" in table:
        table = table.with_columns(pl.col("rank") // int(rng.choice([1, 2, 9])))
    table = table.with_columns(excluded=pl.col("rater").cast(pl.String).str.ends_with("1"))
    table = table.drop([[], ["rater"], ["prompt"]][seed % 3])
    found = examine(table, majority=True, live=seed % 5 == 0, identical={("a", "b"): (int(rng.integers(4)), 3)})
    summary = json.loads(json.dumps(found.summary.to_dict(), allow_nan=False))
    majorities = [each["majority"] for each in summary["comparisons"]]
    for each in [
        *majorities,
        *(row for name in ("means", "differences", "mean_ranks", "picks") for row in summary[name]),
    ]:
        for name in ("rate", "mean", "difference", "mean_rank", "share"):
            for prefix in ("", "overall_"):
                if each.get(prefix + name) is not None:
                    low, high = each[f"{prefix}ci"]
                    assert low - 1e-9 <= each[prefix + name] <= high + 1e-9
    assert all(len(each.rows) == each.data.height for each in all_tables(found))
