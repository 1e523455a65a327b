"""Practice trials: feedback, the one try, raters who fail, and edits in mid-study."""

import csv
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from study.actions import admission, copies, illustrations, raters, states, studies
from study.config.rules import Rules
from study.errors import UserError
from study.models import Illustration, PracticeRun, PracticeTrial, Trial
from study.publish.exports.payments import export_ids, export_payments
from study.publish.exports.responses import export_practice
from study.publish.protocol import protocol_of
from study.queries import readiness
from study.queries.practice import shuffled
from study.queries.votes import votes_frame
from tests.support.practice import Novice, example, write_pictures
from tests.support.studies import picture

TEST = {"trials": [example(1), example(2), example(1)], "must_get_right": 2}
PANEL = {"votes": 2, "completion_code": "C0DE"}
PAID = {"panel": PANEL, "practice": TEST | {"failed_completion_code": "SCREENED"}}
SCALE = {"kind": "scale", "labels": ["Bad", "Fair", "Good"]}


@pytest.fixture
def make_study(make_study, tmp_path):
    write_pictures(tmp_path / "trial")
    return make_study


def paragraph(study):
    return protocol_of(study, votes_frame(study)).account()


def payments(study):
    rows = csv.DictReader(export_payments(study).splitlines())
    return {row["panel_id"]: (row["status"], row["approve"]) for row in rows}


def test_a_rater_gets_feedback_passes_and_votes(make_study):
    study, rater = make_study(practice=TEST), Novice()
    rater.open()
    assert "you must get 2 of 3 right" in rater.text
    rater.join()
    assert "Practice 1 of 3" in rater.text and "See image" not in rater.page and "alpha" not in rater.page
    assert rater.hand()["cards"] == [] and not Trial.objects.exists()
    place = rater.in_order().index("alpha") + 1
    assert "That is not right." in rater.attempt(rater.side_of("beta")).text and f"See image {place}." in rater.text
    assert rater.in_order().index("alpha") + 1 == place
    rater.go_on()
    assert "That is right." in rater.attempt(rater.side_of("beta")).text
    assert rater.go_on().practise("alpha").is_voting
    assert "Your 6 votes are stored" in rater.finish().text and votes_frame(study).height == 6
    rows = list(csv.DictReader(export_practice(study).splitlines()))
    assert [(row["right"], row["passed"]) for row in rows] == [("false", "true"), ("true", "true"), ("true", "true")]


def test_without_a_pass_mark_everyone_goes_on(make_study):
    make_study(practice={"trials": [example()]})
    assert Novice().join().practise("beta").is_voting


def test_a_reload_or_a_second_tab_gives_no_second_try(make_study):
    make_study(practice={"trials": [example(), example()], "must_get_right": 2})
    rater = Novice().join()
    order, tab = rater.in_order(), rater.second_tab()
    assert all(rater.open() and rater.in_order() == order for _ in range(6))
    for unanswered in ("practice?trial=1", "practice?trial=2", "practice?trial=²"):
        assert "See image" not in rater.open(unanswered).content.decode()
    assert "Practice 1 of 2" in rater.submit("practice", trial="2", choice="left").text
    assert "Practice 1 of 2" in rater.attempt("tie").text
    rater.attempt(rater.side_of("beta"))
    tab.attempt(tab.side_of("alpha"))
    assert "That is not right" in tab.text and "Your first answer stands" in tab.text
    tab.go_on().practise("alpha")
    assert "You got 1 of 2 right in the practice, and this study needs 2" in tab.text
    assert "this study needs 2" in rater.go_on().text
    assert rater.hand()["cards"] == [] and not Trial.objects.exists() and PracticeRun.objects.count() == 1


@pytest.mark.django_db(transaction=True)
def test_of_simultaneous_answers_one_stands(make_study):
    study = make_study(practice={"trials": [example()], "must_get_right": 1})
    raters.join(study, study.consents.latest())

    def send(choice):
        try:
            return admission.answer(study.raters.get(), 1, choice).answer
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(send, ["left", "right"] * 2))) == 1
    assert study.raters.get().admitted == PracticeTrial.objects.get().right


def test_a_participant_who_fails_is_sent_back_and_listed_apart(make_study):
    study = make_study(**PAID)
    failed = Novice().join("?PROLIFIC_PID=ann").practise("beta", "alpha", "alpha")
    assert "submissions/complete?cc=SCREENED" in failed.page and "C0DE" not in failed.page
    assert "SCREENED" in Novice().open("?PROLIFIC_PID=ann").content.decode()
    passed = Novice().join("?PROLIFIC_PID=bob").practise("alpha", "beta", "beta").finish()
    assert "C0DE" in passed.page and "SCREENED" not in passed.page
    make_study(opened=False, panel=PANEL)
    states.close_study(study)
    assert "SCREENED" in failed.open().content.decode() and "C0DE" not in failed.page
    assert payments(study) == {"ann": ("did not qualify", "for their time"), "bob": ("complete", "yes")}
    assert export_ids(study) == "bob\n"
    assert "2 raters answered 3 practice trials with feedback and had to get 2 right" in paragraph(study)
    assert "1 did not" in paragraph(study)
    assert "SCREENED" not in str(list(study.events.values()))
    assert "SCREENED" in failed.withdraw().page and payments(study)["ann"] == ("withdrawn", "for their time")
    assert not PracticeTrial.objects.filter(run__rater__panel_id="ann").exists()


