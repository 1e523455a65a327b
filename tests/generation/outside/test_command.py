import json
import sys

import psutil
import pytest
from PIL import Image

from generation import recipes
from generation.contract import Cancelled, Drawn, ModelUnavailable, Prompt
from tests.support import programs


@pytest.fixture
def settings(tmp_path):
    return {"command": programs.install(tmp_path), "directory": str(tmp_path)}


def asked(folder):
    return [json.loads(line) for line in (folder / "asked.log").read_text().splitlines()]


def test_one_program_serves_every_request_and_gets_text_as_text(start, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://secret")
    draw, text = start("command", **settings), '猫 "; $(rm x)\nsecond line'
    first, second = dict(draw(text, text)).values()
    assert first.image != second.image
    assert dict(draw(text))["0"].image == first.image
    assert [(one["id"], one["prompt"], one["seed"]) for one in asked(tmp_path)] == [("p1", text, n) for n in (0, 1, 0)]
    assert len({one["pid"] for one in asked(tmp_path)}) == 1
    assert first.details["program"] == {"sees_database": False}


def test_the_program_gets_the_reference_photo(start, settings):
    photo = Image.new("RGB", (8, 8), "teal")
    assert dict(start("command", **settings)("a dog", photo=photo))["0"].image.tobytes() == photo.tobytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("crash", "ended with status 1"),
        ("refuse", "reported: not this one"),
        ("junk", "file is not an image"),
        ("nothing", "saved no file"),
    ],
)
def test_a_failure_costs_one_prompt_and_shows_the_end_of_the_log(start, settings, tmp_path, text, message):
    outcomes = list(dict(start("command", **settings)("a cat", text, text, "a dog")).values())
    assert [isinstance(outcome, Drawn) for outcome in outcomes] == [True, False, False, True]
    assert message in str(outcomes[1])
    assert ("caught fire" if text == "crash" else f"working on {text}") in str(outcomes[1])
    assert len(asked(tmp_path)) == 3


def test_a_program_that_hangs_is_stopped_even_if_it_never_reads(start):
    command = [sys.executable, "-c", "import os, time; print(os.getpid()); time.sleep(600)"]
    message = str(dict(start("command", command=command, timeout=1)("long " * 100_000))["0"])
    assert "no answer within 1 seconds" in message
    assert not psutil.pid_exists(int(message.split()[-1]))


def test_cancelling_stops_the_program(start, settings, tmp_path):
    def check():
        if (tmp_path / "asked.log").exists() and asked(tmp_path):
            raise Cancelled

    with pytest.raises(Cancelled):
        list(start("command", **settings)("hang", check=check))
    assert not psutil.pid_exists(asked(tmp_path)[0]["pid"])


@pytest.mark.parametrize(
    ("command", "message"),
    [(["./absent"], "cannot be started"), ([sys.executable, "-c", "import absent"], "(?s)drawn nothing.*No module")],
)
def test_a_program_that_cannot_run_is_not_started_for_every_prompt(start, command, message):
    with pytest.raises(ModelUnavailable, match=message):
        list(start("command", command=command)(*"abcdefg"))


def test_an_edited_script_is_started_afresh_and_is_another_version(start, settings, tmp_path):
    draw, pinned = start("command", **settings), recipes.pin("command", settings)
    before, recipe = dict(draw("a dog"))["0"], recipes.plan("command", settings, Prompt("a dog"))
    (tmp_path / "draw.py").write_text(programs.SOURCE.replace("shake_128", "shake_256"))
    assert dict(draw("a dog"))["0"].image != before.image
    assert recipes.plan("command", settings, Prompt("a dog")) != recipe
    with pytest.raises(ModelUnavailable, match=f'set revision = "{pinned}"'):
        recipes.pin("command", settings, pinned)
    assert recipes.plan("command", settings | {"revision": pinned, "timeout": 5}, Prompt("a dog")) == recipe
