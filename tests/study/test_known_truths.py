"""Simulated raters with a known truth go through the site. Results recover it, and `analyze` agrees on the export."""

import json
import random
from math import exp

import pytest

from study.queries import screening
from study.workers import background
from tests.support.reports import Commands

Q = {"question": "Which?"}
WORTH = {"alpha": 1.5, "beta": 1.0, "gamma": 0.0, "delta": -1.0}
TABLES = ("comparisons", "rankings", "means", "differences", "mean_ranks", "picks", "agreements")


def win_rate(a, b):
    return 1 / (1 + exp(WORTH[b] - WORTH[a]))


@pytest.fixture
def chance(monkeypatch):
    """Dealing is seeded too, so that a run does not depend on which rater gets what."""
    monkeypatch.setattr("study.actions.dealing.chance", random.Random(1))
    return random.Random(0)


@pytest.fixture
def run_study(make_study, visitor, tmp_path, monkeypatch):
    """Returns the results. `judge` gives the choices for the methods that a trial shows."""
    commands = Commands(tmp_path / "trial", monkeypatch)

    def run(judge, raters=12, **keys):
        make_study(**keys)
        for _ in range(raters):
            visitor().join().work(lambda shown: judge([method for method, _ in shown]))
        if "votes_per_pair" not in keys.get("voting", {}):
            commands.run("close", "trial")
        commands.run("export", "trial", "--out", tmp_path / "votes.csv")
        results = commands.results()
        analysed = json.loads(commands.run("analyze", tmp_path / "votes.csv", "--json"))
        assert results["state"] == "closed"
        for table in TABLES:
            assert rounded(by_name(analysed[table])) == rounded(by_name(results[table])), table
        return results

    return run


def by_name(rows):
    """A file's comparisons come in the order of their names, and a study's in its own."""
    return sorted(rows, key=lambda row: (row["a"], row["b"]) if "a" in row else ())


def rounded(value):
    """Without the share of identical pairs, which a file of votes does not know."""
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items() if key != "identical_share"}
    if isinstance(value, list):
        return [rounded(each) for each in value]
    return round(value, 9) if isinstance(value, float) else value


def best_first(methods, chance):
    """The places in an order drawn by the Plackett-Luce model, under which `win_rate` holds for every two."""
    return sorted(range(len(methods)), key=lambda place: chance.expovariate(exp(WORTH[methods[place]])))


def votes(row):
    return row["wins"] + row["losses"]


def assert_rates(results, truth, tolerance=0.12):
    assert results["comparisons"]
    for row in results["comparisons"]:
        assert row["win_rate"] == pytest.approx(truth(row), abs=tolerance)
        assert row["ci"][0] < row["win_rate"] < row["ci"][1]


def test_several_criteria(run_study, chance):
    truths = {"quality": 0.2, "fit": 0.85, "overall": 0.5}

    def judge(methods):
        return ["left" if (chance.random() < rate) == (methods[0] == "alpha") else "right" for rate in truths.values()]

    results = run_study(judge, prompts=16, criteria={"quality": Q | {"show_prompt": False}, "fit": Q, "overall": Q})
    assert [(row["criterion"], votes(row)) for row in results["comparisons"]] == [(name, 192) for name in truths]
    assert_rates(results, lambda row: truths[row["criterion"]])


def test_graded_with_a_reference(run_study, chance):
    shares, grades = [0.4, 0.2, 0.2, 0.15, 0.05], ["left_much", "left", "tie", "right", "right_much"]

    def judge(methods):
        return chance.choices(grades if methods[0] == "alpha" else grades[::-1], shares)

    criteria = {"edit": Q | {"kind": "graded", "show_reference": True}}
    results = run_study(judge, prompts=16, photos="sources", criteria=criteria)
    assert_rates(results, lambda row: 0.6 / 0.8)
    assert [grade["share"] for grade in results["comparisons"][0]["grades"]] == pytest.approx(shares, abs=0.1)


