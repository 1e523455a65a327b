"""Taking back an answer, and answers that arrive late or twice."""

from datetime import timedelta

import pytest
from django.db.models import Count, F, Q
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from study.actions import copies, pools, reviews, states
from study.models import Image, ImageReport, Item, Rater, Study, Trial
from study.models.voting import now_ms
from tests.support.trials import choices, image_in


def undo(rater, ticket, **fields):
    return rater.send("", "", undo=ticket, **fields)


def test_undo_brings_the_same_pair_back_and_goes_only_one_step(make_study, visitor):
    make_study()
    rater = visitor().join()
    first = rater.trial
    rater.answer("left")
    second, images = rater.trial, rater.image_urls
    rater.answer("left")
    assert undo(rater, first) == "gone"
    rater.undo()
    assert rater.image_urls == images and "2 of 6" in rater.page and 'name="undo" value=""' in rater.page
    assert undo(rater, first) == undo(visitor().join(), second) == "gone"
    rater.answer("right")
    assert choices() == ["left", "right"]


def test_late_copies_of_an_answer_or_its_undo_change_nothing(make_study, visitor):
    make_study()
    rater = visitor().join()
    old = rater.trial
    rater.answer("left")
    rater.undo()
    assert rater.send(old, "left") == "undone" and choices() == []
    assert int(rater.trial, 16) == int(old, 16) + 1
    rater.answer("right")
    assert undo(rater, old) == rater.send(old, "left") == "undone"
    assert choices() == ["right"]


def test_undoing_a_report_withdraws_it_and_gives_back_the_pairs_that_it_ended(make_study, visitor):
    make_study(prompts=1, methods=3)
    rater = visitor().join()
    rater.hand()
    rater.answer("report_left")
    assert "Reported. You will" in rater.page.partition("<template")[0]
    rater.undo()
    assert not ImageReport.objects.exists()
    assert "Your 3 votes are stored" in rater.finish().page


def test_undoing_a_skip_keeps_to_the_quota(make_study, visitor):
    make_study(voting={"max_votes_per_rater": 3})
    rater = visitor().join()
    rater.answer("skip")
    assert len(rater.hand()["cards"]) == 3
    rater.undo()
    assert "Your 3 votes are stored" in rater.finish().page


def test_a_withdrawn_image_does_not_come_back_by_undo(make_study, visitor, django_capture_on_commit_callbacks):
    study = make_study()
    rater = visitor().join()
    images = rater.image_urls
    rater.answer("left")
    with django_capture_on_commit_callbacks(execute=True):
        reviews.review(study, Image.objects.get(pk=image_in(Trial.objects.votes().get().item, 0)), withdrawn=True)
    rater.undo()
    assert rater.trial and rater.image_urls != images and choices() == ["void"]


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(["left", "skip", "report_left", "hand", "lapse", "undo", "undo"]), min_size=8, max_size=24)
)
def test_whatever_is_undone_the_counts_and_the_quota_hold(make_study, visitor, steps):
    for old in Study.objects.all():
        copies.delete_study(old, with_votes=True)
    make_study(prompts=3, methods=3, image_size=64, voting={"max_votes_per_rater": 5})
    rater, other, last = visitor().join(), visitor().join(), "0" * 16
    for step in steps:
        if step == "hand":
            rater.hand()
        elif step == "lapse":
            Rater.objects.exclude(holds_until=None).update(holds_until=1)
            other.open()
        elif step == "undo":
            undo(rater, last)
            rater.open()
        elif rater.trial:
            last = rater.trial
            rater.answer(step)
    rater.finish()
    assert all(item.dealt == item.held for item in Item.objects.annotate(held=Count("trials", Q(trials__held=True))))
    assert Trial.objects.votes().count() <= 5 and not Trial.objects.votes().filter(held=False).exists()
    assert ImageReport.objects.count() == Trial.objects.filter(state="reported").count()


def test_only_what_was_answered_before_a_pause_counts_after_it(make_study, visitor):
    study = make_study()
    rater = visitor().join()
    first, second, third, *_ = (card["trial"] for card in rater.hand()["cards"])
    states.pause_study(study)
    Study.objects.update(stopped_at=F("stopped_at") - 60_000)
    assert [rater.send(first, "left", age=70_000), rater.send(second, "left", age=50_000)] == ["stored", "paused"]
    assert undo(rater, first) == "paused"
    states.close_study(study)
    assert [rater.send(third, "left", age=70_000), rater.send(second, "left", age=50_000)] == ["stored", "closed"]
    Study.objects.update(closed_at=F("closed_at") - timedelta(minutes=16))
    assert rater.send(second, "left", age=10**8) == "closed"
    assert choices() == ["left", "left"]


@pytest.mark.parametrize("minutes, outcome", [(14, "stored"), (16, "closed")])
def test_the_grace_runs_from_the_closing_date_however_late_that_is_noticed(make_study, visitor, minutes, outcome):
    make_study()
    rater = visitor().join()
    Study.objects.update(closes_at=now_ms() - minutes * 60_000)
    assert rater.send(rater.trial, "left", age=60_000) == "closed"
    assert rater.send(rater.trial, "left", age=20 * 60_000) == outcome


def test_without_javascript_the_next_page_says_that_an_answer_did_not_count(make_study, visitor):
    study = make_study()
    rater = visitor().join()
    states.close_study(study)
    rater.answer("left")
    assert "Your last answer was not counted" in rater.page


def test_no_vote_is_filed_under_a_prompt_that_was_edited_after_it_was_shown(make_study, visitor):
    study = make_study(prompts=1)
    rater = visitor().join()
    pools.edit_prompt(study.pool.prompts.get(), text="another scene")
    assert rater.send(rater.trial, "left") == "gone"


def test_a_look_deals_nothing_and_renews_no_hold(make_study, visitor):
    make_study()
    rater = visitor().join()
    Rater.objects.update(holds_until=1)
    assert [card["trial"] for card in rater.client.post(f"{rater.url}hand", {"look": ""}).json()["cards"]] == [
        rater.trial
    ]
    assert Rater.objects.get().holds_until == 1
