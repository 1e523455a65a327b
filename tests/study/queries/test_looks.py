"""The intervals that a study ends with, after each way of running it."""

import json

import pytest

from study.actions import raters, states
from study.models import Event, Study
from tests.support.reports import Commands


class Run(Commands):
    """Steps of a study with six pairs, so that each rater adds six votes."""

    def __init__(self, folder, monkeypatch, visitor):
        super().__init__(folder, monkeypatch)
        self.visitor = visitor

    def step(self, words):
        what, _, value = words.partition("=")
        study = Study.objects.get()
        if what == "raters":
            for number in range(int(value)):
                self.visitor().join().finish("beta" if number % 3 == 2 else "alpha")
        elif what == "vote":
            self.visitor().join().prefer("alpha")
        elif what == "target":
            self.change("voting", target_votes=int(value))
        elif what == "due":
            states.close_if_due(study)
            assert study.state == "closed"
        elif what == "exclude":
            raters.exclude(study.raters.first(), "A test")
        elif what == "upgraded":
            study.events.all().delete()
            study.events.create(kind="upgraded", via="automatic", after={"format": 2, "state": study.state})
        elif what == "export":
            self.run("export", "trial", "--format", value, "--out", self.folder / f"early-{value}")
        elif what == "report":
            self.run("report", "trial", "--out", self.folder / "report")
        else:
            self.run(what, "trial")


@pytest.fixture
def run(make_study, tmp_path, monkeypatch, visitor):
    make_study()
    return Run(tmp_path / "trial", monkeypatch, visitor)


ORDINARY, UNPLANNED = (False, None), (True, None)
HISTORIES = {
    "raters=3 status close": ORDINARY,
    "results raters=3 export=images close results export=csv": ORDINARY,
    "raters=2 close open raters=1 close": ORDINARY,
    "vote results raters=4 close": ORDINARY,
    "vote results raters=3 close": UNPLANNED,
    "raters=2 results close": UNPLANNED,
    "raters=2 pause results close": UNPLANNED,
    **{f"raters=2 export={kind} raters=1 close": UNPLANNED for kind in ("csv", "arena", "dpo", "hf")},
    "raters=2 report raters=1 close": UNPLANNED,
    "raters=1 results target=18 raters=2 due": UNPLANNED,
    "target=18 raters=1 results raters=2 due": (True, 18),
    "raters=1 target=18 results raters=2 due exclude": (True, 12),
    "target=18 raters=1 results raters=1 close": (True, 18),
    "target=18 raters=1 results target=24 raters=3 due": (True, 18),
    "target=24 raters=1 results target=12 raters=1 due": (True, 24),
    "target=12 raters=1 results raters=1 due target=24 open raters=2 due": (True, 12),
    "target=18 raters=3 due results exclude open raters=1 due": (True, 18),
    "raters=2 close results open raters=2 close": (True, 12),
    "raters=2 close results open close": (True, 12),
    "raters=2 close upgraded results": ORDINARY,
    "raters=2 close upgraded open raters=1 close": (True, 12),
    "target=18 raters=2 upgraded raters=1 due": UNPLANNED,
    "upgraded raters=2 close": ORDINARY,
}


@pytest.mark.parametrize("history", HISTORIES)
def test_the_intervals_fit_what_happened_in_results_and_in_exports(run, history, tmp_path):
    for step in history.split():
        run.step(step)
    found = run.results()
    assert (found["live"], found["planned_votes"]) == HISTORIES[history] and found["look"] is None
    for kind in ("csv", "arena"):
        path = tmp_path / f"votes.{'csv' if kind == 'csv' else 'jsonl'}"
        run.run("export", "trial", "--format", kind, "--out", path)
        again = json.loads(run.run("analyze", path, "--json"))
        assert (again["live"], again["planned_votes"]) == HISTORIES[history]
        assert again["comparisons"][0]["p_value"] == pytest.approx(found["comparisons"][0]["p_value"], nan_ok=True)


def test_results_say_what_the_look_costs_and_the_history_has_it_once(run):
    run.step("raters=1")
    assert "before the close makes the final intervals about 1.6 times" in " ".join(run.run("results", "trial").split())
    assert "have already been seen" in run.results()["look"]
    assert [event.text for event in Event.objects.filter(kind="look")] == [
        "Saw the win rates after 6 votes, with the results command"
    ]
    assert "is a look" in run.run("export", "trial", "--format", "csv", "--out", run.folder / "votes.csv")


def test_a_planned_study_that_was_watched_ends_at_most_a_fifth_wider(run):
    for step in ("target=70", "raters=4", "results", "raters=8", "due"):
        run.step(step)
    watched = run.results()
    Event.objects.filter(kind="look").delete()
    widths = [high - low for low, high in (each["comparisons"][0]["overall_ci"] for each in (watched, run.results()))]
    assert 1.05 < widths[0] / widths[1] <= 1.2
