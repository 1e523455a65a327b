"""Whole studies, through the commands, a real worker and a real server."""

import html
import io
import json
import re
import subprocess
import sys

import requests
from PIL import Image
from playwright.sync_api import expect

from benchmarks.services import wait_until
from generation.shapes import oracle
from tests.support.drawing import PLAIN, write_drawn_study
from tests.support.studies import Visitor, write_study


def follow_the_oracle(rater):
    while rater.trial:
        text = html.unescape(re.search(r'id="prompt"[^>]*>([^<]*)', rater.page)[1])
        left, right = (oracle.fidelity(Image.open(io.BytesIO(data)), text) for data in rater.images())
        rater.answer("tie" if left == right else "left" if left > right else "right")


def test_the_demo_leads_to_votes_and_results_and_the_oracle_finds_that_selection_helps(diptych, new_page, hub):
    hub("Salesforce/blip-vqa-base")
    diptych.serve("demo", timeout=900)
    wait_until(lambda: "Ctrl-C" in diptych.log.read_text(), "the links")
    vote_link, results_link, _ = re.findall(r"http://127\S+", diptych.log.read_text())
    for _ in range(3):
        follow_the_oracle(Visitor(requests.Session(), "demo", diptych.url).join())
    found = diptych.json("results", "demo")
    selection = found["comparisons"][0]
    assert (selection["a"], selection["b"]) == ("tifa-select", "plain")
    assert selection["wins"] >= 4 and selection["wins"] > 3 * selection["losses"]
    assert selection["identical_share"] > 0 and not any(found["missing"].values())

    page = new_page()
    page.goto(vote_link)
    page.get_by_role("button", name="I agree, start").click()
    for _ in range(3):
        page.locator(".showing [value=left]").click()
    wait_until(lambda: diptych.json("status", "demo")["votes"] == found["votes"] + 3, "the votes")
    page.goto(results_link)
    expect(page.get_by_role("table").first).to_contain_text("tifa-select")
    expect(page.get_by_text("demonstration model")).to_be_visible()


def test_all_of_diverse_1k_is_generated_voted_on_and_analysed(diptych, real_data):
    files = real_data / "diverse-1k"
    said = diptych.run(
        "prompts", "import", "diverse-1k", files / "1k_prompts.json", "--questions", files / "1k_qa.json"
    )
    assert "1,011 prompts and 7,397 questions" in said
    methods = {"one": PLAIN | {"steps": 1}, "two": PLAIN | {"steps": 1, "seed": 1}}
    file = write_drawn_study(diptych.folder, methods, image_size=64, voting={"max_votes_per_rater": 337})
    file.write_text(file.read_text().replace("prompts.json", "diverse-1k"))
    diptych.serve("run", file, timeout=600)
    for _ in range(3):
        rater = Visitor(requests.Session(), "drawn", diptych.url).join()
        while cards := rater.hand()["cards"]:
            assert {rater.send(card["trial"], "left") for card in cards} == {"stored"}
    diptych.run("close", "drawn")
    diptych.run("export", "drawn", "--format", "jsonl", "--out", "votes.jsonl")
    votes = [json.loads(line) for line in (diptych.folder / "votes.jsonl").read_text().splitlines()]
    assert len({vote["prompt"] for vote in votes}) == len(votes) == 1011
    assert len({vote["category"] for vote in votes}) == 13
    found, again = diptych.json("results", "drawn"), diptych.json("analyze", "votes.jsonl")
    assert found["missing"] == {"one": {}, "two": {}}
    assert [found["comparisons"][0][key] for key in ("wins", "ci")] == [
        again["comparisons"][0][key] for key in ("wins", "ci")
    ]


def test_run_resumes_and_keeps_raters_places_across_a_restart(diptych):
    file = write_study(diptych.folder / "mine")
    server = diptych.serve("run", file)
    rater = Visitor(requests.Session(), base=diptych.url).join()
    rater.prefer("alpha")
    taken = diptych.attempt("serve", "--port", diptych.port)
    assert taken.returncode == 1 and "already in use" in taken.stderr
    wait_until(lambda: diptych.python("print(Worker.objects.count())") == "3\n", "background")
    server.terminate()
    assert server.wait(30) == 0
    diptych.run("backup", "all.zip")
    diptych.run("restore", "all.zip", "--force")  # A site that has stopped is known to have, at once.
    diptych.serve("run", file.parent)
    assert "Your 6 votes are stored" in rater.finish().page
    assert diptych.json("results", "trial")["comparisons"][0]["wins"] == 6


def test_serving_raters_imports_no_heavy_library(diptych):
    code = "from study.server.serving import _application; _application(); import sys; print(*sys.modules)"
    env = diptych.env | {"DJANGO_SETTINGS_MODULE": "study.settings"}
    modules = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=True).stdout
    assert "study.rater.votes" in modules.split()
    assert not {"torch", "transformers", "celery", "matplotlib", "scipy", "polars"} & set(modules.split())
