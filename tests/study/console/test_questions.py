"""Criteria, samples, a baseline, practice and a survey, set up on the Settings page and under New study."""

import io
import random
from importlib.resources import files

import pytest

from study.actions import sharing
from study.config import studyfile
from study.console.forms.studies import DESIGNS
from study.models import Role, Study
from tests.support.console import upload, zipped
from tests.support.studies import picture

SETTINGS = "studies/trial/settings/"
MORE = "Add questions, or change the kind"
TWO = {"looks": {"question": "Nicer?", "show_prompt": False}, "fit": {"question": "Closer?", "kind": "graded"}}


def rules():
    return Study.objects.get().rules


def row(prefix, **fields):
    return {f"{prefix}-{name}": value for name, value in fields.items()}


def test_one_question_grows_into_three_criteria_in_any_order(ada, own_study):
    own_study(opened=False, photos="photos")
    ada.get(SETTINGS).press(MORE, **{"rules-question": "Closer?", "rules-title": "Typed before"})
    ada.press("Add a criterion").press("Add a criterion", **row("criteria-1", name="edit", question="Better edit?"))
    assert not ada.cells(".error") and "not saved yet" in ada.text and not rules().criteria
    ada.press("Move criterion 3 up", **row("criteria-2", name="looks", question="Nicer?", show_prompt=None))
    assert "put the criteria that hide the prompt first" in ada.press("Save").text and not rules().criteria
    ada.press("Move criterion 2 up").press("Save", **row("criteria-1", kind="graded", show_reference="on"))
    assert [tuple(each.model_dump().values()) for each in rules().asked] == [
        ("Nicer?", "choice", False, False, [], "looks"),
        ("Closer?", "choice", True, False, [], "preference"),
        ("Better edit?", "graded", True, True, [], "edit"),
    ]
    assert rules().title == "Typed before"
    assert ada.cells("[data-asked] small")[0] == "looks: the better of two; without the prompt"


@pytest.mark.parametrize("seed", range(3))
def test_rows_are_saved_as_the_buttons_left_them(ada, own_study, seed):
    names, chance = ["a", "b", "c"], random.Random(seed)
    own_study(opened=False, prompts=1, criteria={name: {"question": f"{name}?"} for name in names})
    ada.get(SETTINGS)
    for step in range(6):
        at = chance.randrange(1, len(names))
        verb = chance.choice(["up", "down", "add", "remove" if len(names) > 2 else "add"])
        if verb == "add":
            names.append(f"new{step}")
            field = ada.press("Add a criterion").page.select("#criteria [name$=-name]")[-1]
            field["value"] = names[-1]
            ada.page.select("#criteria [name$=-question]")[-1]["value"] = f"{names[-1]}?"
        elif verb == "remove":
            ada.press(f"Remove criterion {at}")
            del names[at - 1]
        else:
            ada.press(f"Move criterion {at + (verb == 'up')} {verb}")
            names[at - 1], names[at] = names[at], names[at - 1]
    ada.press("Save")
    assert [(each.name, each.question) for each in rules().asked] == [(name, f"{name}?") for name in names]


def test_removing_every_criterion_leaves_one_plain_question(ada, own_study):
    own_study(opened=False, criteria=TWO)
    ada.get(SETTINGS).press("Remove criterion 1").press("Remove criterion 1")
    ada.press("Save", **{"rules-question": "Which?"})
    assert (rules().criteria, rules().question) == ({}, "Which?")


