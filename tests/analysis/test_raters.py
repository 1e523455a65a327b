import evalica
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analysis import InputError, agreement, agreements, describe_raters, influence, read_votes, summarise
from analysis.raters import crowd_warnings
from tests.support.votes import rows, tournament


def evalica_alpha(votes):
    pairs = {(each.a, each.b) for each in summarise(votes).comparisons}
    ratings = {}
    for vote in votes.iter_rows(named=True):
        pair = (
            (vote["left"], vote["right"]) if (vote["left"], vote["right"]) in pairs else (vote["right"], vote["left"])
        )
        value = pair.index(vote[vote["choice"]]) if vote["choice"] in ("left", "right") else 2
        ratings.setdefault(f"{vote['prompt']} {pair}", {}).setdefault(vote["rater"], value)
    return evalica.alpha(pd.DataFrame(ratings)).alpha


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3]))
def test_alpha_matches_evalica(seed, ties):
    votes = tournament(120, "abc", ties=ties, seed=seed)
    assert agreement(votes).alpha == pytest.approx(evalica_alpha(votes))


def test_alpha_matches_evalica_on_real_crowd_votes(real_data):
    votes = read_votes(real_data / "llmfao" / "crowd-comparisons.csv").votes
    assert agreement(votes).alpha == pytest.approx(evalica_alpha(votes), abs=1e-9)


def test_agreement_is_about_methods_and_needs_two_raters_on_an_item():
    agreeing = rows("r p a b left", "s p b a right", "r q a b right", "s q b a left", "r alone a b left")
    assert vars(agreement(agreeing)) == {"alpha": 1, "items": 2, "level": "nominal"}
    for votes in (agreeing.filter(rater="r"), agreeing.drop("rater"), agreeing.filter(prompt="p"), rows()):
        assert agreement(votes).alpha is None


def test_influence_finds_the_rater_whose_absence_matters_most():
    votes = tournament(methods="abc")
    found = influence(votes)
    assert len(found) == 3
    for each in found:
        without = {
            str(rater): summarise(votes.remove(rater=rater), comparisons=[(each.a, each.b)]).comparisons[0].win_rate
            for rater in votes["rater"].unique()
        }
        assert each.rater == max(without, key=lambda rater: abs(without[rater] - each.win_rate))
        assert each.win_rate_without == pytest.approx(without[each.rater])
    assert influence(tournament(raters=1)) == influence(rows()) == []


def test_hasty_and_one_sided_raters_are_flagged_and_nobody_is_dropped():
    votes = rows(
        *["lefty p a b left"] * 18,
        *["lefty p a b right"] * 2,
        *["quick p a b left", "quick p a b right"] * 6,
        *["new p a b tie"] * 3,
    )
    times = pl.col("rater").replace_strict({"lefty": 3000, "quick": 400, "new": 300})
    table = describe_raters(votes.with_columns(response_ms=times, excluded=pl.col("rater") == "quick"))
    assert table.drop("side_p").rows() == [
        ("lefty", 20, False, 3000, 0.9, True, False),
        ("quick", 12, True, 400, 0.5, False, True),
        ("new", 3, False, 300, None, False, False),
    ]
    assert table["side_p"].to_list() == pytest.approx([stats.binomtest(18, 20).pvalue, 1, 1])
    assert describe_raters(votes)["median_ms"].to_list() == [None] * 3


def test_each_criterion_has_its_own_agreement_and_influence():
    parts = {name: tournament(methods="ab", seed=seed) for seed, name in enumerate(["fit", "looks"])}
    votes = pl.concat(part.with_columns(criterion=pl.lit(name)) for name, part in parts.items())
    assert agreements(votes) == {name: agreement(part) for name, part in parts.items()}
    assert [(each.criterion, each.rater) for each in influence(votes)] == [
        (name, influence(part)[0].rater) for name, part in parts.items()
    ]
    with pytest.raises(InputError, match="several criteria"):
        agreement(votes)


@pytest.mark.parametrize(
    ("raters", "warning"),
    [
        ([(2, 1, False)] * 11 + [(2, 2, False)] * 3, "The raters who count missed 17 of 28 attention checks"),
        ([(8, 5, True)] * 9 + [(8, 2, False)], "The raters missed 47 of 80"),
        ([(8, 5, True)] * 2 + [(8, 0, False)] * 8, None),
        ([(2, 1, False)], None),
        ([(0, 0, False)], None),
    ],
)
def test_a_crowd_whose_checks_are_near_chance_is_warned_of(raters, warning):
    checks = pl.DataFrame(raters, schema=["checks", "checks_missed", "excluded"], orient="row")
    found = crowd_warnings(rows(), checks)
    assert [each.startswith(warning) for each in found] == ([True] if warning else [])


def test_hasty_votes_are_pooled_over_visits_too_short_to_be_flagged():
    votes = rows(*(f"r{number // 4} p a b left" for number in range(40)))
    votes = votes.with_columns(response_ms=pl.Series([50] * 24 + [4000] * 16))
    assert not describe_raters(votes)["hasty"].any()
    assert "24 of the 40" in crowd_warnings(votes)[0]
    assert crowd_warnings(votes.with_columns(excluded=pl.int_range(40) < 8)) == []
