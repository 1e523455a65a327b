"""The survey: it blocks nothing, keeps its wording, stays out of datasets, and goes with a withdrawal."""

import csv
import io

import pytest

from study.actions import raters, states
from study.errors import UserError
from study.models import Rater, SurveyResponse, Trial
from study.publish import exports
from study.publish.exports.payments import export_ids
from study.publish.exports.responses import export_survey
from study.queries import responses
from tests.support.practice import Novice, example, write_pictures

USE = {"when": "before", "question": "Do you use generators?", "options": ["Never", "Often"]}
WHY = {"question": "What did you look at?"}
SURVEY = {"questions": [USE, WHY]}


def answers(study):
    return [(row["when"], row["question"], row["answer"]) for row in csv.DictReader(io.StringIO(export_survey(study)))]


def test_questions_come_before_the_practice_and_after_the_trials(make_study, tmp_path):
    write_pictures(tmp_path / "trial")
    study = make_study(survey=SURVEY, practice={"trials": [example()]})
    rater = Novice().join()
    assert USE["question"] in rater.text and WHY["question"] not in rater.text
    assert rater.hand()["cards"] == [] and not Trial.objects.exists()
    tab = rater.second_tab()
    rater.respond("1").practise("alpha").finish()
    tab.respond("0")
    assert WHY["question"] in tab.text and "Your 6 votes are stored" in rater.text
    assert "Thank you!" in rater.respond("=1+1\r\n<b>手</b>").text and "Thank you!" in tab.respond("Again").text
    assert answers(study) == [("before", USE["question"], "Often"), ("after", WHY["question"], "'=1+1\n<b>手</b>")]
    rater.withdraw()
    assert answers(study) == [] and not SurveyResponse.objects.exists()


def test_the_code_and_the_pay_never_wait_for_the_survey(make_study):
    study = make_study(survey=SURVEY, panel={"votes": 2, "completion_code": "C0DE"})
    rater = Novice().join("?PROLIFIC_PID=ann")
    assert "C0DE" not in rater.page
    assert "C0DE" not in rater.second_tab().submit("survey", when="after", version="stale").page
    rater.submit("survey", skip="yes").finish()
    assert WHY["question"] in rater.text and "C0DE" in rater.text and "Refresh" not in rater.response
    assert export_ids(study) == "ann\n"
    assert "C0DE" in rater.respond("x" * 1001).text and "at most 1000 characters" in rater.text
    assert "Submit and return" in rater.submit("survey", skip="yes").text and answers(study) == []
    assert [tally.left_out for tally in responses.survey_tallies(study)] == [1, 1]


def test_the_rater_whose_vote_closes_the_study_is_still_asked(make_study):
    study = make_study(survey={"questions": [WHY]}, voting={"target_votes": 2})
    Novice().join().finish().respond("Colours")
    study.refresh_from_db()
    assert study.state == "closed" and answers(study) == [("after", WHY["question"], "Colours")]


def test_an_edit_puts_no_answer_under_other_words(make_study):
    other = WHY | {"when": "before"}
    study = make_study(survey={"questions": [USE, other]})
    Novice().join().respond("0", "")
    rater, waiting = Novice().join(), Novice().join()
    make_study(opened=False, survey={"questions": [USE | {"options": ["Often", "Never", "Daily"]}, other]})
    rater.respond("1", "Hands")
    assert "This text changed" in rater.text and not rater.soup.select("[checked]")
    assert rater.soup.textarea.text == "Hands" and rater.respond("0", "Hands").is_voting
    tallies = [dict(tally.given) for tally in responses.survey_tallies(study)]
    assert tallies == [{"Never": 1, "Often": 0}, {"Hands": 1}, {"Often": 1, "Never": 0, "Daily": 0}]
    make_study(opened=False)
    assert waiting.respond("0", "").is_voting


def test_the_longest_answers_fit_into_one_request(make_study):
    study = make_study(survey={"questions": [{"when": "before", "question": f"Why {n}?"} for n in range(20)]})
    rater = Novice().join()
    longest = "語" * int(rater.soup.textarea["maxlength"])
    assert rater.respond(*[longest] * 20).is_voting and {row[2] for row in answers(study)} == {longest}


def test_bad_answers_are_refused_and_previews_are_not_counted(make_study):
    study = make_study(survey={"questions": [USE, WHY | {"when": "before"}]})
    rater = Novice().join()
    for bad in (("2", ""), ("", "a\0b")):
        assert rater.respond(*bad).soup.select(".error") and not SurveyResponse.objects.exists()
    preview = Novice()
    preview.client.cookies["rater"] = raters.start_preview(study).token
    preview.open()
    assert preview.respond("0", "Mine").is_voting and answers(study) == []
    assert Rater.objects.filter(admitted=True).get().preview


@pytest.mark.parametrize("format_", ["csv", "jsonl", "hf"])
def test_no_dataset_has_an_answer(make_study, tmp_path, format_):
    import polars as pl

    study = make_study(survey={"questions": [WHY]})
    Novice().join().finish().respond("My name is Zebedee")
    states.close_study(study)
    assert answers(study)
    (folder := tmp_path / "out").mkdir()
    exports.export(study, format_, folder / "data")
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert "Zebedee" not in str(pl.read_parquet(path).rows() if path.suffix == ".parquet" else path.read_bytes())


@pytest.mark.parametrize(
    ("questions", "message"),
    [([WHY, WHY], "asked twice"), ([USE | {"options": ["Yes"]}], "two or more"), ([WHY | {"when": "x"}], "before")],
)
def test_a_survey_that_makes_no_sense_is_refused(make_study, questions, message):
    with pytest.raises(UserError, match=message):
        make_study(survey={"questions": questions})
