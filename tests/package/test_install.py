"""Diptych as pip installs it, run from an empty folder outside the checkout."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.support.api import first_study, make_token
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


@pytest.mark.parametrize("where", ["here", "served"])
def test_ten_lines_go_from_two_dicts_of_images_to_a_link_and_results(environment, diptych, tmp_path, where):
    programs, code = environment(), first_study()
    assert subprocess.run([programs / "python", "-c", "import torch"], capture_output=True).returncode
    diptych.command = [programs / "diptych"]
    diptych.env.pop("PYTHONPATH", None)
    env = {name: value for name, value in diptych.env.items() if name != "DJANGO_SETTINGS_MODULE"}
    if where == "served":
        code = code.replace("connect()", f"connect({diptych.url!r}, {make_token(diptych)!r})")
        env["DIPTYCH_HOME"] = str(tmp_path / "unused")
        diptych.serve()

    def run():
        return subprocess.check_output([programs / "python", "-c", code], cwd=tmp_path, env=env, text=True).splitlines()

    assert run()[0] == f"{diptych.url if where == 'served' else 'http://127.0.0.1:8000'}/s/nightly/"
    if where == "here":
        diptych.serve()
    Visitor(requests.Session(), "nightly", diptych.url).join().finish("beta")
    (row,) = ast.literal_eval(run()[1])
    assert (row["a"], row["b"], row["wins"], row["losses"]) == ("after", "before", 4, 0)
    assert requests.get(f"{diptych.url}/static/ninja/swagger-ui-bundle.js").ok
    assert requests.get(f"{diptych.url}/api/docs").ok and not (tmp_path / "unused").exists()


def test_the_demo_runs_with_the_extra(environment, diptych):
    diptych.command = [environment("[generate]") / "diptych"]
    diptych.serve("demo", timeout=900)
    assert "Your 20 votes are stored" in vote_left_throughout(Visitor(requests.Session(), "demo", diptych.url).join())


def vote_left_throughout(rater):
    while rater.trial:
        rater.answer("left")
    return rater.page
