"""The vote page on small and large screens, with short and long prompts, in every language."""

import pytest
from playwright.sync_api import expect

from study.actions import studies
from study.config.rules import Rules
from study.queries.votes import votes_frame
from tests.support.studies import picture
from tests.support.vote_page import OUT_OF_SIGHT, accessible, on_screen, press, resize, showing

pytestmark = pytest.mark.django_db(transaction=True)

WORDS = (
    "A lighthouse keeper in a yellow raincoat holds three red lanterns while seven gulls circle a wooden boat. " * 20
)
ALL_CHOICES = {"allow_ties": True, "allow_both_bad": True}
LANGUAGES = Rules.model_json_schema()["properties"]["language"]["enum"]
# For each screen, the smallest width of an image beside prompts of 20, 300 and 1,700 characters.
SCREENS = {
    (360, 640): (230, 165, 160),
    (390, 664): (240, 180, 175),
    (844, 340): (280, 240, 220),
    (1366, 768): (540, 490, 350),
}


def unread(prompt):
    return prompt.evaluate("text => text.scrollHeight - text.scrollTop - text.clientHeight")


@pytest.mark.parametrize("column, length", [(0, 20), (1, 300), (2, 1700)])
def test_the_whole_prompt_shows_beside_large_images_or_the_rest_is_offered(make_study, begin, column, length):
    make_study(texts=[f"{WORDS[: length - 1]}{number}" for number in range(3)], voting=ALL_CHOICES)
    page = begin(phone=True)
    showing(page)
    for (width, height), smallest in SCREENS.items():
        resize(page, width, height)
        assert page.evaluate(OUT_OF_SIGHT) == []
        left, right = (page.locator(f"[value={side}] img").bounding_box() for side in ("left", "right"))
        assert left["width"] == pytest.approx(right["width"]) and left["width"] >= smallest[column], (width, height)
        is_cut = length == 1700 and width < 1000
        assert (unread(page.locator("#prompt")) > 2) == page.locator("#ballot .more").is_visible() == is_cut


def test_the_rest_of_a_prompt_is_a_tap_away_and_the_next_starts_at_its_top(make_study, begin):
    make_study(texts=[f"{WORDS[:1699]}{number}" for number in range(3)])
    page = begin(phone=True)
    showing(page)
    resize(page, 360, 640)
    for _ in range(5):
        if unread(page.locator("#prompt")) > 2:
            page.get_by_role("button", name="Read the rest").tap()
    expect(page.get_by_role("button", name="Read the rest")).to_be_hidden()
    press(page, "ArrowLeft")
    showing(page, 2)
    assert page.locator("#prompt").evaluate("text => text.scrollTop") == 0
    expect(page.get_by_role("button", name="Read the rest")).to_be_visible()


def test_each_pair_keeps_its_own_shape_and_takes_the_arrangement_that_suits_it(make_study, begin, tmp_path):
    make_study(prompts=2)
    sizes = iter([(300, 100), (100, 300)])
    shapes = {}

    def reshape(route):
        if route.request.url not in shapes:
            size = next(sizes) if len(shapes) % 2 == 0 else list(shapes.values())[-1]
            shapes[route.request.url] = size
        picture("alpha", 1, shapes[route.request.url]).save(tmp_path / "shape.jpg")
        route.fulfill(path=tmp_path / "shape.jpg")

    page = begin(phone=True, before=lambda page: page.route("**/i/*", reshape))
    for number, ratio in enumerate([3, 1 / 3], 1):
        showing(page, number)
        left, right = (page.locator(f"[value={side}] img").bounding_box() for side in ("left", "right"))
        assert left["width"] / left["height"] == pytest.approx(ratio, rel=0.01)
        assert (left["x"] == right["x"]) == (ratio > 1) and page.evaluate(OUT_OF_SIGHT) == []
        page.keyboard.press("ArrowLeft")


def test_zoom_shows_the_whole_image_with_its_prompt_and_flips_in_place(make_study, begin):
    make_study(texts=[f"{WORDS[:299]}{number}" for number in range(2)])
    page = begin(phone=True)
    showing(page)
    enlarged = page.locator("#enlarged img")
    for width, height in SCREENS:
        resize(page, width, height)
        before = page.locator("[value=left] img").bounding_box()
        page.get_by_role("link", name="Zoom in on the first image").click()
        box = enlarged.bounding_box()
        assert box["width"] > 1.1 * before["width"] and min(box["x"], box["y"]) >= 0
        assert box["x"] + box["width"] <= width + 1 and box["y"] + box["height"] <= height + 1
        expect(page.locator("#zoom .prompt p")).to_have_text(page.locator("#prompt").text_content())
        assert unread(page.locator("#zoom .prompt p")) <= 2
        enlarged.click(position={"x": 40, "y": 90})
        magnified = enlarged.bounding_box()
        assert magnified["width"] > 2 * box["width"]
        page.get_by_role("button", name="Image 2").click()
        assert enlarged.bounding_box() == magnified
        assert enlarged.get_attribute("src") == page.locator("[value=right] img").get_attribute("src")
        page.get_by_role("button", name="Close").click()
    showing(page, 1)


def test_every_language_fits_the_smallest_screens(make_study, begin):
    study = make_study(prompts=3, voting=ALL_CHOICES)
    page = begin(phone=True)
    press(page, "ArrowLeft")
    for language in LANGUAGES:
        studies.update_study(study, study.pool, study.rules.model_copy(update={"language": language}))
        page.reload()
        showing(page)
        for size in [(360, 640), (844, 340)]:
            resize(page, *size)
            assert page.evaluate(OUT_OF_SIGHT) == [], language


def test_in_arabic_the_page_runs_right_to_left_and_the_left_key_still_takes_the_left_image(make_study, begin):
    study = make_study(prompts=2, language="ar")
    page = begin()
    showing(page)
    accessible(page)
    assert page.locator("#undo").evaluate("undo => undo.offsetLeft") < 200
    assert page.locator("[value=left]").bounding_box()["x"] < page.locator("[value=right]").bounding_box()["x"]
    page.evaluate("dispatchEvent(new KeyboardEvent('keydown', { key: 'س', code: 'KeyS' }))")
    showing(page)
    (method, _), _ = on_screen(page)
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("heading", name="شكرًا")).to_be_visible()
    (vote,) = votes_frame(study).rows(named=True)
    assert vote[vote["choice"]] == method


def test_the_instructions_show_their_example_pictures(make_study, new_page, live_server, tmp_path):
    picture("gamma", 1, (2000, 1000)).save(tmp_path / "an example.png")
    make_study(instructions="Like this: ![A good one](<../an example.png>)")
    page = new_page(phone=True)
    page.goto(f"{live_server.url}/s/trial/")
    for opening in ([], ["I agree", "Help"]):
        for name in opening:
            page.get_by_role("button", name=name).click()
        example = page.get_by_alt_text("A good one")
        expect(example).to_have_js_property("naturalWidth", 1280)
        assert 250 < example.bounding_box()["width"] < 390
