"""Every kind of criterion as ordinary forms, for a rater without JavaScript."""

import json
import re
from itertools import permutations

import pytest
from django.http import QueryDict
from django.utils.html import strip_tags

from study.actions import states
from study.config.rules import Rules
from study.models import ImageReport, Rater, Trial
from study.rater import ballots
from tests.support.kinds import MIXED, RANKING, RATING, stored_answers
from tests.support.studies import picture


def submit(rater, **fields):
    """As a browser sends the ballot: its hidden fields, then those that the rater set."""
    ballot = rater.page[rater.page.index('<form id="ballot"') :]
    data = QueryDict(mutable=True)
    for name, value in re.findall(r'<input type="hidden" name="(\w+)" value="(\w*)">', ballot.split("</form>")[0]):
        data.appendlist(name, value)
    for name, values in fields.items():
        for value in [values] if isinstance(values, str) else values:
            data.appendlist(name, value)
    return rater._read(rater.client.post(f"{rater.url}vote", dict(data.lists()), follow=True))


def buttons(rater):
    return re.findall(r'<button [^>]*name="choice" value="(\w+)"', rater.page)


def question(rater):
    return re.search(r'id="question" dir="auto">(.*?)<', rater.page)[1]


def test_criteria_are_forms_in_turn_and_a_hidden_prompt_is_nowhere_in_the_page(make_study, visitor):
    make_study(**MIXED)
    rater = visitor().join()
    assert all("scene number" in card["prompt"] for card in rater.hand()["cards"])
    rater.open()
    trial, images = rater.trial, rater.image_urls
    assert "scene number" not in rater.page and "<img alt" not in rater.page
    assert buttons(rater) == ["left", "report_left", "right", "report_right", "skip"]
    submit(rater, choice="right")
    assert (rater.trial, rater.image_urls, question(rater)) == (trial, images, "Which edit is better?")
    assert "scene number" in rater.page and '<img alt="The reference image"' in rater.page
    assert set(buttons(rater)) >= {"left_much", "left", "tie", "right", "right_much"}
    address = submit(rater, choice="left_much").redirect_chain[-1][0]
    assert stored_answers() == []
    rater.open(address.removeprefix(rater.url))  # A reload.
    assert question(rater) == "Put them in order."
    submit(rater, place=["2", ""])
    assert stored_answers() == [[1, "left_much", [1, 0]]]
    assert rater.trial != trial and "scene number" not in rater.page
    rater.undo()
    assert (rater.image_urls, question(rater), stored_answers()) == (images, "Which looks better?", [])


def test_undo_goes_back_one_criterion(make_study, visitor):
    make_study(**MIXED)
    rater = visitor().join()
    submit(rater, choice="right"), submit(rater, choice="tie")
    for asked in ("Which edit is better?", "Which looks better?"):
        form = re.search(r'<form action="[^"]*" id="undoing".*?</form>', rater.page, re.DOTALL)[0]
        rater.open("?" + "&".join(map("=".join, re.findall(r'name="(\w+)" value="(\w+)"', form))))
        assert question(rater) == asked
    assert "scene number" not in rater.page


@pytest.mark.parametrize("choice, state", [("skip", "skipped"), ("report_right", "reported")])
def test_a_pass_in_the_middle_passes_the_whole_trial(make_study, visitor, choice, state):
    make_study(**MIXED)
    rater = visitor().join()
    submit(rater, choice="left"), submit(rater, choice=choice)
    assert Trial.objects.get(position=0).state == state and question(rater) == "Which looks better?"
    assert (
        ImageReport.objects.exists()
        == ("Reported." in strip_tags(rater.page.split("<template")[0]))
        == (choice != "skip")
    )


def test_an_answer_that_is_not_offered_is_asked_again_and_the_earlier_ones_stay(make_study, visitor):
    make_study(**MIXED)
    rater = visitor().join()
    submit(rater, choice="left"), submit(rater, choice="<b>" * 50)
    assert question(rater) == "Which edit is better?" and 'data-message="not-counted"' in rater.page
    submit(rater, choice="right"), submit(rater, choice="12")
    assert stored_answers() == [[0, 1, [0, 1]]]


