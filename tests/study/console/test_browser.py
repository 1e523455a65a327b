"""The console in Chromium, against a real server with its background process."""

import csv
import re

from playwright.sync_api import expect

from benchmarks.services import wait_until
from tests.support.console import PASSWORD, zipped
from tests.support.studies import identify

expect.set_options(timeout=60_000)


def vote_for(method, page, link, pairs):
    page.goto(link)
    page.locator("form button.primary").click()
    for _ in range(pairs):
        buttons = [page.locator(f"button[name=choice][value={side}]:visible") for side in ("left", "right")]
        sources = page.locator("button[name=choice] img:visible").evaluate_all("all => all.map(image => image.src)")
        shown = [identify(page.request.get(source).body())[0] for source in sources]
        with page.expect_navigation():
            buttons[shown.index(method)].click()


def test_from_first_login_through_two_zips_to_a_download(diptych, new_page, tmp_path):
    (tmp_path / "prompts.txt").write_text("".join(f"scene number {number}\n" for number in range(1, 7)))
    (tmp_path / "ours.zip").write_bytes(zipped("alpha", range(1, 7), "{}.png"))
    (tmp_path / "baseline.zip").write_bytes(zipped("beta", range(1, 7), "run/scene number {}.png"))
    diptych.serve("serve", "--workers", "1")
    wait_until(lambda: "Console:" in diptych.log.read_text(), "the link")
    page = new_page()
    page.set_default_timeout(60_000)
    elsewhere = []
    page.on("request", lambda request: request.url.startswith((diptych.url, "data:")) or elsewhere.append(request.url))

    page.goto(re.search(r"Console: +(\S+)", diptych.log.read_text())[1])
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()

    page.get_by_role("link", name="New study").click()
    page.get_by_label("Short name").fill("not/allowed")
    page.get_by_label("Prompts", exact=True).set_input_files(tmp_path / "prompts.txt")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("alert")).to_contain_text("letters, digits")
    page.get_by_label("Short name").fill("first try")
    page.get_by_label("Prompts", exact=True).set_input_files(tmp_path / "prompts.txt")
    page.get_by_label("attention checks").uncheck()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("heading", name="Found 6 prompts")).to_be_visible()
    page.get_by_role("button", name="Import the prompts").click()

    page.get_by_role("link", name="Upload images").first.click()
    page.get_by_label("Zip files").set_input_files([tmp_path / "ours.zip", tmp_path / "baseline.zip"])
    page.get_by_role("button", name="Match them").click()
    expect(page.get_by_text("6 of 6 prompts matched")).to_have_count(2)
    page.get_by_role("button", name="Import the images").click()

    page.get_by_role("button", name="Preview as a rater").click()
    expect(page.get_by_text("This is a preview")).to_be_visible()
    page.goto(f"{diptych.url}/console/studies/first-try/")
    page.get_by_role("button", name="Open the study").click()
    link = page.get_by_label("Link for raters").input_value()
    page.get_by_role("link", name="See the results").click()
    expect(page.locator("[data-votes]")).to_have_text("0")

    vote_for("alpha", new_page(java_script_enabled=False), link, 6)
    expect(page.locator("[data-votes]")).to_have_text("6")  # Without a reload.
    page.get_by_role("button", name="Show the win rates").click()
    expect(page.locator(".rates tbody")).to_contain_text("ours vs baseline")
    expect(page.locator("[data-rate]")).to_have_text("100.0%")

    page.get_by_role("link", name="Downloads").click()
    page.get_by_role("button", name="Export csv").click()
    with page.expect_download() as download:
        page.get_by_role("link", name=re.compile(r"^Download \(")).click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row[row["choice"]] for row in csv.DictReader(file)] == ["ours"] * 6
    assert not elsewhere
    assert "Traceback" not in diptych.log.read_text()
