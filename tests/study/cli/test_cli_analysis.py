"""`analyze` and `plan`, which need no study."""

import json
import re

import polars as pl
import pytest
from typer.testing import CliRunner

from analysis import InputError
from study.cli import app
from study.errors import UserError
from tests.support.answers import graded, picks, rankings, ratings
from tests.support.votes import PUBLISHED, rows, tournament, with_counts


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def saved(tmp_path):
    def save(votes):
        votes.write_csv(tmp_path / "votes.csv")
        return tmp_path / "votes.csv"

    return save


def test_reconstructed_counts_give_the_published_table_without_django_or_a_database(diptych, saved):
    diptych.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = diptych.attempt("analyze", saved(with_counts(PUBLISHED)), "--json")
    found = json.loads(done.stdout)
    gains = {(each["a"], each["b"]): 100 * each["relative_improvement"] for each in found["comparisons"]}
    for a, b, _, _, published in PUBLISHED:
        assert f"{gains[a, b]:.{len(published.split('.')[1])}f}" == published
    assert (found["votes"], found["raters"], [len(group) for group in found["rankings"]]) == (5093, 68, [5, 3])
    assert "polars" in done.stderr and not re.search(r"\| +(django|matplotlib)$", done.stderr, re.MULTILINE)
    assert not diptych.home.exists()


def test_an_unknown_choice_ends_with_a_sentence_that_names_the_row(diptych, saved):
    done = diptych.attempt("analyze", saved(rows("r p x y left", "r p x y perhaps")), "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: votes.csv, row 3: “perhaps”")


def test_columns_are_mapped_and_what_could_not_be_accounted_for_is_said(saved):
    path = saved(tournament().drop("prompt").rename({"rater": "Turker", "choice": "pick"}))
    found = json.loads(run("analyze", path, "--columns", "rater=Turker, choice=pick", "--json"))
    assert (found["raters"], found["prompts"]) == (tournament()["rater"].n_unique(), None)
    assert "The votes name no prompt" in run("analyze", path, "--columns", "rater=turker", "--columns", "choice=pick")
    with pytest.raises(UserError, match="“pick” does not"):
        run("analyze", path, "--columns", "pick")


def test_the_table_fits_eighty_columns_with_numbers_whole_and_names_as_text(saved):
    names = ["[red]x[/red]", "\x1b[2Jclear", "long" * 15]
    printed = run("analyze", saved(tournament(30_000, names)))
    assert max(map(len, printed.splitlines())) <= 80
    assert "[red]x[/red]" in printed and "\x1b" not in printed and "…" not in printed
    assert len(re.findall(r"\d% +\[[\d.]+, [\d.]+\] +\+[\d.]+% +\d+–\d+–\d+ +<?[\d.]+", printed)) == 3


def test_a_long_table_is_cut_unless_all_is_asked_for(saved):
    path = saved(with_counts([("hub", f"m{number}", 2, 1) for number in range(70)]))
    assert "60 busiest of 70 comparisons" in run("analyze", path)
    assert run("analyze", path, "--all").count("hub vs") == 70


def test_live_intervals_come_from_the_option_or_the_file_and_tables_can_be_written(saved, tmp_path):
    votes = tournament(methods="ab").drop("category")
    ordinary, live = (json.loads(run("analyze", saved(votes), "--json", *more)) for more in ([], ["--live"]))
    assert live["comparisons"][0]["ci"][0] < ordinary["comparisons"][0]["ci"][0]
    assert json.loads(run("analyze", saved(votes.with_columns(live=True)), "--json", "--out", tmp_path)) == live
    assert pl.read_csv(tmp_path / "tables/comparisons.csv")["ci_low"][0] == live["comparisons"][0]["ci"][0]


