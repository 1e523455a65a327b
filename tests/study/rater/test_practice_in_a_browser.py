"""The survey and the practice in Chromium."""

import pytest
from playwright.sync_api import expect

from study.queries import responses
from tests.support.practice import example, write_pictures
from tests.support.studies import identify
from tests.support.vote_page import accessible

QUESTIONS = [
    {"when": "before", "question": "Do you use generators?", "options": ["Never", "Often"]},
    {"question": "What did you look at?"},
]


def place_of(page, method):
    expect(page.locator("#ballot.showing, html:not(.scripted) #ballot")).to_be_visible()
    page.wait_for_load_state("networkidle")
    return [identify(image.screenshot())[0] for image in page.locator(".picture img").all()].index(method)


@pytest.fixture
def study(make_study, tmp_path, live_server):
    write_pictures(tmp_path / "trial")
    practice = {"trials": [example(explanation="Look closely. " * 35)], "must_get_right": 1}
    return make_study(practice=practice, survey={"questions": QUESTIONS}, voting={"max_votes_per_rater": 1})


def test_by_keyboard_a_rater_passes_and_answers_the_survey(study, begin):
    page = begin()
    page.get_by_label("Often").check()
    accessible(page)
    page.get_by_role("button", name="Send my answers").click()
    key = ("ArrowLeft", "ArrowRight")[place_of(page, "alpha")]
    accessible(page)
    page.keyboard.press(key)
    expect(page.get_by_text("That is right.")).to_be_visible()
    accessible(page)
    page.keyboard.press("Enter")
    expect(page.locator("#ballot.showing")).to_be_visible()
    expect(page.locator("#count")).to_have_text("1 of 1")
    page.keyboard.press("ArrowLeft")
    page.get_by_label("What did you look at?").fill("The hands")
    accessible(page)
    page.get_by_role("button", name="Send my answers").click()
    expect(page.get_by_role("heading", name="Thank you!")).to_be_visible()
    assert [each.answer for each in responses.survey_answers(study)] == ["Often", "The hands"]


@pytest.mark.parametrize("scripted", [True, False])
def test_on_a_phone_a_rater_sees_the_feedback_beside_the_images_and_fails(study, begin, scripted):
    page = begin(phone=True, java_script_enabled=scripted)
    page.get_by_role("button", name="Skip").tap()
    page.locator(".picture").nth(place_of(page, "beta")).tap()
    expect(page.get_by_text("That is not right.")).to_be_in_viewport()
    for shown in [*page.locator(".picture img").all(), page.get_by_role("button", name="Continue")]:
        expect(shown).to_be_in_viewport(ratio=1)
    page.go_back()
    page.reload()
    expect(page.get_by_text("You got 0 of 1 right")).to_be_visible()
    if scripted:
        accessible(page)
