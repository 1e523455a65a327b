"""Anyone's scores, through the console, the command line and the report."""

import json

import pytest
from typer.testing import CliRunner

from study.actions import copies
from study.cli import app
from study.models import Score
from study.queries import scoring
from study.queries.votes import votes_frame
from tests.support.console import upload


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def table(study, columns):
    """The first method gets 1 and the others 0."""
    methods = list(study.methods.all())
    rows = [f"{p.key},{m.name},{int(m == methods[0])}" for p in study.pool.prompts.all() for m in methods]
    return "\n".join([f"prompt,method,{columns}", *rows])


def test_an_upload_is_whole_or_nothing_and_replaces_the_last(own_study, ada):
    study = own_study()
    page, first = f"/console/studies/{study.slug}/generation/", study.methods.first().name
    ada.post(page, file=upload("s.csv", table(study, "hps") + "\nabsent,nobody,1"), **{"import": "scores"})
    assert "unknown method" in ada.text
    assert not Score.objects.exists()
    ada.post(page, file=upload("s.csv", table(study, "hps")), lower_is_better="HPS", **{"import": "scores"})
    assert (scoring.means(study, "hps")[first]["value"], "hps" in scoring.lower_is_better(study)) == (1, True)
    prompt = study.pool.prompts.first()
    ada.post(page, file=upload("s.csv", f"prompt,method,hps\n{prompt.text},{first},7"), **{"import": "scores"})
    assert scoring.means(study, "hps") == {first: {"value": 7, "images": 1}}
    copies.delete_study(study)
    assert not Score.objects.exists()


def test_the_report_and_analyze_set_imported_scores_against_the_same_votes(make_study, visitor, tmp_path):
    study = make_study()
    for _ in range(3):
        rater = visitor()
        rater.join()
        rater.finish()
    votes, path = votes_frame(study).height, tmp_path / "scores.csv"
    path.write_text(table(study, "clip"))
    assert "clip (imported) over" in run("score", "trial", "--from", path)
    assert votes_frame(study).height == votes > 0
    run("report", "trial", "--out", tmp_path / "report")
    _, scorer, raters = (tmp_path / "report" / "tables" / "scorer-correlations.csv").read_text().splitlines()
    assert ">Raters<" in (tmp_path / "report" / "report.html").read_text()
    run("export", "trial", "--format", "csv", "--out", tmp_path / "votes.csv")
    found = json.loads(run("analyze", tmp_path / "votes.csv", "--scores", path, "--json"))["scorers"]
    assert [row["pearson"] for row in found] == pytest.approx([float(row.split(",")[7]) for row in (scorer, raters)])
    assert "Kendall" in run("analyze", tmp_path / "votes.csv", "--scores", path)
