"""The history, as the console's page shows it, whichever way a change came in."""

import pytest

from study.actions import methods, raters, states
from study.common.actor import Actor, Via, acting
from study.errors import UserError
from study.models import Event, Job
from tests.support.console import Researcher, run_jobs
from tests.support.studies import write_study


@pytest.fixture
def ada(db):
    return Researcher("ada", administrator=True)


def history(person):
    """Who did what, oldest first."""
    person.get("studies/trial/log/")
    return list(zip(person.cells("tbody td:nth-child(2)"), person.cells("td.text"), strict=True))[::-1]


def test_commands_write_the_history(diptych, tmp_path):
    diptych.run("apply", write_study(tmp_path / "study", prompts=2))
    diptych.run("open", "trial")
    diptych.python("from study.actions import raters; raters.join(Study.objects.get(), Consent.objects.get(), 'w7')")
    diptych.run("raters", "exclude", "trial", "w7", "--reason", "is my neighbour")
    assert diptych.attempt("export", "trial", "--format", "dpo").returncode == 1
    diptych.run("export", "trial")
    code = "for e in Event.objects.filter(pool=None): print(e.via, e.kind, e.text, e.before, e.after, sep='|')"
    lines = [line.split("|") for line in diptych.python(code).splitlines()]
    assert {via for via, *_ in lines} == {"command"}
    kinds = ["created", "method", "method", "comparisons", "images", "images", "state", "rater", "export"]
    assert [kind for _, kind, *_ in lines] == kinds
    assert lines[-3][3:] == ["draft", "open"]
    assert lines[-2][2].startswith("Excluded the rater r") and lines[-1][2] == "Exported: csv"
    assert "w7" not in str(lines) and "neighbour" not in str(lines)


def test_only_an_export_that_succeeds_is_recorded(make_study, ada, visitor):
    make_study()
    assert "failed" in ada.get("studies/trial/downloads/").press("Export dpo").text
    assert not [text for _, text in history(ada) if text.startswith("Exported")]
    visitor().join().finish()
    ada.get("studies/trial/downloads/").press("Export dpo")
    assert history(ada)[-1] == ("ada", "Exported: dpo")


def test_a_change_of_settings_keeps_both_values_but_no_code(make_study, ada):
    make_study(voting={"max_votes_per_rater": 20})
    ada.get("studies/trial/settings/").press(
        "Save", **{"voting-max_votes_per_rater": 10, "voting-access_code": "sesame"}
    )
    event = Event.objects.filter(kind="settings").get()
    assert event.before == {"voting.access_code": False, "voting.max_votes_per_rater": 20}
    assert event.after == {"voting.access_code": True, "voting.max_votes_per_rater": 10}
    assert history(ada)[-1] == ("ada", "Changed voting.access_code, voting.max_votes_per_rater")


def test_applying_the_same_file_or_a_refused_one_records_nothing(make_study, ada, visitor):
    make_study()
    visitor().join().prefer("alpha")
    before = history(ada)
    make_study()
    with pytest.raises(UserError, match="cannot change"):
        make_study(title="New", question="Another?")
    assert history(ada) == before


def test_a_study_that_closes_by_itself_says_why_once(make_study, ada, visitor):
    study = make_study(voting={"target_votes": 2})
    visitor().join().finish()
    states.close_study(study)
    raters.withdraw(study.raters.get())
    assert history(ada)[-2:] == [
        ("Diptych", "Closed the study, because it has reached its target of 2 votes"),
        ("Diptych", "A rater withdrew, which erased their votes"),
    ]


@pytest.mark.parametrize("waits", [True, False])
def test_the_deck_follows_an_action_with_no_help_from_its_caller(make_study, ada, waits):
    study = make_study(methods=3, compare=[["alpha", "beta"]])
    with acting(Actor(Via.CONSOLE, progress=(lambda *_: None) if waits else None)):
        methods.set_comparisons(study, None)
    assert (study.items.count(), Job.objects.count()) == ((18, 0) if waits else (6, 1))
    assert ("has not reached the raters" in ada.client.get("/console/studies/trial/").text) != waits
    run_jobs()
    assert study.items.count() == 18