def test_a_rating_shows_one_image_without_being_told_and_back(ada, own_study):
    study = own_study(opened=False)
    ada.get(SETTINGS).press(MORE).press("Save", **row("criteria-0", kind="scale", labels="Yes"))
    assert ada.cells(".error") == ["A rating needs two or more labels, such as No and Yes."]
    ada.press("Save", **row("criteria-0", labels=" No\r\n\r\nYes, fully \r\n"))
    assert rules().asked[0].labels == ["No", "Yes, fully"] and list(study.arms().values()) == [("alpha",), ("beta",)]
    ada.get(SETTINGS).press("Save", **row("criteria-0", kind="choice"))
    assert not rules().asked[0].labels and list(study.arms().values()) == [("alpha", "beta")]


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"voting-methods_per_trial": "3"}, "needs voting.methods_per_trial to be 2, not 3"),
        ({"voting-grid": "on"}, "grid shows 2 to 9 samples"),
        ({"voting-votes_per_pair": "3", "voting-target_votes": "9"}, "keep one of them"),
        ({"criteria-1-name": "LOOKS"}, "the same name"),
        ({"criteria-1-name": ""}, "required"),
        ({"criteria-0-kind": "scale", "criteria-0-labels": "No\nYes"}, "make two studies of them"),
        ({"rules-baseline": "nobody"}, "valid choice"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason_and_loses_nothing(ada, own_study, change, reason):
    own_study(opened=False, prompts=1, criteria=TWO)
    before = rules()
    assert reason in ada.get(SETTINGS).press("Save", **change, **{"criteria-0-question": "Mine?"}).text
    assert rules() == before and ada.page.select_one("[name=criteria-0-question]")["value"] == "Mine?"


def test_votes_freeze_the_criteria_and_leave_the_rest(ada, own_study, visitor):
    own_study(criteria=TWO, voting={"samples": 2})
    before, older = rules(), ada.get(SETTINGS).press("Remove criterion 1").page
    visitor().join().work(lambda shown: ["left", "left"], most=1)
    ada.page = older
    assert "its “criteria” cannot change" in ada.press("Save").text and rules() == before
    assert not ada.get(SETTINGS).page.select("#criteria [name=rearrange]")
    ada.press("Save", **{"criteria-rows": ["1"], "voting-samples": "1", "voting-votes_per_pair": "3"})
    assert "Changed voting.votes_per_pair." in ada.text and rules().asked == before.asked


def test_adding_rows_in_an_older_tab_does_not_make_it_current(ada, own_study, make_study):
    own_study(opened=False)
    ada.get(SETTINGS)
    make_study(opened=False, criteria=TWO)
    assert "changed after you opened this page" in ada.press(MORE).press("Save").text
    assert list(rules().criteria) == list(TWO)


def test_a_baseline_and_the_size_of_a_trial_set_the_comparisons(ada, own_study):
    study = own_study(opened=False, prompts=1, methods=3)
    ada.get(SETTINGS).press("Save", **{"rules-baseline": "beta"})
    assert list(study.arms().values()) == [("alpha", "beta"), ("gamma", "beta")]
    ada.get(SETTINGS).press("Save", **{"rules-baseline": "", "voting-methods_per_trial": "3"})
    assert ada.get("studies/trial/methods/").cells(".chip") == ["alpha vs beta vs gamma"]


def test_practice_and_a_survey_are_set_up_kept_and_removed(ada, researcher, own_study, visitor):
    study, eve = own_study(), researcher("eve")
    trial = row("trials-0", prompt="a kite", images="good.png\r\nbad.png", answer="3", explanation="{1} has it.")
    ada.get(SETTINGS).press("Add a practice trial").press("Add a survey question", **trial)
    ada.press("Save", **row("survey-0", question="Your screen?", options="Phone\r\nLaptop", when="before"))
    assert "its answer must be among 1, 2" in ada.text
    ada.press("Save", **row("trials-0", answer="1"), **row("practice", must_get_right=1, failed_completion_code="NOPE"))
    assert "no picture called “good.png” and “bad.png”" in ada.text
    unsaved = ada.page
    for number, name in enumerate(["good.png", "bad.png"]):
        picture("gamma", number).save(data := io.BytesIO(), "PNG")
        ada.post(f"{SETTINGS}pictures/", pictures=upload(name, data.getvalue()))
    ada.page = unsaved
    saved = ada.press("Save") and rules()
    assert (saved.practice.trials[0].images, saved.practice.trials[0].answer) == (["good.png", "bad.png"], [1])
    assert saved.practice.must_get_right == 1 and "Your screen?" in visitor().join().page
    assert "Changed" not in ada.get(SETTINGS).press("Save").text and rules() == saved
    assert (
        ada.get(f"{SETTINGS}pictures/").press("Remove good.png").cells(".note.bad") and study.illustrations.count() == 2
    )
    sharing.share(study, eve.user, Role.VIEWER, by=ada.user)
    assert all(b"NOPE" not in eve.get(f"studies/trial/{path}").content for path in ("settings/", "study.toml", "log/"))
    ada.get(SETTINGS).press("Remove practice trial 1").press("Remove survey question 1").press("Save")
    assert (rules().practice, rules().survey) == (None, None)


@pytest.mark.parametrize("design", [name for name in DESIGNS if name])
def test_each_design_goes_from_new_study_to_open_and_survives_its_forms(ada, design):
    preset, numbers = studyfile.read(files("study") / f"presets/{design}.toml"), range(1, 13)
    prompts = "id,prompt\n" + "".join(f"p{number},thing{number} place{number}\n" for number in numbers)
    ada.get("new/").press("Continue", slug="trial", design=design, file=upload("prompts.csv", prompts))
    overview = ada.press("Import the prompts").path
    assert "No votes count yet" in ada.get("studies/trial/results/").text
    ada.get(overview)
    methods = ["alpha", "beta", "gamma", "delta"][: len(preset.methods)]
    ada.follow("Upload images").press("Match them to the prompts", zips=[zip_of(name, numbers) for name in methods])
    ada.press("Import the images")
    if preset.photos:
        ada.follow("Upload photos").press("Match them to the prompts", photos=zip_of("kappa", numbers))
        ada.press("Import the photos")
    assert rules() == preset.rules
    assert "Changed" not in ada.get(SETTINGS).press("Save").text
    text = ada.get("studies/trial/study.toml").content
    ada.post("studies/trial/file/", file=upload("study.toml", text)).press("Open the study")
    assert Study.objects.get().state == "open" and rules().asked == preset.rules.asked
    assert ada.get("studies/trial/results/").cells("[data-criterion] h2") == [each.question for each in rules().asked]


def zip_of(method, numbers):
    return upload(f"{method}.zip", zipped(method, numbers))
