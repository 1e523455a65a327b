"""Several criteria, references, graded preferences, rankings and ratings, in Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from study.actions import applying, states
from study.config import studyfile
from study.models import ImageReport, Trial
from study.queries.votes import votes_frame
from tests.support.kinds import BEST_OF_SIX, MIXED, RANKING, RATING, stored_answers
from tests.support.studies import identify, write_study
from tests.support.vote_page import (
    OUT_OF_SIGHT,
    accessible,
    go_offline,
    on_screen,
    press,
    resize,
    showing,
    stored,
    until,
)

pytestmark = pytest.mark.django_db(transaction=True)

LEFT, RIGHT = "ArrowLeft", "ArrowRight"
SCREENS = [(360, 640), (844, 340), (1366, 768)]


def asks(page, question):
    expect(page.locator("#question")).to_have_text(question)
    showing(page)


def ranks(page):
    return page.locator(".rank").all_text_contents()


def fits_every_screen(page):
    for size in SCREENS:
        resize(page, *size)
        assert page.evaluate(OUT_OF_SIGHT) == [], size
        widths = [image.bounding_box()["width"] for image in page.locator(".picture img").all()]
        assert min(widths) == pytest.approx(max(widths), abs=0.1) and min(widths) > 100, size


def test_criteria_come_in_turn_and_the_prompt_is_nowhere_while_it_is_hidden(make_study, begin):
    make_study(**MIXED)
    page = begin()

    def hides_the_prompt():
        asks(page, "Which looks better?")
        assert "scene number" not in page.content() and page.locator(".reference img").count() == 0

    hides_the_prompt()
    accessible(page)
    images = on_screen(page)
    press(page, RIGHT)
    asks(page, "Which edit is better?")
    expect(page.locator("#prompt")).to_have_text(f"scene number {images[0][1]}")
    assert on_screen(page) == images and identify(page.locator(".reference img").screenshot()) == (
        "kappa",
        images[0][1],
    )
    accessible(page)
    page.locator(".reference img").click()
    expect(page.locator("#enlarged img")).to_have_attribute("alt", "The reference image")
    page.keyboard.press("2")
    expect(page.locator("#enlarged img")).to_have_attribute("alt", "The second image")
    page.keyboard.press("Escape")
    press(page, "u")
    hides_the_prompt()
    page.keyboard.press("z")
    expect(page.locator("#zoom .prompt p")).to_have_text("Which looks better?")
    page.keyboard.press("z")
    press(page, LEFT)
    asks(page, "Which edit is better?")
    fits_every_screen(page)
    page.get_by_role("button", name="The second image: Much better").press("Enter")
    asks(page, "Put them in order.")
    expect(page.get_by_role("heading", name="Question 3 of 3: Put them in order.")).to_be_focused()
    press(page, RIGHT)
    showing(page, 2)
    hides_the_prompt()
    stored(1)
    assert stored_answers() == [[0, "right_much", [1, 0]]]


def test_a_trial_half_answered_outlasts_a_reload_a_second_tab_a_pause_and_an_undo(make_study, begin):
    study = make_study(**MIXED)
    page = begin()
    showing(page)
    page.wait_for_timeout(1000)
    press(page, RIGHT)
    page.reload()
    asks(page, "Which edit is better?")
    expect(page.locator("#prompt")).to_contain_text("scene number")
    other = page.context.new_page()
    other.goto(page.url)
    press(other, "2")
    asks(page, "Put them in order.")
    other.close()
    states.pause_study(study)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("status")).to_contain_text("paused")
    states.open_study(study)
    go_offline(page)
    press(page, LEFT)
    showing(page, 2)
    press(page, "u")
    asks(page, "Put them in order.")
    press(page, "u")
    asks(page, "Which edit is better?")
    press(page, "3", RIGHT, LEFT, "s")
    asks(page, "Which looks better?")
    page.context.set_offline(False)
    until(page, Trial.objects.filter(state="skipped").exists, "the skip")
    assert stored_answers() == [[1, "tie", [1, 0]]] and Trial.objects.votes().get().response_ms > 2000


def test_a_ranking_takes_one_press_fewer_than_it_has_images_and_a_slip_is_taken_back(make_study, begin):
    study = make_study(**RANKING)
    page = begin(phone=True)
    showing(page)
    methods = [method for method, _ in on_screen(page)]
    image = page.locator("[data-pick]").nth
    image(1).dblclick(delay=40)
    image(2).tap()
    assert ranks(page) == ["", "1st", "2nd", ""]
    expect(page.locator("#ranked")).to_have_text("1st: Image 2. 2nd: Image 3.")
    accessible(page)
    image(1).tap()
    page.reload()
    showing(page)
    assert ranks(page) == ["", "", "1st", ""]
    fits_every_screen(page)
    press(page, "1", "2")
    showing(page, 2)
    assert ranks(page) == [""] * 4
    press(page, "Backspace")
    showing(page, 1)
    assert ranks(page) == ["2nd", "", "1st", ""]
    press(page, "4")
    until(page, lambda: stored_answers() == [[[2, 0, 3, 1]]], "the ranking")
    assert list(votes_frame(study).sort("rank")["method"]) == [methods[place] for place in (2, 0, 3, 1)]


def test_the_best_of_six_and_trials_with_fewer_since_some_images_are_identical(begin, tmp_path):
    path = write_study(tmp_path, prompts=3, **BEST_OF_SIX)
    for prompt, twins in {"p2": ["beta"], "p3": ["beta", "gamma", "delta", "epsilon"]}.items():
        for method in twins:
            shutil.copy(tmp_path / "alpha" / f"{prompt}.png", tmp_path / method)
    study = applying.apply(studyfile.read(path)).study
    states.open_study(study)
    page = begin()
    showing(page)
    reported = page.locator(".picture img").last.get_attribute("src")
    page.get_by_role("button", name="Report").last.click()
    until(page, ImageReport.objects.exists, "the report")
    showing(page)
    assert reported not in page.locator(".pair").inner_html()
    press(page, "u")
    shown = []
    for number in (1, 2, 3):
        showing(page, number)
        methods = [method for method, _ in on_screen(page)]
        shown.append(len(methods))
        expect(page.locator("[value=both_bad]")).to_contain_text("Both bad" if len(methods) == 2 else "All bad")
        fits_every_screen(page)
        if len(methods) == 6:
            accessible(page)
        page.keyboard.press(str(methods.index("zeta") + 1))
    expect(page.get_by_text("That was the last round")).to_be_visible()
    assert sorted(shown) == [2, 5, 6]
    assert list(votes_frame(study).filter("picked")["method"]) == ["zeta"] * 3


def test_ratings_by_key_and_by_label_in_a_language_that_runs_right_to_left(make_study, begin):
    make_study(language="ar", texts=["A keeper in a yellow raincoat holds three red lanterns. " * 2], **RATING)
    page = begin()
    showing(page)
    accessible(page)
    fits_every_screen(page)
    page.locator(".picture").click()
    expect(page.locator("#enlarged img")).to_be_visible()
    page.keyboard.press("4"), page.keyboard.press("Escape"), page.keyboard.press("6"), page.keyboard.press(LEFT)
    showing(page)
    page.evaluate("dispatchEvent(new KeyboardEvent('keydown', { key: 'é', code: 'Digit2' }))")
    stored(1)
    showing(page)
    page.get_by_role("button", name="Nearly exact").click()
    stored(2)
    assert stored_answers() == [[2], [4]]


def test_a_ranking_without_javascript(make_study, begin):
    make_study(**RANKING)
    page = begin(java_script_enabled=False)
    for number, place in [(3, "1st"), (1, "2nd"), (4, "3rd")]:
        page.get_by_label(f"Place of image {number}").select_option(label=place)
    page.get_by_role("button", name="Confirm this order").click()
    expect(page.locator("#count")).to_have_text("2 of 6")
    assert stored_answers() == [[[2, 0, 3, 1]]]


def test_an_answer_that_a_browser_kept_as_one_word_is_sent(make_study, begin):
    """That is how the outbox held them while every study had one criterion."""
    make_study()
    page = begin()
    trial = showing(page)
    seat = page.locator("#status").get_attribute("data-seat")
    entry = json.dumps({"trial": trial, "choice": "right", "ms": 900, "at": page.evaluate("Date.now()")})
    page.evaluate(
        "([key, entry]) => localStorage.setItem(key, entry)", [f"waiting /s/trial/vote {seat} {trial}", entry]
    )
    page.reload()
    showing(page, 2)
    stored(1)
    assert stored_answers() == [[1]]
