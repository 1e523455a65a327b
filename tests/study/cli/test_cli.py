"""Commands as a user types them, mistakes included."""

import functools
import http.server
import json
import sys
import threading

import pytest

from study import cli
from tests.support.drawing import PLAIN, write_drawn_study
from tests.support.studies import write_study


@pytest.fixture
def run(db, monkeypatch, capsys, tmp_path):
    """Runs a command in this process and returns (exit status, stdout, stderr). A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["diptych", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return command


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("apply nowhere.toml", "There is no study file at nowhere.toml"),
        ("status trail", "Did you mean “trial”?"),
        ("generate study.toml", "Give the slug"),
        ("pause trial", "is not open"),
        ("close trial", "is a draft"),
        ("score trial --scorer tifaa", "Did you mean “tifa”?"),
        ("score trial --scorer psnr", "needs reference photos"),
        ("prompts list trial", "Did you mean “trial-prompts”?"),
        ("prompts import new nowhere.csv", "nowhere.csv"),
        ("prompts fetch parti", "Only diverse-1k"),
        ("prompts explain trial p9", "no prompt with the id p9"),
        ("raters exclude trial nobody --reason x", "no rater “nobody”"),
        ("init .", "exists already"),
        ("init prompts.csv", "prompts.csv"),
    ],
)
def test_a_mistake_gets_a_sentence(run, tmp_path, arguments, message):
    run("apply", write_study(tmp_path))
    status, _, said = run(*arguments.split())
    assert status == 1 and message in said


def test_a_mistyped_folder_gets_a_suggestion(run, tmp_path):
    file = write_study(tmp_path)
    file.write_text(file.read_text().replace('folder = "beta"', 'folder = "Betta"'))
    assert "“beta” has no folder or zip at" in (said := run("apply", file)[2]) and "Did you mean “beta”?" in said


def test_from_init_to_a_closed_study(run, tmp_path, visitor):
    assert run("init", "My Pilot")[0] == 0
    write_study(tmp_path / "source", prompts=20)
    for old, new in (("alpha", "ours"), ("beta", "baseline"), ("prompts.csv", "prompts.csv")):
        (tmp_path / "source" / old).rename(tmp_path / "My Pilot" / new)
    (tmp_path / "My Pilot/ours/p2.png").rename(tmp_path / "My Pilot/ours/stray.png")
    _, said, _ = run("apply", "My Pilot")
    assert "no image for: p2" in said and "not used: stray.png" in said
    assert "ours lacks images: 1 absent" in run("open", "my-pilot")[1]
    visitor("my-pilot").join().answer("skip")
    (rater,) = json.loads(run("raters", "list", "my-pilot", "--json")[1])
    assert run("raters", "exclude", "my-pilot", rater["rater"], "--reason", "a test")[0] == 0
    assert "excluded by a researcher" in run("raters", "list", "my-pilot")[1]
    assert [run(step, "my-pilot")[0] for step in ("pause", "open", "close")] == [0, 0, 0]
    status = json.loads(run("status", "my-pilot", "--json")[1])
    assert (status["state"], status["methods"]["ours"]) == ("closed", {"ready": 19, "missing": {"absent": 1}})
    assert run("report", "my-pilot")[0] == 0 and (tmp_path / "my-pilot-report/report.html").exists()


def test_prompts_are_listed_as_written_and_survive_an_export(run, tmp_path):
    (tmp_path / "in.csv").write_text("ID;Caption\n007;[red]NA[/red] :smile:\n8;=1+1\n")
    run("prompts", "import", "mine", "in.csv")
    assert run("prompts", "list", "mine")[1] == "007\t[red]NA[/red] :smile:\n8\t=1+1\n"
    run("prompts", "export", "mine", "--out", "out.csv")
    run("prompts", "import", "again", "out.csv")
    listed = [json.loads(run("prompts", "list", pool, "--json")[1]) for pool in ("mine", "again")]
    assert listed[0] == listed[1]
    assert listed[0][1] == {"id": "8", "text": "=1+1", "category": "", "questions": []}


def test_explain_shows_what_methods_take_from_a_prompt_and_overrides_win(run, tmp_path):
    records = [{"text": "a cat and a dog"}, {"text": "a cat and a dog!", "overrides": {"parts": ["cats", "dogs"]}}]
    run("apply", write_drawn_study(tmp_path, {"plain": PLAIN, "cd": PLAIN | {"kind": "composable"}}, records=records))
    lines = [json.loads(line)["methods"] for line in run("prompts", "explain", "drawn")[1].splitlines()]
    assert lines == [{"cd": {"parts": ["a cat", "a dog"]}}, {"cd": {"parts": ["cats", "dogs"]}}]


def test_fetch_fills_the_pool_from_a_server(run, real_data):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=real_data / "diverse-1k")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        _, said, _ = run("prompts", "fetch", "diverse-1k", "--mirror", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert "1,011 prompts and 7,397 questions" in said
    assert len({prompt["category"] for prompt in json.loads(run("prompts", "list", "diverse-1k", "--json")[1])}) == 13


def test_output_is_utf_8_whatever_the_locale(diptych):
    diptych.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (diptych.folder / "p.txt").write_text("un café 猫", "utf-8")
    assert "“mine” has 1 prompt" in diptych.run("prompts", "import", "mine", "p.txt")
    assert diptych.run("prompts", "list", "mine") == "1\tun café 猫\n"
