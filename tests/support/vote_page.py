"""Using the vote page in Playwright."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.services import wait_until
from study.models import Trial
from tests.support.studies import identify

expect.set_options(timeout=20_000)

OUT_OF_SIGHT = """() =>
  [...document.querySelectorAll("header button, #ballot :is(button, a, h1, img, select, p:not(.spoken))")]
  .filter((element) => element.checkVisibility({ visibilityProperty: true }))
  .filter((element) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const onTop = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    const isCut = !element.matches("p") && element.scrollWidth > element.clientWidth + 1;
    const isOutside = left < 0 || top < 0 || right > innerWidth + 1 || bottom > innerHeight + 1;
    return isOutside || isCut || !element.contains(onTop);
  })
  .map((element) => element.outerHTML)"""


def showing(page, number=None):
    """Wait until a question can be answered, and return its ticket."""
    if number:
        expect(page.locator("#count")).to_have_text(re.compile(f"^{number} of"))
    expect(page.locator("#ballot.showing")).to_be_visible()
    return page.locator("[name=trial]").input_value()


def press(page, *keys):
    for key in keys:
        showing(page)
        page.keyboard.press(key)


def on_screen(page):
    """The (method, prompt) in each place, from the pixels that are painted."""
    return [identify(image.screenshot()) for image in page.locator("#ballot .picture img").all()]


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.evaluate("async () => { for (const _ of 'abc') await new Promise(requestAnimationFrame); }")


def until(page, condition, what):
    """Playwright handles routes only while it is being called."""
    wait_until(lambda: page.wait_for_timeout(20) or condition(), what, 20)


def stored(count):
    wait_until(lambda: Trial.objects.votes().count() == count, f"{count} votes", 20)


def go_offline(page):
    """Once the page has what it preloads."""
    showing(page)
    page.wait_for_load_state("networkidle")
    page.context.set_offline(True)


def accessible(page):
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()