@pytest.mark.parametrize(
    ("url", "failed", "way_back"),
    [
        ("https://panel.example/done?cc=C0DE", {"failed_completion_code": "NO"}, ""),
        ("https://panel.example/done?cc={code}", {"failed_completion_code": "NO"}, "https://panel.example/done?cc=NO"),
        ("https://panel.example/done", {"failed_completion_url": "https://out.example/{id}"}, "https://out.example/7"),
    ],
)
def test_those_who_fail_never_leave_by_the_address_that_pays_in_full(url, failed, way_back):
    rules = Rules(panel=PANEL | {"parameter": "id", "completion_url": url}, practice=TEST | failed)
    assert rules.practice.way_out(rules.panel).way_back("7") == way_back


def test_a_pause_keeps_the_place_and_closing_pays_those_in_the_practice(make_study):
    study = make_study(**PAID)
    rater = Novice().join("?PROLIFIC_PID=ann").practise("alpha")
    states.pause_study(study)
    assert "paused" in rater.open().content.decode() and not rater.is_practising
    states.open_study(study)
    assert rater.open() and "Practice 2 of 3" in rater.text
    states.close_study(study)
    assert "C0DE" in rater.attempt("left").text and payments(study) == {"ann": ("study closed first", "yes")}
    states.open_study(study)
    assert rater.open() and not rater.trial and "C0DE" in rater.text


def test_a_volunteer_goes_on_with_the_practice_when_a_study_reopens(make_study):
    study = make_study(practice=TEST)
    rater = Novice().join().practise("alpha")
    states.close_study(study)
    assert rater.open() and "This study has closed" in rater.text
    states.open_study(study)
    assert rater.open() and rater.practise("beta", "alpha").is_voting


def test_raters_keep_the_practice_that_they_joined_under(make_study):
    study = make_study()
    early = Novice().join()
    early.prefer("alpha")
    make_study(opened=False, practice=TEST)
    middle = Novice().join().practise("alpha")
    make_study(opened=False, practice={"trials": [example(2)], "must_get_right": 1})
    assert early.open() and early.is_voting
    assert middle.practise("beta", "beta").is_voting
    assert "this study needs 1" in Novice().join().practise("alpha").text
    late = Novice().join()
    make_study(opened=False)
    assert late.practise("beta").is_voting and Novice().join().is_voting
    said = paragraph(study)
    assert "1 rater answered 3 practice trials" in said and "2 raters answered 1 practice trial " in said
    assert "1 rater who joined while there was no practice" in said


def test_a_replaced_picture_fails_nobody(make_study, tmp_path):
    make_study(practice=TEST)
    rater = Novice().join().practise("beta")
    write_pictures(tmp_path / "trial", number=102)
    make_study(opened=False, practice=TEST)
    assert rater.open() and rater.is_voting
    assert "this study needs 2" in Novice().join().practise("beta", "alpha", "beta").text


def test_pictures_are_required_copied_and_deleted_with_the_study(make_study, tmp_path):
    study = make_study(opened=False, practice=TEST)
    with pytest.raises(UserError, match="The practice shows “practice/alpha"):
        illustrations.remove(study.illustrations.get(name="practice/alpha.png"))
    with pytest.raises(UserError, match="The practice shows the picture “gone"):
        make_study(opened=False, practice={"trials": [example(images=["practice/alpha.png", "gone.png"])]})
    twin = copies.copy_study(study, "twin")
    studies.update_study(study, study.pool, Rules(practice={"trials": [example(count=3)]}))
    assert readiness.obstacles(study) == ["The practice lacks pictures: practice/gamma.png."]
    states.open_study(twin)
    assert Novice("twin").join().practise("alpha", "beta", "alpha").is_voting
    copies.delete_study(twin)
    copies.delete_study(study)
    assert not Illustration.objects.exists() and not PracticeTrial.objects.exists()