def test_answers_in_an_old_address_never_reach_another_trial_and_outlast_a_pause(make_study, visitor):
    study = make_study(**MIXED)
    rater = visitor().join()
    states.pause_study(study)
    query = submit(rater, choice="left").redirect_chain[-1][0].removeprefix(rater.url)
    assert "This study is paused" in rater.page
    states.open_study(study)
    rater.open(query)
    submit(rater, choice="tie"), submit(rater, choice="21")
    rater.open(query)
    assert question(rater) == "Which looks better?" and stored_answers() == [[0, "tie", [1, 0]]]


def test_a_ranking_with_a_place_given_twice_comes_back_as_it_was_entered(make_study, visitor):
    make_study(**RANKING)
    rater = visitor().join()
    submit(rater, place=["2", "2", "1", "4"])
    assert "a different place" in rater.page and stored_answers() == []
    assert re.findall(r'value="(\d)" selected', rater.page) == ["2", "2", "1", "4"]
    submit(rater, place=["2", "", "1", "3"])
    assert stored_answers() == [[[2, 0, 3, 1]]]


def test_every_order_is_read_with_any_one_place_left_out_and_nothing_else_is():
    def read(places):
        return ballots.choices(QueryDict("&".join(f"place={place}" for place in places)))

    for order in permutations("1234"):
        places = [str(order.index(image) + 1) for image in "1234"]
        for gap in range(5):
            assert read(["" if index == gap else place for index, place in enumerate(places)]) == ["".join(order)]
    for places in (["1", "1", ""], ["", "", "1"], ["1", "2", "4"], ["1", "x"], list("1234567"), ["", ""]):
        assert read(places) == [""]


def test_a_rating_shows_one_image_and_labels_as_text_and_no_page_speaks_of_pairs(make_study, visitor):
    labels = ["<b>No</b>", "</script>Yes"]
    make_study(prompts=1, **RATING | {"criteria": {"fit": RATING["criteria"]["fit"] | {"labels": labels}}})
    rater = visitor()
    pages = [rater.open().content.decode(), rater.join().page]
    assert len(rater.image_urls) == 1 and buttons(rater) == ["report_1", "1", "2", "skip"]
    (step,) = json.loads(re.search(r'id="steps"[^>]*>(.*?)</script>', rater.page)[1])["steps"]
    assert all("&lt;b&gt;No" in html and "<b>No" not in html for html in (rater.page, step["parts"]["1"]["answers"]))
    while rater.trial:
        pages.append(submit(rater, choice="2").content.decode())
    assert "Up to 2 rounds" in pages[0] and "last round" in pages[-1] and stored_answers() == [[2], [2]]
    for page in pages:
        assert not re.search("pair|two images|first image", strip_tags(re.sub("<script.*?</script>", "", page)))


@pytest.mark.parametrize(
    "labels, keys",
    [
        (["No", "Yes"], "12"),
        (["0: none", "1: some", "2: all"], "012"),
        (["0", "0.5", "1"], "123"),
        ([str(number) for number in range(1, 11)], "1234567890"),
    ],
)
def test_a_label_with_a_number_of_its_own_has_that_key(labels, keys):
    rules = Rules(criteria={"fit": {"question": "Does it fit?", "kind": "scale", "labels": labels}})
    scale = ballots.context(rules, ballots.Card("0", "a kite", ["/i/a.jpg"]))["view"]["scale"]
    assert "".join(step["keys"] for step in scale) == keys
    assert [int(step["value"]) for step in scale] == list(range(1, len(labels) + 1))


def test_nobody_joins_under_a_pass_mark_that_they_have_not_read(make_study, visitor, tmp_path):
    make_study()
    rater = visitor()
    read = dict(re.findall(r'name="(version|practice)" value="(\w+)"', rater.open().content.decode()))
    for name in ("alpha", "beta"):
        picture(name, 1).save(tmp_path / "trial" / f"{name}.png")
    trial = {"prompt": "a kite", "images": ["alpha.png", "beta.png"], "answer": 1, "explanation": "It is red."}
    make_study(practice={"must_get_right": 1, "trials": [trial]})
    assert "This text changed" in rater.join(**read).page and not Rater.objects.exists()
    assert "Practice 1 of 1" in rater.join().page
