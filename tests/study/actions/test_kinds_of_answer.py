"""Storing, refusing, undoing and reporting in trials of every kind, and how each kind misses an attention check."""

import json
import shutil

import pytest

from study.actions import applying, freezing, states
from study.common import sql
from study.config import studyfile
from study.models import Criterion, ImageReport, Output, Trial
from study.queries import answers, screening
from study.queries.votes import votes_frame
from tests.support.studies import write_study

Q = {"question": "Which?"}
FOUR = {"methods_per_trial": 4}
DESIGNS = {
    "criteria": {"criteria": {"a": Q, "b": Q | {"kind": "graded"}, "c": Q}},
    "best": {"voting": FOUR | {"allow_ties": True}},
    "rank": {"criteria": {"a": Q | {"kind": "rank"}}, "voting": FOUR},
    "scale": {"criteria": {"a": Q | {"kind": "scale", "labels": ["1", "2", "3"]}}},
}
# Two answers that each design takes, and some that it does not.
ANSWERS = {
    "criteria": (
        ["left", "right_much", "right"],
        ["left", "tie", "left"],
        ["left", ["left"] * 4, ["tie"] * 3, ["left_much"] * 3, ["left", "skip", "left"], "report_3"],
    ),
    "best": ("4", "tie", ["left", "5", "0", "both_bad", "1234", "report_5", []]),
    "rank": ("3142", "1234", ["123", "1123", "12345", "1", "tie", "1" * 500]),
    "scale": ("3", "1", ["0", "4", "left", "tie", "report_2"]),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_an_answer_is_one_update_and_can_be_repeated_undone_or_a_report(
    make_study, visitor, monkeypatch, django_assert_num_queries, design
):
    study = make_study(methods=4, prompts=3, **DESIGNS[design])
    one, other, refused = ANSWERS[design]
    rater = visitor().join()
    first, second, *_ = rater.hand()["cards"]
    assert {rater.send(first["trial"], choice) for choice in refused} == {"not offered"}
    assert not Trial.objects.exclude(state="pending").exists()

    statements, run = [], sql.run
    with monkeypatch.context() as patch, django_assert_num_queries(0):
        patch.setattr(sql, "run", lambda statement, params: statements.append(statement) or run(statement, params))
        patch.delattr(freezing, "lock")
        assert rater.send(first["trial"], one) == "stored"
    assert [statement.split()[0] for statement in statements] == ["UPDATE"]

    stored = votes_frame(study)
    rater.send(first["trial"], other)
    assert votes_frame(study).equals(stored)
    assert rater.send(first["trial"], "", undo=first["trial"]) == "undone"
    assert votes_frame(study).is_empty()
    again = rater.hand()["cards"][0]
    assert again["images"] == first["images"] and rater.send(again["trial"], other) == "stored"

    method, prompt = rater.shown(second)[-1]
    assert rater.send(second["trial"], f"report_{answers.places(len(second['images']))[-1]}") == "stored"
    assert ImageReport.objects.get().image == Output.objects.get(method__name=method, prompt__key=f"p{prompt}").image
    assert rater.send(second["trial"], "", undo=second["trial"]) == "undone"
    assert not ImageReport.objects.exists()


def test_identical_images_are_shown_once_and_share_the_answer(visitor, tmp_path):
    file = write_study(tmp_path, methods=4, prompts=1, **DESIGNS["rank"])
    shutil.copy(tmp_path / "alpha/p1.png", tmp_path / "delta/p1.png")
    study = applying.apply(studyfile.read(file)).study
    states.open_study(study)
    rater = visitor().join()
    (card,) = rater.hand()["cards"]
    shown = [method for method, _ in rater.shown(card)]
    assert sorted(shown) == ["alpha", "beta", "gamma"]
    assert rater.send(card["trial"], "1234") == "not offered"
    assert (
        rater.send(card["trial"], "".join(str(shown.index(name) + 1) for name in ("beta", "alpha", "gamma")))
        == "stored"
    )
    assert dict(votes_frame(study).select("method", "rank").rows()) == {"beta": 1, "alpha": 2, "delta": 2, "gamma": 4}


def test_a_report_of_a_grid_is_about_its_samples_and_keeps_them_from_that_rater(make_study, visitor):
    make_study(methods=3, prompts=1, voting={"samples": 2, "grid": True})
    rater = visitor().join()
    card = rater.hand()["cards"][0]
    rater.send(card["trial"], "report_left")
    method = Output.objects.filter(image__in=ImageReport.objects.values("image")).values_list("method", flat=True)
    assert len(method) == 2 and len(set(method)) == 1
    (remaining,) = rater.hand()["cards"]
    assert card["images"][0] not in remaining["images"]
    rater.send(card["trial"], "", undo=card["trial"])
    assert len(rater.hand()["cards"]) == 3 and not ImageReport.objects.exists()


@pytest.mark.parametrize("design", DESIGNS)
def test_attention_checks_exclude_who_prefers_the_wrong_images_and_nobody_else(make_study, visitor, design):
    def answer(card, honest):
        trial = Trial.objects.get(ticket=int(card["trial"], 16))
        if design == "scale":
            return "3" if (trial.item.right_slot == 0) == honest else "1"
        order = sorted(range(len(trial.layout)), key=lambda place: (trial.layout[place] == "0") != honest)
        ranking = "".join(str(place + 1) for place in order)
        return {"rank": ranking, "best": ranking[0]}.get(design) or [answers.SIDES[order[0]]] * 3

    study = make_study(methods=4, prompts=6, checks={"count": 2, "exclude_after": 2}, **DESIGNS[design])
    for honest in (True, False):
        rater = visitor().join()
        for card in rater.hand()["cards"]:
            assert rater.send(card["trial"], answer(card, honest)) == "stored"
    assert [tally for _, tally in sorted(screening.check_tallies(study).items())] == [(2, 0), (2, 2)]
    assert list(screening.exclusions(study)) == [study.raters.latest("id").pk]


def criterion(kind, **options):
    return Criterion(kind=kind, options={"allow_ties": True, "allow_both_bad": True, "labels": "12345"} | options)


@pytest.mark.parametrize(
    ("kind", "layout", "right_slot", "passes", "misses"),
    [
        ("choice", "10", 0, ["right", "both_bad"], ["left", "tie"]),
        ("graded", "10", 0, ["right", "right_much"], ["left", "left_much", "tie"]),
        ("choice", "201", 0, ["2", "both_bad"], ["1", "3", "tie"]),
        ("rank", "201", 0, ["213", "231"], ["123", "321"]),
        ("scale", "0", 0, ["3", "4", "5"], ["1", "2"]),
        ("scale", "0", 1, ["1", "2", "3"], ["4", "5"]),
    ],
)
def test_how_each_kind_misses_a_check(kind, layout, right_slot, passes, misses):
    asked = [criterion(kind)]
    for choice in passes + misses:
        stored = answers.encode(asked, [choice]).answers
        assert answers.misses_check(asked, layout, stored, right_slot, False) == (choice in misses), choice


def test_a_check_is_missed_on_most_criteria_and_a_supplied_one_only_where_the_prompt_shows():
    def misses(places, supplied):
        return answers.misses_check(asked, "01", json.dumps(places), 0, supplied)

    asked = [criterion("choice", show_prompt=False), criterion("choice", show_prompt=False), criterion("choice")]
    assert [misses(places, False) for places in ([0, 0, 1], [1, 1, 0])] == [False, True]
    assert [misses(places, True) for places in ([0, 0, 1], [1, 1, 0])] == [True, False]
