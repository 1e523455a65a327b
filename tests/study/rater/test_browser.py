"""The vote page in Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from benchmarks.services import wait_until
from study.actions import states
from study.models import ImageReport, Trial
from study.queries.votes import votes_frame
from tests.support.trials import choices
from tests.support.vote_page import accessible, on_screen, showing, stored

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])
def test_a_whole_visit(make_study, live_server, new_page, phone):
    study = make_study(prompts=7, voting={"allow_ties": True, "allow_both_bad": True})
    page = new_page(phone)
    page.goto(f"{live_server.url}/s/trial/")
    accessible(page)
    page.get_by_role("button", name="I agree, start").click()
    showing(page)
    accessible(page)
    boxes = [page.locator(f"[value={side}] img").bounding_box() for side in ("left", "right")]
    assert boxes[0]["width"] == pytest.approx(boxes[1]["width"]) and boxes[0]["width"] > 250
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == list(
        page.viewport_size.values()
    )
    for number in range(1, 8):
        showing(page, number)
        (method, prompt), _ = on_screen(page)
        expect(page.locator("#prompt")).to_have_text(f"scene number {prompt}")
        chosen = page.locator("[value=left]" if method == "beta" else "[value=right]")
        chosen.tap() if phone else chosen.click()
    expect(page.get_by_text("Your 7 votes are stored")).to_be_visible()
    accessible(page)
    votes = votes_frame(study).rows(named=True)
    assert [vote[vote["choice"]] for vote in votes] == ["beta"] * 7
    assert all(vote["response_ms"] > 0 for vote in votes)
    page.get_by_role("link", name="Withdraw").click()
    accessible(page)
    page.get_by_role("button", name="Erase my votes").click()
    expect(page.get_by_text("You have withdrawn")).to_be_visible()
    assert not Trial.objects.exists()


def test_the_keyboard_alone_does_everything(make_study, live_server, new_page):
    make_study(prompts=8, voting={"allow_ties": True})
    page = new_page()
    page.goto(f"{live_server.url}/s/trial/")
    page.keyboard.press("Tab"), page.keyboard.press("Enter")
    trial = showing(page)
    page.keyboard.press("z"), page.keyboard.press("ArrowRight")
    expect(page.locator("#enlarged img")).to_have_attribute("alt", "The second image")
    accessible(page)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Help").press("Enter")
    accessible(page)
    page.keyboard.press("ArrowLeft"), page.keyboard.press("Escape"), page.keyboard.press("b")
    assert showing(page) == trial
    for key in ("ArrowLeft", "ArrowRight", "e", "s"):
        showing(page)
        page.keyboard.press(key)
    showing(page, 4)
    page.get_by_role("button", name="Report the first image").press("Enter")
    wait_until(ImageReport.objects.exists, "the report", 20)
    answered = choices()
    assert list(answered) == ["left", "right", "tie", "skipped", "reported"]


def test_a_held_key_or_a_double_click_casts_one_vote(make_study, begin):
    make_study(prompts=12)
    page = begin()
    for number, key in enumerate(["ArrowLeft", "Enter"], 1):
        showing(page, number)
        page.locator("[value=left]").focus()
        for _ in range(4):
            page.keyboard.down(key)
            showing(page)
        page.keyboard.up(key)
    showing(page, 3)
    page.locator("[value=right]").dblclick(delay=60)
    showing(page, 4)
    stored(3)


def test_both_images_appear_together_and_time_counts_from_then(make_study, begin):
    study = make_study()
    held = []
    page = begin(before=lambda page: page.route("**/i/*", lambda route: held.append(route)))
    wait_until(lambda: page.wait_for_timeout(50) or len(held) >= 2, "both requests", 20)
    held.pop(0).continue_()
    page.wait_for_timeout(1500)
    expect(page.locator("[value=left] img")).to_be_hidden()
    expect(page.locator("[value=right] img")).to_be_hidden()
    page.keyboard.press("ArrowRight")
    before = page.evaluate("performance.now()")
    page.unroute("**/i/*")
    showing(page, 1)
    page.keyboard.press("ArrowLeft")
    longest = page.evaluate("performance.now()") - before
    stored(1)
    ((choice, response_ms),) = votes_frame(study).select("choice", "response_ms").rows()
    assert choice == "left" and response_ms <= longest


def test_votes_cast_offline_arrive_before_the_thanks(make_study, begin):
    make_study(prompts=3)
    page = begin()
    showing(page)
    page.wait_for_load_state("networkidle")
    page.context.set_offline(True)
    for number in (1, 2, 3):
        showing(page, number)
        page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("status")).to_contain_text("No connection")
    expect(page.get_by_text("Thank you")).to_be_hidden()
    assert not Trial.objects.votes().exists()
    page.context.set_offline(False)
    expect(page.get_by_text("Your 3 votes are stored")).to_be_visible()


@pytest.mark.parametrize(
    "fault",
    [
        lambda route: route.abort(),
        lambda route: route.fulfill(status=502, body="Bad gateway"),
        lambda route: route.fulfill(status=200, body="<h1>Log in to the hotel's network</h1>"),
        lambda route: route.fetch() and route.abort(),
    ],
    ids=["network drop", "server restart", "captive portal", "reply lost"],
)
def test_unacknowledged_votes_survive_a_reload(make_study, begin, fault):
    study = make_study()
    page = begin(before=lambda page: page.route("**/vote", fault))
    voted = []
    for number, key in enumerate(["ArrowRight", "ArrowLeft"], 1):
        voted.append(showing(page, number))
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("kept")
    page.reload()
    assert showing(page) not in voted
    page.unroute_all(behavior="ignoreErrors")
    showing(page, 3)
    stored(2)
    assert sorted(votes_frame(study)["choice"]) == ["left", "right"]


def test_two_tabs_and_the_back_button_do_no_harm(make_study, begin):
    make_study(prompts=4)
    first = begin()
    second = first.context.new_page()
    trial = showing(first)
    second.goto(first.url)
    assert showing(second) == trial
    first.keyboard.press("ArrowLeft")
    assert showing(second, 2) == showing(first, 2) != trial
    second.keyboard.press("ArrowRight")
    stored(2)
    second.close()
    first.go_back()
    showing(first, 3)
    assert choices(Trial.objects.votes()) == ["left", "right"]


def test_an_image_that_fails_to_load_never_becomes_a_vote(make_study, begin):
    study = make_study(prompts=3)
    requested = []

    def lose_the_first(route):
        requested.append(route.request.url)
        route.fulfill(status=404) if route.request.url == requested[0] else route.continue_()

    page = begin(before=lambda page: page.route("**/i/*", lose_the_first))
    page.keyboard.press("ArrowLeft")
    for number in (1, 2):
        showing(page, number)
        page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("Your 2 votes are stored")).to_be_visible()
    assert Trial.objects.get(position=0).state == "broken"
    assert votes_frame(study).height == 2


def test_a_vote_made_during_a_pause_waits_for_its_end(make_study, begin):
    study = make_study()
    page = begin()
    showing(page)
    page.wait_for_load_state("networkidle")
    states.pause_study(study)
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("status")).to_contain_text("paused")
    states.open_study(study)
    stored(1)


def test_from_a_panel_link_to_the_way_back(make_study, begin, live_server):
    make_study(panel={"votes": 2, "completion_code": "C0DE", "completion_url": live_server.url + "/health?cc={code}"})
    page = begin(
        "?PROLIFIC_PID=5f3a&STUDY_ID=1&SESSION_ID=2", phone=True, permissions=["clipboard-read", "clipboard-write"]
    )
    for number in (1, 2):
        showing(page, number)
        page.locator("[value=left]").tap()
    expect(page.get_by_text("C0DE")).to_be_visible()
    assert Trial.objects.votes().count() == 2
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "C0DE"
    accessible(page)
    page.get_by_role("link", name="Submit and return").click()
    page.wait_for_url("**/health?cc=C0DE")


def test_the_page_works_without_javascript(make_study, begin):
    study = make_study(prompts=2)
    page = begin(java_script_enabled=False)
    for number in (1, 2):
        expect(page.locator("#count")).to_have_text(f"{number} of 2")
        page.locator("[value=left]" if on_screen(page)[0][0] == "alpha" else "[value=right]").click()
    expect(page.get_by_text("Your 2 votes are stored")).to_be_visible()
    assert [vote[vote["choice"]] for vote in votes_frame(study).rows(named=True)] == ["alpha", "alpha"]