def test_ratings(run_study, chance):
    success = {"alpha": 0.8, "beta": 0.4}
    criteria = {"fit": Q | {"kind": "scale", "labels": list("abcde")}}
    results = run_study(
        lambda methods: str(1 + sum(chance.random() < success[methods[0]] for _ in range(4))),
        prompts=8,
        criteria=criteria,
    )
    assert {row["method"]: row["mean"] for row in results["means"]} == pytest.approx(
        {"alpha": 4.2, "beta": 2.6}, abs=0.3
    )
    (difference,) = results["differences"]
    assert difference["difference"] == pytest.approx(1.6, abs=0.4) and difference["ci"][0] > 0


def test_best_of_four(run_study, chance):
    voting = {"methods_per_trial": 4}
    results = run_study(lambda methods: str(best_first(methods, chance)[0] + 1), prompts=20, methods=4, voting=voting)
    shares = {method: exp(worth) / sum(map(exp, WORTH.values())) for method, worth in WORTH.items()}
    assert {row["method"]: row["share"] for row in results["picks"]} == pytest.approx(shares, abs=0.09)
    assert [row["method"] for row in results["rankings"][0]] == list(WORTH)


def test_rankings_of_three_among_four(run_study, chance):
    def judge(methods):
        return "".join(str(place + 1) for place in best_first(methods, chance))

    criteria, voting = {"order": Q | {"kind": "rank"}}, {"methods_per_trial": 3}
    results = run_study(judge, prompts=6, methods=4, criteria=criteria, voting=voting)
    assert [votes(row) for row in results["comparisons"]] == [144] * 6
    assert_rates(results, lambda row: win_rate(row["a"], row["b"]))
    ranks = {a: 1 + 2 / 3 * sum(win_rate(b, a) for b in WORTH if b != a) for a in WORTH}
    assert {row["method"]: row["mean_rank"] for row in results["mean_ranks"]} == pytest.approx(ranks, abs=0.15)


def test_samples_of_a_prompt_count_as_one_prompt(run_study, chance):
    results = run_study(
        lambda methods: ("left", "right")[best_first(methods, chance)[0]], prompts=6, voting={"samples": 3}
    )
    assert [(votes(row), row["prompts"]) for row in results["comparisons"]] == [(216, 6)]
    assert_rates(results, lambda row: win_rate("alpha", "beta"))


def test_votes_per_pair_and_the_majority(run_study, chance):
    def judge(methods):
        return "left" if (chance.random() < 0.75) == (methods[0] == "alpha") else "right"

    results = run_study(judge, raters=5, prompts=50, voting={"votes_per_pair": 5})
    (row,) = results["comparisons"]
    assert (votes(row), row["majority"]["items"]) == (250, 50)
    assert_rates(results, lambda row: 0.75, 0.08)
    assert row["majority"]["rate"] == pytest.approx(0.896, abs=0.1)  # Three or more of five, at 0.75 each.


def test_a_target_counts_trials_and_not_the_rows_of_their_answers(make_study, visitor):
    criteria, voting = {"order": Q | {"kind": "rank"}, "best": Q}, {"methods_per_trial": 3, "target_votes": 4}
    study = make_study(methods=3, criteria=criteria, voting=voting)
    visitor().join().work(lambda shown: ["123", "1"])
    study.refresh_from_db()
    assert study.state == "closed" and screening.counted_votes(study).count() in (4, 5)  # The last hand has two.


@pytest.mark.parametrize(("second", "state"), [("clear", "closed"), ("even", "open")])
def test_adaptive_dealing_stops_only_when_every_criterion_is_decided(make_study, visitor, second, state):
    def judge(shown):
        (method, prompt), _ = shown
        alpha, beta = ("left", "right") if method == "alpha" else ("right", "left")
        return [alpha, alpha if second == "clear" or prompt % 2 else beta]

    voting = {"adaptive": True, "target_votes": 500, "max_votes_per_rater": 4}
    study = make_study(prompts=40, criteria={"one": Q, "two": Q}, voting=voting)
    for _ in range(30):
        visitor().join().work(judge)
    background.stop_if_due(study)
    assert study.state == state
