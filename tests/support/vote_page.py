"""Using the vote page in Playwright."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.services import wait_until
from study.models import Trial
from tests.support.studies import identify

expect.set_options(timeout=20_000)


def showing(page, number=None):
    """Wait until a pair can be answered, and return its ticket."""
    if number:
        expect(page.locator("#count")).to_have_text(re.compile(f"^{number} of"))
    expect(page.locator("#ballot.showing")).to_be_visible()
    return page.locator("[name=trial]").input_value()


def press(page, *keys):
    for key in keys:
        showing(page)
        page.keyboard.press(key)


def on_screen(page):
    """The (method, prompt) on each side, from the pixels that are painted."""
    return [identify(page.locator(f"[value={side}] img").screenshot()) for side in ("left", "right")]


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
