"""The report and the results table, on studies of imported images with simulated votes."""

import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
import tomlkit
from typer.testing import CliRunner

from generation.contract import Scored
from study.actions import applying, candidates, raters, reviews, scores, states
from study.cli import app
from study.config import studyfile
from study.models import Metric, Output, Rater, Trial
from study.publish.protocol.collection import RECRUITMENT_GAP
from study.publish.protocol.materials import describe
from study.publish.report.page import write_report
from study.publish.report.records import gather
from study.queries import results
from study.queries.caveats import caveats
from tests.support.latex import compile_latex
from tests.support.studies import picture, write_study

NASTY = "<script>alert(1)</script> & $x_1$ {{ 7 }}"
PROMPTS = 8


def selecting_study(folder, **keys):
    """`best` picks by PSNR between alpha's two candidates, and on even prompts picks alpha's own image."""
    methods = {
        "alpha": {"kind": "import", "folder": "alpha"},
        "A&E++": {"kind": "import", "folder": "beta", "description": "Attend-and-Excite, 50 steps."},
        "best": {"kind": "select", "from": ["alpha"], "scorer": "psnr", "candidates": 2},
    }
    path = write_study(folder, texts=[f"{NASTY} {number}" for number in range(PROMPTS)], **keys)
    path.write_text(tomlkit.dumps(tomlkit.loads(path.read_text()).unwrap() | {"methods": methods}))
    for number in range(1, PROMPTS + 1):
        (folder / "alpha" / f"p{number}").mkdir()
        shutil.move(folder / "alpha" / f"p{number}.png", folder / "alpha" / f"p{number}" / "0.png")
        picture("gamma", number).save(folder / "alpha" / f"p{number}" / "1.png")
    study = applying.apply(studyfile.read(path)).study
    alpha, other, best = study.methods.all()
    found = {(output.prompt_id, output.image_id): Scored(5.0, {}) for output in other.outputs.all()}
    for number, prompt in enumerate(study.pool.prompts.all(), 1):
        draws = list(alpha.draws.filter(prompt=prompt).order_by("index"))
        winner = draws[number % 2]
        found |= {(prompt.pk, draw.candidate.image_id): Scored(30.0 if draw == winner else 10.0, {}) for draw in draws}
        candidates.store_selection(best, prompt, winner, {})
    scores.store_scores(study, "psnr", found, {})
    states.open_study(study)
    return study


@pytest.fixture
def voted(db, tmp_path, visitor):
    """A closed study with four raters, the last of whom is excluded."""
    study = selecting_study(tmp_path / "study", title=NASTY, recruitment="Scripts, unpaid")
    for favourite in ["gamma", "gamma", "alpha", "beta"]:
        visitor().join().finish(favourite)
    Trial.objects.update(response_ms=2400)
    raters.exclude(Rater.objects.latest("id"), "Private words")
    Metric.objects.create(method=study.methods.first(), name="fid", value=12.345, details={})
    states.close_study(study)
    study.refresh_from_db()
    return study


def test_the_report_holds_the_studys_own_numbers_in_every_form(voted, tmp_path):
    out = tmp_path / "new" / "report"
    page = write_report(voted, out).read_text()

    figures = ["preferences", "ranking", "win-matrix", "categories", "best-of-n", "examples"]
    assert {path.name for path in (out / "figures").iterdir()} == {
        f"{name}.{kind}" for name in figures for kind in ("pdf", "svg", "png", "tex")
    }
    assert page.count('<img src="data:image/svg+xml') == len(figures)
    assert set(re.findall(r'(?:src|href)="(#|data:|[^"]*)', page)) == {"#", "data:"}
    assert "<script" not in page and "{{ 7 }}" in page and "Private words" not in page

    tables = {path.stem: pl.read_csv(path) for path in (out / "tables").glob("*.csv")}
    assert all(f"tables/{name}<" in page for name in tables)
    assert all((out / "tables" / f"{name}.md").read_text().startswith("Simulated votes.") for name in tables)
    fields = ["a", "b", "wins", "losses", "win_rate", "identical_share", "overall_win_rate"]
    expected = [[each[field] for field in fields] for each in results.results(voted).to_dict()["comparisons"]]
    assert list(map(list, tables["comparisons"].select(fields).rows())) == expected
    assert tables["comparisons"]["identical_share"].to_list() == [0, 0.5, 0]
    assert tables["scores"].select("method", "mean", "own").rows() == [
        *(("A&E++", 5, False), ("alpha", 20, False), ("best", 30, True))
    ]
    assert tables["best-of-n"].select("n", "mean").rows() == [(1, 20), (2, 30)]
    assert tables["metrics"].rows() == [("fid", "alpha", 12.345)]
    assert tables["raters"]["excluded"].sum() == 1
    assert (tables["exclusions"]["everyone_win_rate"] != tables["exclusions"]["overall_win_rate"]).any()

    paragraph = (out / "methods.txt").read_text()
    for fact in [
        "The votes are simulated",
        "3 methods on 8 prompts",
        "A&E++ (Attend-and-Excite, 50 steps)",
        "best (the best by psnr of 2 candidates from alpha)",
        "In 4 of the 24 pairs both methods gave the same image",
        "“Which image is more faithful to the text?” by choosing the left image or the right image.",
        "Scripts, unpaid. The results rest on 48 votes by 3 raters on 20 pairs, with 16 per rater and a median of",
        "median time per vote was 2.4 s",
        "We excluded 1 further rater (16 votes) by our own decision",
        "Krippendorff's α was",
    ]:
        assert fact in paragraph
    assert "repeated looks" not in paragraph and "imported images" not in paragraph
    assert r"A\&E++" in (out / "methods.tex").read_text()


