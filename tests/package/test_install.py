"""Diptych as pip installs it, run from an empty folder outside the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.support.studies import Visitor, write_study

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, tmp_path_factory):
    """A new virtual environment, and a function that installs Diptych into it with the given extras."""
    folder = tmp_path_factory.mktemp(request.param)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/pip", "--quiet"]
    if request.param == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    source = next(folder.glob("*.whl")).as_uri() if request.param == "wheel" else f"git+file://localhost{ROOT}"

    def install(extras=""):
        wanted = f"diptych{extras} @ {source}"
        subprocess.run([*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", wanted], check=True)
        return folder / "venv/bin"

    return install


def test_a_study_of_two_folders_runs_on_the_base_install(environment, diptych):
    programs = environment()
    assert subprocess.run([programs / "python", "-c", "import torch"], capture_output=True).returncode
    diptych.command = [programs / "diptych"]
    diptych.run("init", "fresh", "--preset", "own-images")
    diptych.serve("run", write_study(diptych.folder / "mine"))
    rater = Visitor(requests.Session(), base=diptych.url).join()
    for asset in re.findall(r'"(/static/[^"]+)"', rater.page):
        assert requests.get(diptych.url + asset).content == (ROOT / "study" / asset[1:]).read_bytes()
    rater.finish("beta")
    assert requests.get(diptych.url + "/console/").ok
    assert diptych.json("results", "trial")["comparisons"][0]["losses"] == 6
    diptych.run("report", "trial", "--out", "report")
    for layout in ("csv", "hf"):
        diptych.run("export", "trial", "--format", layout, "--out", f"votes.{layout}")
    assert diptych.json("analyze", "votes.csv")["votes"] == 6
    diptych.run("backup", "all.zip")
    refused = diptych.attempt("demo", "--port", 0)
    assert refused.returncode == 1 and "[generate]" in refused.stderr


def test_the_demo_runs_with_the_extra(environment, diptych):
    diptych.command = [environment("[generate]") / "diptych"]
    diptych.serve("demo", timeout=900)
    assert "Your 20 votes are stored" in vote_left_throughout(Visitor(requests.Session(), "demo", diptych.url).join())


def vote_left_throughout(rater):
    while rater.trial:
        rater.answer("left")
    return rater.page