@pytest.mark.parametrize(
    ("criterion", "count", "answer", "right", "wrong"),
    [
        ({"kind": "graded"}, 2, 2, "{beta_side}_much", "tie"),
        ({"kind": "graded"}, 2, "tie", "tie", "left"),
        ({}, 3, 3, "{gamma}", "{alpha}"),
        ({"kind": "rank"}, 3, [2, 3, 1], "{beta}{gamma}{alpha}", "{beta}{alpha}{gamma}"),
        (SCALE, 1, [2, 3], "3", "1"),
    ],
)
def test_every_kind_of_criterion_can_be_practised(make_study, criterion, count, answer, right, wrong):
    make_study(
        methods=3,
        criteria={"main": {"question": "Which?"} | criterion},
        voting={"methods_per_trial": count},
        practice={"trials": [example(answer, count)], "must_get_right": 1},
    )
    for choice, passes in ((right, True), (wrong, False)):
        rater = Novice().join()
        places = {method: place for place, method in enumerate(rater.in_order(), 1)}
        rater.attempt(choice.format(**places, beta_side=rater.side_of("beta") if count == 2 else ""))
        assert ("That is right" in rater.text) == passes and rater.go_on().is_voting == passes


def test_a_ranking_with_two_images_in_one_place_costs_no_try(make_study):
    criteria = {"main": {"question": "Order?", "kind": "rank"}}
    make_study(criteria=criteria, practice={"trials": [example([2, 1])], "must_get_right": 1})
    rater = Novice().join()
    assert "give each image a different place" in rater.submit("practice", place=["1", "1"]).text
    places = ["1" if method == "beta" else "2" for method in rater.in_order()]
    assert rater.submit("practice", place=places).go_on().is_voting


def test_a_trial_hides_the_prompt_and_shows_the_reference_as_its_criterion_does(make_study, tmp_path):
    (photos := tmp_path / "trial/photos").mkdir()
    for number in range(1, 7):
        picture("delta", number).save(photos / f"p{number}.png")
    criteria = {
        "looks": {"question": "Prettier?", "show_prompt": False},
        "edit": {"question": "Truer?", "show_reference": True},
    }
    trials = [example(criterion="looks"), example(criterion="edit", reference="practice/delta.png")]
    study = make_study(photos="photos", criteria=criteria, practice={"trials": trials})
    reference = study.illustrations.get(name="practice/delta.png").digest
    rater = Novice().join()
    assert "Prettier?" in rater.text and "a kite" not in rater.page and reference not in rater.page
    rater.attempt("left").go_on()
    assert "Truer?" in rater.text and "a kite" in rater.text and reference in rater.page


@given(st.integers(2, 4).flatmap(lambda count: st.permutations(range(1, count + 1))), st.randoms())
def test_the_right_answer_and_the_explanation_follow_the_shuffle(order, chance):
    trial = example(order, len(order), explanation=f"{{{order[0]}}} is best")
    rules = Rules(criteria={"all": {"question": "Order?", "kind": "rank"}}, practice={"trials": [trial]})
    exercise = shuffled(rules.practice.trials[0], rules, {name: name for name in trial["images"]}, chance)
    (places,) = exercise.accepted
    assert [exercise.images[int(place) - 1] for place in places] == [trial["images"][number - 1] for number in order]
    assert places in exercise.offered and exercise.explanation == f"{places[0]} is best"


def test_the_right_image_is_on_each_side_equally_often():
    rules, chance = Rules(practice=TEST), Random(0)
    sides = Counter(shuffled(rules.practice.trials[0], rules, {}, chance).accepted[0] for _ in range(400))
    assert 170 < sides["left"] < 230 and sides["left"] + sides["right"] == 400


@pytest.mark.parametrize(
    ("keys", "trial", "message"),
    [
        ({}, example(3), "its answer must be among 1, 2"),
        ({}, example([1, 2]), "leave a wrong one"),
        ({}, example("tie"), "its answer must be among 1, 2"),
        ({}, example("left"), "it should be a number"),
        ({}, example(True), "it should be a number"),
        ({}, example(count=1), "takes 2 to 6 of `images`, not 1"),
        ({}, example(prompt=""), "it needs a prompt"),
        ({}, example(reference="x.png"), "show_reference"),
        ({}, example(criterion="looks"), "its criterion must be one of"),
        ({}, example(images=["a.png", "a.png"]), "one image twice"),
        ({}, example(explanation="See {3}"), "image {3}, which it does not have"),
        ({"criteria": {"a": {"question": "A?"}, "b": {"question": "B?"}}}, example(), "must be one of a, b"),
        ({"criteria": {"a": {"question": "A?", "kind": "rank"}}}, example(1), "from best to worst"),
        ({"criteria": {"a": {"question": "A?"} | SCALE}}, example(4, 1), "among 1, 2, 3"),
        ({"panel": PANEL}, example(), "failed_completion_code"),
    ],
)
def test_a_practice_that_does_not_fit_is_refused(make_study, keys, trial, message):
    with pytest.raises(UserError, match=re.escape(message)):
        make_study(practice={"trials": [trial], "must_get_right": 1}, **keys)
