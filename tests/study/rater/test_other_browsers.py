"""A rater's main path in Firefox and WebKit."""

import pytest

from study.models import Trial
from tests.support.kinds import RANKING, stored_answers
from tests.support.trials import choices
from tests.support.vote_page import stored
from tests.support.webdriver import ARROW_LEFT, ARROW_RIGHT, launched

pytestmark = pytest.mark.django_db(transaction=True)

SIZES = """[...document.querySelectorAll("%s")].map((image) => {
  const { width, height, right, bottom } = image.getBoundingClientRect();
  return right <= innerWidth + 1 && bottom <= innerHeight + 1 ? [Math.round(width), Math.round(height)] : null;
})"""


@pytest.mark.parametrize("name", ["firefox", "webkit"])
def test_a_whole_visit(make_study, live_server, tmp_path, name):
    make_study(prompts=4, voting={"allow_ties": True}, panel={"parameter": "participantId", "completion_code": "C0DE"})
    make_study(slug="ranking", prompts=4, **RANKING)
    with launched(name, tmp_path) as browser:

        def showing(number):
            browser.wait_for("#count", f"{number} of 4")
            browser.wait_for("#ballot.showing")

        browser.open(f"{live_server.url}/s/trial/?participantId=5f3a")
        browser.click("button.primary")
        showing(1)
        left, right = browser.evaluate(SIZES % ".picture img")
        assert left == right and left[0] == left[1] > 250
        browser.click("[data-side=right] .zoom")
        ((enlarged, _),) = browser.evaluate(SIZES % "#enlarged img")
        assert enlarged > left[0]
        browser.press("z")
        showing(1)
        browser.click("header button:last-child")
        browser.wait_for("#help[open]")
        browser.click("#help .primary")
        showing(1)
        browser.press(ARROW_RIGHT)
        showing(2)
        browser.click("#undo")
        showing(1)
        browser.press(ARROW_LEFT)
        showing(2)
        browser.click("[value=right]")
        showing(3)
        browser.click("[value=tie]")
        showing(4)
        browser.press(ARROW_RIGHT)
        browser.wait_for(".code", "C0DE")
        assert choices(Trial.objects.all()) == ["left", "right", "tie", "right"]
        browser.open(f"{live_server.url}/s/ranking/")
        browser.click("button.primary")
        showing(1)
        reference, *images = browser.evaluate(SIZES % "#ballot img")
        assert images == [images[0]] * 4 and min(images[0] + reference) > 150
        browser.click("[data-pick='3']")
        browser.press("1")
        browser.press("4")
        showing(2)
        stored(5)
    assert [[2, 0, 3, 1]] in stored_answers()
