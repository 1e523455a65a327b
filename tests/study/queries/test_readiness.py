"""`run`, `open` and the console agree on whether a study may open."""

import shutil

import pytest
import tomlkit

from study.actions import applying, methods, states
from study.config import studyfile
from tests.support.console import Researcher
from tests.support.studies import write_study


def one_method_is_empty(folder):
    tables = {name: {"kind": "import", "folder": name} for name in ("alpha", "beta")} | {"gamma": {"kind": "import"}}
    file = write_study(folder, prompts=2)
    file.write_text(tomlkit.dumps(tomlkit.loads(file.read_text()).unwrap() | {"methods": tables}))
    return file


def all_pairs_are_identical(folder):
    file = write_study(folder, prompts=2)
    shutil.copytree(folder / "alpha", folder / "beta", dirs_exist_ok=True)
    return file


def no_prompt_is_shared(folder):
    file = write_study(folder, prompts=2)
    (folder / "alpha/p1.png").unlink(), (folder / "beta/p2.png").unlink()
    return file


def too_few_checks_are_possible(folder):
    return write_study(folder, prompts=1, checks={})


def the_closing_date_has_passed(folder):
    return write_study(folder, prompts=2, voting={"closes_at": "2020-01-01"})


OBSTACLES = {
    one_method_is_empty: "gamma has images for 0 of 2 prompts",
    all_pairs_are_identical: "Every pair is two identical images",
    no_prompt_is_shared: "No prompt has usable images from both methods",
    too_few_checks_are_possible: "but only 0 exist",
    the_closing_date_has_passed: "its closing date has passed",
}


@pytest.mark.parametrize("write", OBSTACLES)
def test_the_console_offers_no_way_past_an_obstacle(db, tmp_path, write):
    study = applying.apply(studyfile.read(write(tmp_path))).study
    ada = Researcher("ada", administrator=True).get("studies/trial/")
    assert OBSTACLES[write] in ada.cells(".lead h2")[0]
    assert "Open the study" not in ada.text
    assert OBSTACLES[write] in ada.post("studies/trial/state/", to="open").text
    study.refresh_from_db()
    assert study.state == "draft"


@pytest.mark.parametrize("write", [one_method_is_empty, all_pairs_are_identical])
def test_run_and_open_refuse_for_the_same_reason(diptych, tmp_path, write):
    for command in (["run", write(tmp_path / "study"), "--port", "0"], ["open", "trial"]):
        done = diptych.attempt(*command, timeout=60)
        assert done.returncode == 1 and OBSTACLES[write] in done.stderr


def test_a_method_that_joins_later_does_not_keep_a_paused_study_from_going_on(make_study, visitor):
    study = make_study()
    states.pause_study(study)
    with methods.comparing_all(study):
        methods.save_method(study, "later", "import", {})
    Researcher("ada", administrator=True).get("studies/trial/").press("Resume")
    assert visitor().join().trial