def test_several_files_with_their_own_words_and_criteria(tmp_path):
    for name, criterion, wins in (("a.csv", "fit", 173), ("b.csv", "looks", 27)):
        words = pl.col("choice").replace({"left": "1", "right": "A=B?"})
        votes = with_counts([("x", "y", wins, 200 - wins)], seed=wins)
        votes.with_columns(words, criterion=pl.lit(criterion), response_ms=50).write_csv(tmp_path / name)
    command = ["analyze", tmp_path / "a.csv", tmp_path / "b.csv", "--choices", "1=left,A=B?=right"]
    found, printed = json.loads(run(*command, "--json", "--planned-votes", 200)), run(*command)
    assert [(each["criterion"], each["win_rate"]) for each in found["comparisons"]] == [
        ("fit", 0.865),
        ("looks", 0.135),
    ]
    assert (found["live"], found["planned_votes"], found["agreement"], len(found["agreements"])) == (True, 200, None, 2)
    assert printed.startswith("Most votes were hasty") and re.search(r"x vs y \(looks\) +13.5%", printed)


def test_a_plan_states_its_size_and_its_assumptions():
    options = ["plan", "--win-rate", 0.75, "--comparisons", 2, "--votes-per-rater", 10, "--clickers", 0.2]
    found, printed = json.loads(run(*options, "--json")), " ".join(run(*options).split())
    assert found["feasible"] and found["votes"] == 10 * found["raters"] == 2 * found["votes_per_comparison"]
    assert f"Plan for {found['raters']} raters and {found['votes']} votes" in printed
    assert f"target_votes = {found['votes']} under [voting]" in printed
    assert "20% of raters choose at random" in printed and "not fitted to real votes" in printed


def test_ratings_are_printed_as_means_and_differences_on_the_scale_that_is_given(saved):
    table = ratings().drop("rating_max")
    best = table.filter(method="a")["rating"].mean()
    printed = run("analyze", saved(table), "--baseline", "c")
    assert "1,200 ratings by 40 raters" in printed and re.search(rf"\na +{best:.2f} +\[", printed)
    assert re.findall(r"\n(. vs .) +\+", printed) == ["a vs c", "b vs c"] and "taken to run from 1 to 5" in printed
    found = json.loads(run("analyze", saved(table), "--scale", "0-10", "--json"))
    assert (found["means"][0]["mean"], found["means"][0]["scale"], found["notes"]) == (best, [0, 10], [])
    with pytest.raises(UserError, match="“five” does not"):
        run("analyze", saved(table), "--scale", "five")
    with pytest.raises(InputError, match=r"Nothing is compared with “d”\. The methods are a, b and c"):
        run("analyze", saved(table), "--baseline", "d")


@pytest.mark.parametrize(("simulate", "header"), [(rankings, "Mean rank"), (picks, "Picked"), (graded, "A slightly")])
def test_each_kind_has_its_table_within_eighty_columns(saved, simulate, header):
    printed = run("analyze", saved(simulate(methods=["[red]x[/red]", "\x1b[2Jclear", "long" * 15, "d"])), "--majority")
    assert header in printed and printed.count("by majority") == 6
    assert max(map(len, printed.splitlines())) <= 80 and "\x1b" not in printed and "…" not in printed


def test_checkpoints_are_set_against_a_baseline_in_the_order_of_their_numbers(saved):
    path = saved(with_counts([(f"step-{step}", "base", 10, 20) for step in (1000, 200, 30)]))
    found = json.loads(run("analyze", path, "--baseline", "base", "--json"))
    assert [each["a"] for each in found["comparisons"]] == ["step-30", "step-200", "step-1000"]


def test_a_plan_for_ratings_speaks_of_their_difference():
    printed = " ".join(run("plan", "--kind", "scale", "--difference", 1.5, "--votes-per-rater", 4).split())
    assert "(each a rating)" in printed and "detects a difference of 1.5" in printed and "win rate" not in printed
    with pytest.raises(UserError, match="--difference is for --kind scale"):
        run("plan", "--difference", 1)
