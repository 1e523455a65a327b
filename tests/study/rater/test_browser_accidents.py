"""Votes that could be lost, or cast by accident, in Chromium."""

from datetime import timedelta

import pytest
from django.db.models import F
from playwright.sync_api import expect

from study.actions import states
from study.models import ImageReport, Rater, Study, Trial
from tests.support.trials import choices
from tests.support.vote_page import accessible, go_offline, on_screen, press, showing, stored, until

pytestmark = pytest.mark.django_db(transaction=True)

LEFT, RIGHT = "ArrowLeft", "ArrowRight"


def test_voting_stops_at_a_pause_and_the_rater_hears_what_did_not_count(make_study, begin):
    study = make_study(prompts=20)
    page = begin()
    press(page, LEFT, LEFT)
    stored(2)
    states.pause_study(study)
    press(page, RIGHT)
    expect(page.get_by_role("status")).to_contain_text("count only if the study goes on: 1")
    expect(page.locator("[value=left] img")).to_be_hidden()
    for _ in range(3):
        page.wait_for_timeout(450)
        page.keyboard.press(RIGHT)
    states.close_study(study)
    expect(page.get_by_text("Your 2 votes are stored")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("not counted, because the study had stopped or changed: 1")
    assert choices(Trial.objects.votes()) == ["left", "left"]
    page.reload()
    page.get_by_role("button", name="OK").click()
    expect(page.get_by_role("status")).to_be_empty()


@pytest.mark.parametrize("minutes_late", [0, 16])
def test_votes_cast_offline_before_closing_count_within_the_grace_or_the_rater_is_told(make_study, begin, minutes_late):
    study = make_study(prompts=20)
    page = begin()
    go_offline(page)
    press(page, LEFT, LEFT, LEFT)
    showing(page, 4)
    states.close_study(study)
    Study.objects.update(closed_at=F("closed_at") - timedelta(minutes=minutes_late))
    page.context.set_offline(False)
    expect(page.get_by_text("This study has closed")).to_be_visible()
    if minutes_late:
        expect(page.get_by_role("status")).to_contain_text("had stopped or changed: 3")
    else:
        expect(page.get_by_text("Your 3 votes are stored")).to_be_visible()
    assert Trial.objects.votes().count() == (0 if minutes_late else 3)


def test_the_last_page_sends_what_a_closed_tab_left_behind(make_study, begin):
    study = make_study()
    page = begin()
    go_offline(page)
    press(page, LEFT, RIGHT)
    showing(page, 3)
    address, later = page.url, page.context.new_page()
    page.close()
    states.close_study(study)
    later.context.set_offline(False)
    later.goto(address)
    expect(later.get_by_text("Your 2 votes are stored")).to_be_visible()


def test_ten_pairs_can_be_answered_offline_at_any_point(make_study, begin):
    """After two votes the hand is at its lowest."""
    make_study(prompts=40, image_size=64)
    loaded = set()
    page = begin(before=lambda page: page.on("requestfinished", lambda request: loaded.add(request.url)))
    press(page, *[LEFT] * 2)
    stored(2)
    until(page, lambda: sum("/i/" in url for url in loaded) >= 2 * 14, "the images")
    page.context.set_offline(True)
    press(page, *[RIGHT] * 10)
    expect(page.get_by_role("status")).to_contain_text("until they can be sent: 10")
    page.context.set_offline(False)
    stored(12)
    expect(page.get_by_role("status")).to_be_empty()


@pytest.mark.parametrize("scripted", [True, False])
def test_a_tap_outside_help_only_closes_it(make_study, begin, scripted):
    make_study()
    page = begin(java_script_enabled=scripted)
    if scripted:
        showing(page)
    box = page.locator("[value=left]").bounding_box()
    page.get_by_role("button", name="Help").click()
    expect(page.get_by_text("Back to the pairs")).to_be_visible()
    page.mouse.click(box["x"] + 5, box["y"] + 50, click_count=2 if scripted else 1, delay=40)
    expect(page.get_by_text("Back to the pairs")).to_be_hidden()
    page.locator("[value=right]").click()
    expect(page.locator("#count")).to_have_text("2 of 6")
    stored(1)
    assert choices(Trial.objects.votes()) == ["right"]


@pytest.mark.parametrize("second", [LEFT, RIGHT])
def test_two_quick_presses_cast_one_vote(make_study, begin, second):
    make_study()
    page = begin()
    showing(page)
    page.wait_for_load_state("networkidle")
    page.evaluate(
        """async (second) => {
          dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
          await new Promise((resolve) => setTimeout(resolve, 150));
          dispatchEvent(new KeyboardEvent("keydown", { key: second }));
        }""",
        second,
    )
    showing(page, 2)
    press(page, "s")
    until(page, Trial.objects.filter(state="skipped").exists, "the skip")
    assert choices() == ["left", "skipped"]


def test_undo_takes_back_a_vote_or_a_report_online_offline_and_on_the_last_page(make_study, begin):
    make_study(prompts=3)
    page = begin()
    showing(page)
    first = on_screen(page)
    expect(page.get_by_role("button", name="Undo")).to_be_hidden()
    page.get_by_role("button", name="Report the first image").click()
    until(page, ImageReport.objects.exists, "the report")
    expect(page.get_by_role("status")).to_contain_text("Reported")
    page.get_by_role("button", name="Undo").click()
    until(page, lambda: not ImageReport.objects.exists(), "the undo")
    expect(page.get_by_role("status")).to_be_empty()
    go_offline(page)
    assert on_screen(page) == first
    press(page, LEFT, "u", "u")
    showing(page, 1)
    assert on_screen(page) == first
    press(page, RIGHT)
    page.context.set_offline(False)
    press(page, LEFT)
    stored(2)
    page.reload()
    showing(page, 3)
    page.keyboard.press("u")
    showing(page, 2)
    press(page, RIGHT, LEFT)
    page.get_by_role("button", name="Undo my last answer").click()
    showing(page, 3)
    press(page, RIGHT)
    expect(page.get_by_text("Your 3 votes are stored")).to_be_visible()
    assert choices() == ["right"] * 3


def test_a_page_with_the_old_question_gets_the_new_one_and_no_vote_is_filed_under_it(make_study, begin):
    make_study(question="Which is red?")
    page = begin()
    showing(page)
    page.wait_for_load_state("networkidle")
    make_study(question="Which is blue?")
    page.keyboard.press(LEFT)
    expect(page.get_by_role("heading", name="Which is blue?")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("The question has changed")
    expect(page.get_by_role("status")).to_contain_text("had stopped or changed: 1")
    showing(page, 1)
    press(page, RIGHT)
    stored(1)
    assert choices() == ["right"] and "message" not in page.url


def test_two_panel_ids_in_two_tabs_keep_their_own_votes(make_study, begin, live_server):
    make_study(panel={"votes": 2, "completion_url": "https://panel.example/{id}"})
    first = begin("?PROLIFIC_PID=one")
    showing(first)
    second = first.context.new_page()
    second.goto(f"{live_server.url}/s/trial/?PROLIFIC_PID=two")
    second.get_by_role("button", name="I agree").click()
    press(second, RIGHT)
    press(first, LEFT)
    stored(2)
    first.reload()
    press(first, LEFT)
    expect(first.get_by_role("link", name="Submit and return")).to_have_attribute("href", "https://panel.example/one")
    first.close()
    assert [choices(rater.trials.votes()) for rater in Rater.objects.order_by("id")] == [["left", "left"], ["right"]]


@pytest.mark.parametrize("how", ["coming back", "answering"])
def test_a_browser_catches_up_with_another(make_study, begin, visitor, how):
    make_study(prompts=8, panel={"votes": 6, "completion_code": "C0DE"})
    page = begin("?PROLIFIC_PID=one")
    showing(page)
    page.wait_for_load_state("networkidle")
    elsewhere = visitor()
    elsewhere.open("?PROLIFIC_PID=one")
    for _ in range(3):
        elsewhere.answer("right")

    def catch_up():
        return page.evaluate("dispatchEvent(new Event('focus'))") if how == "coming back" else press(page, LEFT)

    catch_up()
    assert showing(page, 4) == elsewhere.trial
    if how == "answering":
        expect(page.get_by_role("status")).to_contain_text("Your first answer stands")
    while elsewhere.trial:
        elsewhere.answer("right")
    catch_up()
    expect(page.get_by_text("C0DE")).to_be_visible()
    assert choices() == ["right"] * 6


@pytest.mark.parametrize(
    "fault",
    [lambda route: route.fulfill(status=503), lambda route: None, lambda route: route.fulfill(body="<h1>Log in</h1>")],
    ids=["503", "hang", "captive portal"],
)
def test_images_that_do_not_come_get_a_message_and_a_retry_and_cost_no_pair(make_study, begin, fault):
    make_study()
    is_broken = True
    page = begin(before=lambda page: page.route("**/i/*", lambda r: fault(r) if is_broken else r.continue_()))
    message = page.get_by_text("The images have not loaded")
    expect(message).to_be_visible()
    accessible(page)
    images, box = page.locator(".pair").bounding_box(), message.bounding_box()
    assert images["y"] < box["y"] < images["y"] + images["height"]
    page.keyboard.press(LEFT)
    page.get_by_role("button", name="Try again").focus()
    is_broken = False
    page.keyboard.press("Enter")
    showing(page, 1)
    expect(message).to_be_hidden()
    assert choices() == []


def test_when_every_image_is_missing_the_page_stops_and_leaves_skipping_to_the_rater(make_study, begin):
    make_study(prompts=12)
    page = begin(before=lambda page: page.route("**/i/*", lambda route: route.fulfill(status=404)))
    expect(page.get_by_text("The images have not loaded")).to_be_visible()
    page.wait_for_timeout(1000)
    assert choices() == ["broken"] * 2
    page.get_by_role("button", name="Skip").click()
    until(page, lambda: len(choices()) == 3, "the skip")
    page.unroute("**/i/*")
    page.get_by_role("button", name="Try again").click()
    showing(page, 1)


def test_a_second_person_starts_afresh_and_the_first_keeps_their_votes(make_study, begin):
    make_study(prompts=2)
    page = begin()
    press(page, LEFT, LEFT)
    withdrawal = page.get_by_role("link", name="Withdraw").evaluate("link => link.href")
    page.get_by_role("link", name="Start as a new person").click()
    accessible(page)
    page.get_by_role("button", name="I am a new person").click()
    page.get_by_role("button", name="I agree").click()
    press(page, RIGHT)
    stored(3)
    page.goto(withdrawal)
    showing(page, 2)
    assert [choices(rater.trials.votes()) for rater in Rater.objects.order_by("id")] == [["left", "left"], ["right"]]


def test_the_page_is_an_ordinary_form_if_its_modules_do_not_arrive(make_study, begin):
    make_study()
    page = begin(before=lambda page: page.route("**/hand.js", lambda route: route.abort()))
    page.locator("[value=right] img").click()
    expect(page.locator("#count")).to_have_text("2 of 6")
