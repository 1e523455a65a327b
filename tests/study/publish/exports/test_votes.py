import csv
import json
from datetime import UTC, datetime

import evalica
import pytest

from analysis import summarise
from analysis.votefiles import read_votes
from study.actions import raters, states
from study.queries.results import results
from tests.support.exports import ALL_CHOICES, vote


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_a_row_for_each_vote_as_it_was_cast(make_study, visitor, exported, monkeypatch):
    monkeypatch.setattr("study.publish.exports.contents.SLICE", 5)
    study = make_study(voting=ALL_CHOICES)
    cast = vote(visitor, 2)
    raters.exclude(study.raters.earliest("id"), "careless")
    images = study.methods.values_list("name", "outputs__prompt__key", "outputs__image__sha256")
    hashes = {(method, prompt): sha256 for method, prompt, sha256 in images}
    for rows in (csv_rows(exported(study, "csv")), records(exported(study, "jsonl"))):
        assert list(rows[0])[:5] == ["rater", "prompt", "left", "right", "choice"]
        assert [(row["left"], row["right"], int(row["prompt"][1:]), row["choice"]) for row in rows] == cast
        assert [row["exclusion_reason"] or None for row in rows] == ["excluded by a researcher"] * 6 + [None] * 6
        for row in rows:
            assert row["prompt_text"] == f"scene number {row['prompt'][1:]}"
            assert row["left_image"] == hashes[row["left"], row["prompt"]]
            assert row["right_image"] == hashes[row["right"], row["prompt"]]
            assert study.created_at <= datetime.fromisoformat(row["time"]) <= datetime.now(UTC)
            assert row["simulated"] in (True, "true")


@pytest.mark.parametrize("closed", [False, True])
def test_analysing_an_export_gives_the_results(make_study, visitor, exported, closed):
    study = make_study(methods=3, prompts=4, compare=[["gamma", "alpha"], ["alpha", "beta"]], voting=ALL_CHOICES)
    vote(visitor, 5)
    raters.exclude(study.raters.first(), "careless")
    if closed:
        states.close_study(study)

    def figures(found):
        return {(c["a"], c["b"]): [c["wins"], c["losses"], c["ties"], c["win_rate"], *c["ci"]] for c in found}

    expected = figures(results(study).to_dict()["comparisons"])
    for format in ("csv", "jsonl"):
        read = read_votes(exported(study, format))
        found = figures(summarise(read.votes, comparisons=read.comparisons, live=read.live).to_dict()["comparisons"])
        assert found == {pair: pytest.approx(numbers) for pair, numbers in expected.items()}


def test_evalica_reads_the_arena_export_and_ranks_alike(make_study, visitor, exported):
    import numpy as np
    import pandas as pd

    study = make_study(methods=3, voting=ALL_CHOICES)
    cast = vote(visitor, 4)
    raters.exclude(study.raters.latest("id"), "careless")
    battles = pd.read_json(exported(study, "arena"), lines=True)
    words = {"left": "model_a", "right": "model_b", "tie": "tie", "both_bad": "tie (bothbad)"}
    assert battles[["model_a", "model_b", "question_id", "winner"]].values.tolist() == [
        [left, right, f"p{prompt}", words[choice]] for left, right, prompt, choice in cast[:-18]
    ]
    assert battles["judge"].nunique() == 3
    assert battles["tstamp"].min() == pytest.approx(study.created_at.timestamp(), abs=600)
    sides = {"model_a": evalica.Winner.X, "model_b": evalica.Winner.Y}
    winners = [sides.get(winner, evalica.Winner.Draw) for winner in battles["winner"]]
    scores = np.log(evalica.bradley_terry(battles["model_a"], battles["model_b"], winners).scores)
    (ranking,) = results(study).to_dict()["rankings"]
    assert {each["method"]: each["score"] for each in ranking} == pytest.approx(dict(scores - scores.mean()), abs=1e-3)


def test_a_study_without_votes_gives_a_header(make_study, exported):
    study = make_study(opened=False)
    assert exported(study, "csv").read_text().startswith("rater,prompt,left,right,choice,")
    assert exported(study, "jsonl").read_text() == exported(study, "arena").read_text() == ""
