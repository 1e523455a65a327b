"""The report, the dataset card, the commands and the dashboard tell one story."""

import json

from analysis.exhibits.markup import escape_markdown
from study.actions import applying, states
from study.cli import analysis as commands
from study.config import studyfile
from study.models import CachedResults
from study.publish.exports import export
from study.publish.report.page import write_report
from tests.support.console import Researcher
from tests.support.exports import rounded
from tests.support.studies import picture, write_study


def test_the_card_describes_the_protocol_in_the_reports_words_and_claims_no_more(db, visitor, tmp_path):
    file = write_study(tmp_path / "study", prompts=3, recruitment="Volunteers took part", fit="pad")
    for number in (1, 2, 3):
        picture("beta", number, (96, 48)).save(file.parent / f"beta/p{number}.png")
    study = applying.apply(studyfile.read(file)).study
    states.open_study(study)
    visitor().join().finish()
    states.close_study(study)
    write_report(study, tmp_path / "report")
    export(study, "hf", tmp_path / "hf")
    paragraph, card = ((tmp_path / name).read_text() for name in ("report/methods.txt", "hf/README.md"))
    assert "Not fully blind" in paragraph and "Not fully blind" in card
    assert escape_markdown(paragraph[paragraph.index("We compared") :].strip()) in card
    assert "nothing to tell" not in card and "blind side-by-side" not in card


def test_results_have_one_shape_for_the_command_analyze_and_the_dashboard(
    make_study, visitor, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("study.cli.shell.connect", lambda: None)
    study = make_study()
    for method in ("alpha", "alpha", "beta"):
        visitor().join().finish(method)
    states.close_study(study)
    export(study, "csv", tmp_path / "votes.csv")
    commands.results("trial", as_json=True)
    commands.analyze(tmp_path / "votes.csv", as_json=True)
    of_study, of_file = map(rounded, capsys.readouterr().out.splitlines())
    Researcher("ada", administrator=True).get("studies/trial/results/")
    assert rounded(json.dumps(CachedResults.objects.get().dashboard["results"])) == of_study
    assert of_file.keys() == of_study.keys()
    (from_file,), (from_study,) = of_file["comparisons"], of_study["comparisons"]
    assert from_file.keys() == from_study.keys() and from_file["overall_ci"] == from_study["overall_ci"]
    for key in ("rankings", "agreement", "excluded", "simulated"):
        assert of_file[key] == of_study[key]