@pytest.mark.parametrize(("packages", "style"), [("natbib", "plainnat"), ("ifthen", "plain")])
def test_a_two_column_paper_compiles_with_the_report_as_it_comes(voted, tmp_path, packages, style):
    write_report(voted, tmp_path / "report")
    parts = [path for kind in ("tables", "figures") for path in sorted((tmp_path / "report" / kind).glob("*.tex"))]
    body = r"\graphicspath{{report/}}\sloppy\input{report/methods}"
    body += "".join(rf"\input{{{path.relative_to(tmp_path)}}}" for path in parts)
    body += rf"\bibliographystyle{{{style}}}\bibliography{{report/references}}"
    log = compile_latex(tmp_path, body, f"booktabs,graphicx,{packages}")
    assert "undefined" not in log and "Overfull" not in log
    assert (tmp_path / "paper.bbl").read_text().count(r"\bibitem") == 4


def test_a_study_without_votes_still_gets_a_report(make_study, tmp_path):
    study = make_study(simulated=False, voting={"adaptive": True, "target_votes": 500, "allow_ties": True})
    page = write_report(study, tmp_path / "out").read_text()
    assert "No votes." in page and "simulated" not in page.lower()
    for fact in [RECRUITMENT_GAP, "within a budget of 500 votes", "repeated looks", "or “Equally good”"]:
        assert fact in page


def test_attention_checks_and_who_failed_them_are_reported(make_study, visitor, tmp_path):
    study = make_study(prompts=12, checks={"count": 2, "every": 3, "exclude_after": 2})
    for attentive in (True, True, False, False):
        rater = visitor().join()
        while rater.trial:
            trial = Trial.objects.filter(rater=Rater.objects.latest("id"), state="pending").earliest("position")
            rater.answer("right" if (trial.layout == "10") == attentive else "left")
    raters.restore(Rater.objects.latest("id"))
    write_report(study, tmp_path / "out")
    table = pl.read_csv(tmp_path / "out/tables/raters.csv")
    assert sorted(table.select("checks", "checks_missed", "excluded").rows()) == [
        *((2, 0, False), (2, 0, False), (2, 2, False), (2, 2, True))
    ]
    paragraph = (tmp_path / "out/methods.txt").read_text()
    assert "We kept 1 rater whom the rule would have excluded. We excluded 1 further rater (12 votes)." in paragraph


def test_examples_pair_each_name_with_its_own_image_and_skip_withdrawn_ones(make_study, visitor):
    study = make_study(prompts=4)
    for _ in range(3):
        visitor().join().finish("beta")
    reviews.review(study, Output.objects.get(method__name="beta", prompt__key="p2").image, withdrawn=True)
    examples = gather(study).examples
    assert sorted(example.prompt for example in examples) == [f"scene number {number}" for number in (1, 3, 4)]
    for example in examples:
        assert (example.methods, example.labels) == (("alpha", "beta"), ("0 votes", "3 votes"))
        for method, image in zip(example.methods, example.images, strict=True):
            assert (image[0, 0] == np.asarray(picture(method, int(example.prompt[-1])))[0, 0]).all()


def test_a_recipe_names_its_settings_but_no_folder_and_the_demonstration_model_is_owned_up_to(make_study):
    study = make_study(opened=False, simulated=False)
    method = study.methods.first()
    method.kind, method.revision = "sample", "0123456789abcdef"
    method.settings = {"model": "/home/ada/models/sd", "steps": 50, "guidance_scale": 7.5, "scheduler": None}
    assert describe(method, []) == "sample on sd, guidance scale 7.5, steps 50, revision 0123456789ab"
    assert caveats(study) == []
    method.settings["model"] = "diptych/shapes"
    method.save()
    assert "demonstration model" in caveats(study)[0]


def test_results_lead_with_the_overall_rate_and_show_what_is_missing(voted, monkeypatch):
    monkeypatch.setattr("study.cli.shell.connect", lambda: None)
    reviews.review(voted, Output.objects.get(method__name="A&E++", prompt__key="p1").image, withdrawn=True)
    printed = CliRunner().invoke(app, ["results", "trial"], catch_exceptions=False).stdout
    row = results.results(voted).to_dict()["comparisons"][1]
    overall, among_votes = (f"{100 * row[rate]:.1f}%" for rate in ("overall_win_rate", "win_rate"))
    assert re.search(rf"alpha vs best +{overall} .*\n +50% identical; the rest: +{among_votes}", printed)
    assert "48 votes by 3 raters on 8 prompts; 16 more excluded" in printed
    assert (
        "We withdrew 1 image of A&E++ from voting; the 6 votes already cast on it" in printed
        and "left out" not in printed
    )
    assert "simulated" in printed
    assert max(map(len, printed.splitlines())) <= 80


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_analyze_on_an_export_gives_the_results(make_study, visitor, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("study.cli.shell.connect", lambda: None)
    study = make_study(methods=3, prompts=4)
    for favourite in ["gamma", "gamma", "beta", "alpha"]:
        visitor().join().finish(favourite)
    raters.exclude(Rater.objects.latest("id"), "A test")
    file = str(tmp_path / f"votes.{kind}")
    CliRunner().invoke(app, ["export", "trial", "--format", kind, "--out", file], catch_exceptions=False)
    found, expected = (
        json.loads(CliRunner().invoke(app, ["analyze", file, "--json"]).stdout),
        results.results(study).to_dict(),
    )
    for result in (found, expected):  # A vote file does not record identical pairs.
        for each in result["comparisons"]:
            for tally in (each, *each["categories"]):
                del tally["identical_share"]
    assert expected["live"] and expected["comparisons"][1]["wins"] < expected["comparisons"][1]["losses"]
    for key in ("votes", "raters", "excluded_votes", "live", "simulated", "comparisons", "rankings"):
        assert found[key] == expected[key]
