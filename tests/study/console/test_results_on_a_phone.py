"""The dashboard and the public page in a narrow browser."""

from pathlib import Path

import pytest

from study.actions import methods, sharing, states

STYLES = Path(__file__).parents[3] / "study" / "static" / "console"
HIDDEN = "[...document.querySelectorAll('html, .scroll')].filter(part => part.scrollWidth > part.clientWidth).length"


@pytest.fixture(scope="module", autouse=True)
def database_beside_playwright():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield


LONG = "criterion" * 6
KINDS = {
    "plain": ({}, ["left"]),
    "graded": (
        {"criteria": {LONG: {"question": LONG, "kind": "graded"}, "order": {"question": "?", "kind": "rank"}}},
        ["left_much", "21"],
    ),
    "scale": ({"criteria": {LONG: {"question": "?", "kind": "scale", "labels": [LONG, *"bcdefghij"]}}}, ["1"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_long_names_wrap_and_hide_no_number(own_study, ada, visitor, new_page, kind):
    keys, choices = KINDS[kind]
    study = own_study(prompts=2, opened=False, voting={"votes_per_pair": 4}, **keys)
    for method in study.methods.all():
        methods.copy_method(method, study, method.name * 12)
    names = ("alpha" * 12, "beta" * 12)
    methods.set_comparisons(study, [(name,) for name in names] if kind == "scale" else [names])
    states.open_study(study)
    for _ in range(3):
        visitor().join().work(lambda shown: choices)
    pages = [ada.get("studies/trial/results/").content, ada.post("studies/trial/results/").content]
    states.close_study(study)
    sharing.publish(study)
    pages.append(ada.get("/results/trial/").get("/results/trial/").content)

    page = new_page(phone=True)
    page.route("**/*", lambda route: route.fulfill(body=""))
    page.route("**/static/console/*.css", lambda route: route.fulfill(path=STYLES / Path(route.request.url).name))
    page.route(
        "**/page/*", lambda route: route.fulfill(body=pages[int(route.request.url[-1])], content_type="text/html")
    )
    for number in range(len(pages)):
        page.goto(f"http://127.0.0.1/page/{number}")  # Every request is answered above, and none leaves the browser.
        assert "alpha" * 12 in page.inner_text("main") and page.evaluate(HIDDEN) == 0
