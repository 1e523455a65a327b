"""A study that stays open: its live leaderboard, and checkpoints that join it."""

from datetime import timedelta
from urllib.parse import unquote

import pytest
from django.core.cache import cache
from django.db.models import F

from study.actions import sharing, states
from study.models import CachedResults, Event, Job, Role
from study.queries.results import results
from tests.support.practice import Novice

PUBLIC = "/results/trial/"


@pytest.fixture
def stranger(researcher):
    return researcher()


def vote(raters, best="beta"):
    return [Novice().join().finish(best) for _ in range(raters)]


def looks(study):
    return [event.after["votes"] for event in study.events.filter(kind=Event.Kind.LOOK)]


def test_an_owner_publishes_a_live_leaderboard_which_is_a_look(own_study, ada, researcher, stranger):
    study, editor = own_study(), researcher("bob")
    sharing.share(study, editor.user, Role.EDITOR, by=ada.user)
    pseudonym = vote(3) and study.raters.first().pseudonym
    assert editor.post("studies/trial/sharing/publish/", to="live").status == 403
    assert stranger.get(PUBLIC).status == 404 and looks(study) == []
    ada.get("studies/trial/sharing/").press("Publish a live leaderboard")
    assert looks(study) == [18] and study.events.filter(text="Published a live leaderboard").get().user == ada.user
    assert stranger.get(PUBLIC).cells("[data-votes]") == ["18"] and stranger.cells("[data-rate]") == ["0.0%"]
    assert "stay valid however often you look" in stranger.text and pseudonym not in stranger.text
    assert b"/console/studies" not in stranger.content and b"/s/trial" not in stranger.content
    assert not stranger.client.cookies
    states.close_study(study)
    assert "which closed on" in stranger.get(PUBLIC).text and results(study).summary.live
    states.open_study(study)
    assert "has not closed" in stranger.get(PUBLIC).text
    ada.post("studies/trial/sharing/publish/", to="hide")
    assert stranger.get(PUBLIC).status == 404


def test_a_visit_is_a_look_even_if_there_were_no_votes_to_publish(make_study, stranger):
    study = make_study()
    sharing.publish(study, live=True)
    assert stranger.get(PUBLIC).status == 200 and looks(study) == []
    vote(2)
    cache.clear()
    CachedResults.objects.update(counted_at=F("counted_at") - timedelta(hours=1))
    assert stranger.client.get(PUBLIC)["Refresh"] == "2"
    assert stranger.get(PUBLIC).cells("[data-votes]") == ["12"] and looks(study) == [12]
    assert "Refresh" not in stranger.response
    states.close_study(study)
    assert results(study).summary.live


def test_a_crowd_of_readers_costs_a_query_each_but_a_withdrawal_shows_at_once(
    make_study, stranger, django_assert_num_queries
):
    study = make_study()
    first, _ = vote(2)
    sharing.publish(study, live=True)
    assert stranger.get(PUBLIC).cells("[data-votes]") == ["12"]
    vote(1)
    with django_assert_num_queries(20):
        assert all(stranger.client.get(f"{PUBLIC}?x={number}").status_code == 200 for number in range(20))
    assert not Job.objects.filter(state="queued").exists()
    first.withdraw()
    vote(1)
    assert stranger.get(PUBLIC).cells("[data-votes]") == ["18"]


def test_raters_are_led_to_it_only_once_they_have_finished(make_study):
    study = make_study()
    assert PUBLIC not in vote(1)[0].page
    sharing.publish(study, live=True)
    rater = Novice()
    assert PUBLIC not in rater.open().content.decode() + rater.join().page
    states.pause_study(study)
    assert PUBLIC not in rater.open().content.decode()
    states.open_study(study)
    assert rater.open() and PUBLIC in rater.finish().page
    make_study(opened=False, panel={"completion_code": "C0DE"})
    paid = Novice().join("?PROLIFIC_PID=ann").finish()
    assert "C0DE" in paid.page and PUBLIC not in paid.page


def test_a_new_checkpoint_meets_the_baseline_and_reaches_the_curve(make_study, stranger):
    study = make_study(baseline="alpha")
    sharing.publish(study, live=True)
    (early, *_) = vote(3, best="alpha")
    assert stranger.get(PUBLIC).cells("[data-rate]") == ["0.0%"]
    make_study(opened=False, baseline="alpha", methods=3)
    assert list(study.arms().values()) == [("beta", "alpha"), ("gamma", "alpha")]
    assert early.open() and {method for method, _ in early.sides()} == {"alpha", "gamma"}
    early.finish("gamma")
    assert stranger.get(PUBLIC).cells("[data-rate]") == ["0.0%", "100.0%"]
    figure = unquote(stranger.page.select_one("img.curve")["src"])
    assert figure.index("beta") < figure.index("gamma")
