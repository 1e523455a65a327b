"""Paid panels: who is let in, how each visit ends, and who is paid."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from django.db.models import F

from benchmarks.installation import installed
from study.actions import dealing, raters, states, studies
from study.models import Rater, Trial
from study.publish.exports.payments import export_payments
from study.queries.payments import ids_to_approve, payment_list

PANEL = {"votes": 4, "completion_code": "C0DE"}


def link(name):
    return f"?PROLIFIC_PID={name}"


def payments(study):
    rows = csv.DictReader(export_payments(study).splitlines())
    return {row["panel_id"]: (row["status"], int(row["votes"]), row["approve"]) for row in rows}


def pass_over_all(rater, choice="skip"):
    while rater.trial:
        rater.answer(choice)
    return rater


@pytest.mark.parametrize("choice", ["skip", "broken", "report_left"])
def test_passing_over_everything_earns_nothing(make_study, visitor, choice):
    study = make_study(panel=PANEL)
    rater = pass_over_all(visitor().join(link("a")), choice)
    assert "You have not finished" in rater.page and "C0DE" not in rater.page and "Refresh" not in rater.response
    assert ("Go back to the skipped" in rater.page) == (choice != "report_left")
    states.close_study(study)
    assert "C0DE" not in rater.open().content.decode()
    assert payments(study) == {"a": ("skipped too many", 0, "no")}


def test_someone_who_skipped_too_many_can_go_back_and_finish(make_study, visitor):
    study = make_study(panel=PANEL)
    rater = visitor().join(link("a"))
    rater.answer("left")
    pass_over_all(rater)
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)"', rater.page)[1]
    rater.client.post(f"{rater.url}skipped", {"csrfmiddlewaretoken": token})
    rater.open()
    assert "2 of 4" in rater.page and "C0DE" in rater.finish().page
    assert payments(study) == {"a": ("complete", 4, "yes")}


@pytest.mark.parametrize("skips, status", [(2, "complete"), (3, "skipped too many")])
def test_a_fifth_may_be_skipped_when_there_are_no_other_pairs(make_study, visitor, skips, status):
    study = make_study(prompts=10, image_size=64, panel=PANEL | {"votes": 10})
    rater = visitor().join(link("a"))
    for _ in range(skips):
        rater.answer("skip")
    assert ("C0DE" in rater.finish().page) == (status == "complete")
    assert payments(study)["a"][0] == status


def test_closing_pays_those_who_were_at_work_and_not_those_who_had_left(make_study, visitor):
    study = make_study(panel=PANEL)
    crowd = {name: visitor().join(link(name)) for name in ("at-once", "long-ago", "slow", "at-work")}
    crowd["long-ago"].answer("left")
    Trial.objects.votes().update(answered_at=F("answered_at") - 3_600_000)
    crowd["at-work"].answer("left")
    states.close_study(study)
    crowd["slow"].answer("left"), crowd["long-ago"].answer("left")
    assert [name for name, rater in crowd.items() if b"C0DE" in rater.open().content] == ["slow", "at-work"]
    assert payments(study) == {
        "at-once": ("left early", 0, "no"),
        "long-ago": ("left early", 1, "no"),
        "slow": ("study closed first", 0, "yes"),
        "at-work": ("study closed first", 1, "yes"),
    }
    assert ids_to_approve(payment_list(study)) == ["slow", "at-work"]


def test_after_reopening_those_with_the_code_keep_it_and_the_others_go_on(make_study, visitor):
    study = make_study(panel=PANEL)
    told, unaware, away = (visitor().join(link(name)) for name in "abc")
    told.answer("left"), unaware.answer("left")
    states.close_study(study)
    told.open()
    states.open_study(study)
    for rater in (told, unaware, away):
        rater.open()
    assert "C0DE" in told.page and away.trial and unaware.trial
    unaware.finish()
    assert payments(study) == {
        "a": ("study closed first", 1, "yes"),
        "b": ("complete", 4, "yes"),
        "c": ("incomplete", 0, "no"),
    }


@pytest.mark.parametrize(
    "later", [{}, {"panel": {"parameter": "id", "votes": 2, "completion_url": "https://new.example/{id}"}}]
)
def test_raters_keep_the_quota_code_and_way_back_that_they_joined_under(make_study, visitor, later):
    make_study(panel=PANEL)
    visitor().join(link("a")).answer("left")
    study = make_study(**later)
    rater = visitor()
    rater.open(link("a"))
    assert "2 of 4" in rater.page and "C0DE" in rater.finish().page
    assert rater.response["Refresh"] == "20; url=https://app.prolific.com/submissions/complete?cc=C0DE"
    assert payments(study) == {"a": ("complete", 4, "yes")}


def test_new_pairs_do_not_take_the_code_from_someone_who_has_finished(make_study, visitor):
    make_study(prompts=2, panel=PANEL)
    rater = visitor().join(link("a")).finish()
    make_study(prompts=2, methods=3, panel=PANEL)
    assert b"C0DE" in rater.open().content


def test_a_pause_hides_neither_the_code_nor_withdraw(make_study, visitor):
    study = make_study(panel=PANEL)
    finished, halfway, just_done = (visitor().join(link(name)) for name in "abc")
    finished.finish(), halfway.answer("left")
    for card in just_done.hand()["cards"]:
        just_done.send(card["trial"], "left")
    states.pause_study(study)
    for rater in (finished, halfway, just_done):
        assert b"Withdraw and erase" in rater.open().content
        assert ("C0DE" in rater.page) == (rater is not halfway)
    assert "You have withdrawn" in halfway.withdraw().page and "return your submission" in halfway.page
    assert "C0DE" in finished.withdraw().page
    assert payments(study) == {"a": ("withdrawn", 0, "yes"), "b": ("withdrawn", 0, "no"), "c": ("complete", 4, "yes")}


@pytest.mark.parametrize(
    "panel, ending",
    [
        ({}, "/?PROLIFIC_PID={{%PROLIFIC_PID%}}"),
        ({"parameter": "participantId"}, "/s/trial/"),
        ({"parameter": "id"}, "/?id=%SURVEY_CODE%"),
        ({"parameter": "who", "completion_url": "https://app.prolific.com/x"}, "/?who={{%PROLIFIC_PID%}}"),
    ],
)
def test_the_printed_link_has_the_panels_own_placeholder_and_is_refused_unfilled(make_study, visitor, panel, ending):
    study = make_study(panel=PANEL | panel)
    assert study.link.endswith(ending)
    assert visitor().open(study.link.removeprefix("/s/trial/")).status_code == 400


def test_a_placeholder_is_no_id_and_does_not_go_on_as_the_last_participant(make_study, visitor):
    make_study(panel=PANEL | {"parameter": "id"})
    rater = visitor().join("?id=1234")
    for word in ("ID", "id", "XXXX", "SURVEY_CODE", "participant_id", "[id]", "${e://Field/id}", "undefined", "%00"):
        assert rater.open(f"?id={word}").status_code == 400, word
    assert Rater.objects.count() == 1


def test_a_participant_can_decline_and_is_never_invited_to_pause(make_study, visitor):
    make_study(panel=PANEL, voting={"access_code": "x"})
    rater = visitor()
    welcome = rater.open(link("a")).content.decode()
    assert "I do not agree" in welcome and "Pause whenever" not in welcome
    assert "return your submission" in rater.join(link("a"), decline="yes").page
    assert not Rater.objects.exists()
    assert "come back" not in rater.join(link("a"), code="x").page + rater.open("withdraw").content.decode()


def test_nobody_is_taken_from_a_code_that_the_way_back_does_not_carry(make_study, visitor):
    make_study(panel=PANEL | {"completion_url": "https://panel.example/done"})
    rater = visitor().join(link("a")).finish()
    assert "C0DE" in rater.page and "panel.example/done" in rater.page and "Refresh" not in rater.response


def test_the_payment_list_says_nothing_of_checks_or_exclusion(make_study, visitor):
    study = make_study(panel=PANEL, checks={"count": 2, "exclude_after": 1})
    visitor().join(link("a")).finish()
    raters.exclude(Rater.objects.get(), "careless")
    assert export_payments(study).splitlines()[0] == "panel_id,status,votes,approve,started_at,finished_at"
    assert ids_to_approve(payment_list(study)) == ["a"]


def test_a_hand_that_is_taken_away_as_it_is_dealt_does_not_end_the_visit(make_study, visitor, monkeypatch):
    study = make_study(panel=PANEL)
    read_cards = dealing._cards

    def after_a_new_question(rater):
        monkeypatch.undo()
        studies.update_study(study, study.pool, study.rules.model_copy(update={"question": "Which is blue?"}))
        return read_cards(rater)

    monkeypatch.setattr(dealing, "_cards", after_a_new_question)
    rater = visitor().join(link("a"))
    assert rater.trial and "Which is blue?" in rater.page
    assert payments(study) == {"a": ("incomplete", 0, "no")}


def test_participants_of_format_1_keep_their_status_and_the_command_prints_whom_to_approve(tmp_path):
    stored = Path(__file__).parents[2] / "stored/format-1"
    before = list(csv.DictReader(json.loads((stored / "expected.json").read_text())["payments"].splitlines()))
    with installed(tmp_path) as installation:
        shutil.unpack_archive(stored / "home.zip", installation.home)
        after = csv.DictReader(installation.run("raters", "payments", "trial").splitlines())
        ids = installation.run("raters", "payments", "trial", "--ids").split()
    assert [(row["panel_id"], row["status"]) for row in after] == [(row["panel_id"], row["status"]) for row in before]
    assert ids == [row["panel_id"] for row in before if row["status"] == "complete"] != []
