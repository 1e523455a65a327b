"""`diptych doctor --study` tries every method and scorer, and its comparison can fail."""

import json

import pytest
from typer.testing import CliRunner

from benchmarks import checkpoints
from generation.denoising import Method
from study.cli import app
from study.models import Draw
from tests.support import programs
from tests.support.drawing import PLAIN, write_drawn_study


@pytest.fixture
def doctor(db, tmp_path):
    def run(methods, **keys):
        CliRunner().invoke(app, ["apply", str(write_drawn_study(tmp_path, methods, **keys))], catch_exceptions=False)
        done = CliRunner().invoke(app, ["doctor", "--study", "drawn", "--json"], catch_exceptions=False)
        report = json.loads(done.stdout)
        assert done.exit_code == (0 if report["ok"] else 1)
        return [(finding["status"], finding["message"]) for finding in report["findings"][1:]]

    return run


def test_each_method_and_scorer_is_tried_and_the_rest_is_projected(doctor, tmp_path):
    methods = {"plain": PLAIN, "own": {"kind": "command", "command": programs.install(tmp_path)}}
    methods |= {"broken": PLAIN | {"model": "./absent"}}
    methods |= {"best": {"kind": "select", "from": ["plain", "own"], "candidates": 3, "scorer": "clip"}}
    plain, own, broken, scorer, total = doctor(methods, scorers={"clip": checkpoints.clip(tmp_path / "clip")})
    assert [status for status, _ in (plain, own, broken, scorer, total)] == ["ok", "ok", "failure", "ok", "ok"]
    assert all(part in plain[1] for part in ("of memory", "for 12 images", "by 0.0"))
    assert "does not exist" in broken[1]
    assert all(part in scorer[1] for part in ("clip: plain", ", own", "for 24 images"))
    assert "would take about" in total[1]
    assert not Draw.objects.exists()


def test_a_loop_that_departs_from_diffusers_is_a_failure(doctor, monkeypatch):
    monkeypatch.setattr(Method, "steer", lambda self, latents, step: latents * 0.5)
    assert doctor({"plain": PLAIN, "other": PLAIN | {"seed": 1}})[0][0] == "failure"
