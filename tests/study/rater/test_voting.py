"""Joining, answering, withdrawing, and the rules that a study file can set for them."""

import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from django.db.models import Count, Q
from django.test import Client
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from study.actions import copies, states
from study.errors import UserError
from study.models import ImageReport, Item, Rater, Study, Throttle, Trial
from study.models.voting import now_ms
from study.publish.exports.payments import export_payments
from study.queries.results import results
from study.queries.screening import check_tallies
from study.queries.votes import votes_frame
from study.workers.background import stop_if_due
from tests.support.studies import picture

PROLIFIC = {"votes": 3, "completion_code": "C0DE 1"}


def test_link_previews_and_crawlers_create_no_raters(make_study):
    make_study(panel=PROLIFIC)
    for request in (Client().get, Client().head):
        assert request("/s/trial/?PROLIFIC_PID=abc").status_code == 200
    assert Client(enforce_csrf_checks=True).post("/s/trial/?PROLIFIC_PID=abc").status_code == 403
    assert Client().post("/s/trial/hand").status_code == 404
    assert not Rater.objects.exists()


def test_a_rater_can_leave_and_come_back_to_the_same_pair(make_study, visitor):
    make_study()
    rater = visitor().join()
    rater.answer("left")
    before = rater.trial, rater.image_urls
    rater.open()
    assert (rater.trial, rater.image_urls) == before
    assert "2 of 6" in rater.page
    assert "Your 6 votes are stored" in rater.finish().page


def test_nobody_can_vote_on_a_trial_that_was_not_dealt_to_them(make_study, visitor):
    make_study(), make_study(slug="other")
    owner, thief, stranger = visitor().join(), visitor().join(), visitor()
    elsewhere = visitor("other").join()
    elsewhere.client.cookies["rater"] = owner.client.cookies["rater"].value
    for rater in (thief, stranger, elsewhere):
        assert [rater.send(owner.trial, choice) for choice in ("left", "skip")] == ["gone", "gone"]
    assert {owner.send(ticket, "left") for ticket in ("", "1", "f" * 16, "0" * 16, "\0", "' OR 1=1")} == {"gone"}
    assert not Trial.objects.exclude(state="pending").exists()


@pytest.mark.parametrize("choice", ["tie", "both_bad", "void", "", "LEFT"])
def test_a_choice_that_is_not_offered_is_refused(make_study, visitor, choice):
    make_study()
    rater = visitor().join()
    assert rater.send(rater.trial, choice) == "not offered"
    assert Trial.objects.get().state == "pending"


def test_ties_count_where_they_are_offered(make_study, visitor):
    study = make_study(voting={"allow_ties": True, "allow_both_bad": True})
    rater = visitor().join()
    for choice in ("tie", "both_bad", "left"):
        assert f'value="{choice}"' in rater.page
        rater.answer(choice)
    assert list(votes_frame(study)["choice"]) == ["tie", "both_bad", "left"]


@pytest.mark.parametrize("choice", ["skip", "broken"])
def test_a_pair_passed_over_is_no_vote_and_goes_to_the_next_rater(make_study, visitor, choice):
    study = make_study(prompts=4, voting={"max_votes_per_rater": 3})
    rater = visitor().join()
    passed = set(rater.sides())
    rater.answer(choice)
    assert "1 of 3" in rater.page
    assert results(study).to_dict()["votes"] == 0
    rater.finish()
    assert set(visitor().join().sides()) == passed


def test_a_reported_image_is_withheld_from_that_rater_alone(make_study, visitor):
    study = make_study(prompts=1, methods=3)
    rater = visitor().join()
    rater.hand()
    method, _ = rater.sides()[1]
    rater.answer("report_right")
    assert ImageReport.objects.get().image == study.methods.get(name=method).outputs.get().image
    rater.finish()
    (vote,) = votes_frame(study).rows(named=True)
    assert method not in (vote["left"], vote["right"])
    visitor().join().finish()
    assert results(study).to_dict()["votes"] == 4


def test_the_cap_holds_however_many_hands_are_asked_for(make_study, visitor):
    study = make_study(prompts=20, voting={"max_votes_per_rater": 7})
    rater = visitor().join()
    while cards := rater.hand()["cards"]:
        rater.send(cards[-1]["trial"], "left")
    assert results(study).to_dict()["votes"] == 7


def test_a_late_vote_on_a_released_trial_is_kept(make_study, visitor):
    study = make_study()
    late = visitor().join()
    Rater.objects.update(holds_until=1)
    visitor().join()
    assert late.send(late.trial, "left") == "stored"
    assert results(study).to_dict()["votes"] == 1
    assert study.comparisons.get().dealt == 2


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.integers(0, 2), st.sampled_from(["left", "tie", "skip", "report_left", "hand", "lapse", "withdraw"])
        ),
        min_size=8,
        max_size=30,
    )
)
def test_counts_always_equal_the_trials_held(make_study, visitor, steps):
    for old in Study.objects.all():
        copies.delete_study(old, with_votes=True)
    study = make_study(prompts=3, methods=3, image_size=64, voting={"allow_ties": True})
    crowd = [visitor().join() for _ in range(3)]
    for who, step in steps:
        rater = crowd[who]
        if step == "hand":
            rater.hand()
        elif step == "lapse":
            Rater.objects.exclude(holds_until=None).update(holds_until=1)
        elif step == "withdraw":
            rater.withdraw()
        elif rater.trial:
            rater.answer(step)
    pairs = Item.objects.annotate(held=Count("trials", filter=Q(trials__held=True)))
    assert all(pair.dealt == pair.held for pair in pairs)
    assert all(c.dealt == sum(pair.dealt for pair in c.items.all()) for c in study.comparisons.all())
    assert not Trial.objects.votes().filter(held=False).exists()
    assert not Trial.objects.exclude(state__in=["pending", "answered"]).filter(held=True).exists()


def test_a_paused_study_takes_no_votes_until_it_opens_again(make_study, visitor):
    study = make_study()
    rater = visitor().join()
    trial = rater.trial
    states.pause_study(study)
    assert rater.send(trial, "left") == "paused"
    assert b"paused" in rater.open().content and b"paused" in visitor().open().content
    states.open_study(study)
    assert rater.send(trial, "left") == "stored"


def test_a_draft_cannot_be_seen(make_study, visitor):
    make_study(opened=False, title="A secret")
    rater = visitor()
    assert rater.open().status_code == 404
    assert "A secret" not in rater.page


def test_a_study_closes_at_its_vote_target(make_study, visitor):
    study = make_study(voting={"target_votes": 8})
    visitor().join().finish()
    assert "This study has closed" in visitor().join().finish().page
    study.refresh_from_db()
    assert (study.state, results(study).to_dict()["votes"]) == ("closed", 8)
    with pytest.raises(UserError, match="target of 8"):
        states.open_study(study)


def test_a_study_closes_at_its_date(make_study, visitor):
    study = make_study(voting={"closes_at": datetime.now(UTC) + timedelta(hours=1)})
    assert study.closes_at - now_ms() == pytest.approx(3_600_000, abs=120_000)
    rater = visitor().join()
    Study.objects.update(closes_at=now_ms() - 1)
    assert rater.send(rater.trial, "left") == "closed"
    assert Study.objects.get().state == "closed"


def test_adaptive_dealing_stops_spending_votes_on_a_decided_comparison(make_study, visitor):
    voting = {"adaptive": True, "target_votes": 5000, "max_votes_per_rater": 10}
    study = make_study(
        prompts=30, methods=3, compare=[["alpha", "beta"], ["beta", "gamma"]], image_size=64, voting=voting
    )
    for _ in range(25):
        visitor().join().finish("alpha")
    stop_if_due(study)
    assert [comparison.decided for comparison in study.comparisons.all()] == [True, False]
    before = [c["wins"] + c["losses"] for c in results(study).to_dict()["comparisons"]]
    visitor().join().finish("alpha")
    assert [c["wins"] + c["losses"] for c in results(study).to_dict()["comparisons"]] == [before[0], before[1] + 10]


def test_consent_is_markdown_and_its_version_is_recorded(make_study, visitor):
    make_study(consent="**Bold** <script>x()</script> [a](javascript:x())")
    first, slow = visitor().join(), visitor()
    slow.open()
    assert "<strong>Bold</strong> &lt;script&gt;" in slow.page and 'href="javascript' not in slow.page
    make_study(consent="New words")
    assert "This text changed" in visitor().join(version="1").page
    visitor().join()
    assert first.trial
    assert [(r.consent.version, r.consent.text[:4]) for r in Rater.objects.order_by("id")] == [(1, "**Bo"), (2, "New ")]


def test_a_prompt_stays_text_on_the_page(make_study, visitor):
    text = '</script><img src=x> "A" & {{ b }}'
    make_study(texts=[text])
    page = visitor().join().page
    assert "<img src=x>" not in page
    assert json.loads(re.search(r'id="hand"[^>]*>(.*?)</script>', page)[1])["cards"][0]["prompt"] == text


def test_withdrawing_erases_the_votes_and_frees_their_pairs(make_study, visitor):
    study = make_study()
    rater = visitor().join()
    rater.answer("left")
    trial = rater.trial
    rater.withdraw()
    assert "You have withdrawn" in rater.page
    assert rater.send(trial, "left") == "gone"
    assert not Trial.objects.exists() and study.comparisons.get().dealt == 0
    assert rater.join("?again").trial


def test_a_panel_participant_resumes_in_any_browser_and_is_sent_back(make_study, visitor):
    study = make_study(panel=PROLIFIC)
    link = "?PROLIFIC_PID=p1&STUDY_ID=s&SESSION_ID=t"
    first = visitor().join(link)
    first.answer("left")
    assert "C0DE" not in first.page + json.dumps(first.hand())
    second = visitor()
    second.open(link)
    assert second.trial == first.trial
    assert "C0DE 1" in second.finish().page
    assert second.response["Refresh"].endswith("url=https://app.prolific.com/submissions/complete?cc=C0DE%201")
    second.join("?PROLIFIC_PID=-p2").answer("left")  # Someone else at the same computer.
    rows = [line.split(",")[:3] for line in export_payments(study).splitlines()]
    assert rows == [["panel_id", "status", "votes"], ["p1", "complete", "3"], ["'-p2", "incomplete", "1"]]


def test_another_panel_names_its_own_parameter_and_address(make_study, visitor):
    make_study(panel={"parameter": "id", "votes": 1, "completion_url": "https://panel.example/credit?who={id}"})
    assert visitor().join("?id=a%2Bb").finish().response["Refresh"].endswith("credit?who=a%2Bb")


@pytest.mark.parametrize("query", ["", "?PROLIFIC_PID=", "?PROLIFIC_PID={{%25PROLIFIC_PID%25}}"])
def test_a_panel_study_turns_away_a_link_without_an_id(make_study, visitor, query):
    make_study(panel=PROLIFIC)
    assert visitor().open(query).status_code == 400


def test_a_participant_whom_the_study_closes_on_still_gets_the_code(make_study, visitor):
    study = make_study(panel=PROLIFIC)
    rater = visitor().join("?PROLIFIC_PID=p1")
    states.close_study(study)
    rater.answer("left")
    assert "C0DE 1" in rater.page
    assert "study closed first" in export_payments(study)


def test_an_access_code_is_needed_to_begin(make_study, visitor):
    make_study(voting={"access_code": "Sesame"})
    refused = visitor().join(code="barley")
    assert "not the access code" in refused.page and "Sesame" not in refused.page
    assert visitor().join(code=" sesame ").trial
    assert Rater.objects.count() == 1


def test_new_raters_are_limited_per_address_and_only_trusted_proxies_are_believed(make_study, visitor, settings):
    make_study(voting={"new_raters_per_address": 2})

    def joins(*forwarded):
        return [bool(visitor(HTTP_X_FORWARDED_FOR=header).join().trial) for header in forwarded]

    assert joins("192.0.2.1", "192.0.2.2", "192.0.2.3") == [True, True, False]
    settings.PROXIES = 1
    assert joins("192.0.2.1, 192.0.2.9", "192.0.2.2, 192.0.2.9", "192.0.2.9", "192.0.2.3") == [True, True, False, True]
    assert joins("2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8:1::3") == [True, True, False, True]
    Throttle.objects.update(expires_at=datetime.now(UTC))
    assert joins("192.0.2.9") == [True]


def answer_checks(rater, attentive):
    """Vote for alpha, and on a pair from two different prompts for the fitting image or the other one."""
    checks = 0
    while rater.trial:
        (_, left), (_, right) = rater.sides()
        if left == right:
            rater.prefer("alpha" if attentive else "beta")
            continue
        checks += 1
        rater.answer("left" if (f"scene number {left}<" in rater.page) == attentive else "right")
    return checks


def test_attention_checks_exclude_by_the_rule_and_stay_out_of_the_results(make_study, visitor):
    study = make_study(
        prompts=30, image_size=64, checks={"count": 4, "exclude_after": 3}, voting={"max_votes_per_rater": 16}
    )
    assert [answer_checks(visitor().join(), attentive) for attentive in (True, False)] == [4, 4]
    assert sorted(check_tallies(study).values()) == [(4, 0), (4, 4)]
    found = results(study).to_dict()
    assert (found["comparisons"][0]["wins"], found["comparisons"][0]["losses"]) == (12, 0)
    assert found["excluded"] == {"raters": 1, "votes": 12}
    assert set(votes_frame(study)["exclusion_reason"]) == {None, "missed 4 of 4 attention checks"}


def test_attention_checks_look_like_other_trials_and_come_at_varying_places(make_study, visitor):
    make_study(prompts=30, image_size=64, checks={"count": 3}, voting={"max_votes_per_rater": 12})
    shapes = Counter()
    for _ in range(6):
        rater = visitor().join()
        while cards := rater.hand()["cards"]:
            shapes[re.sub(r"[0-9a-f]{16}|\d+", "", json.dumps(cards[0]))] += 1
            rater.send(cards[0]["trial"], "left")
    assert list(shapes.values()) == [72]
    checks = Trial.objects.filter(item__comparison=None)
    assert checks.count() == 18
    assert len(set(checks.values_list("position", flat=True))) > 4
    assert set(checks.values_list("layout", flat=True)) == {"01", "10"}


def test_a_researcher_can_supply_the_checks(make_study, visitor, tmp_path):
    picture("gamma", 1).save(tmp_path / "good.png"), picture("delta", 99).save(tmp_path / "bad.png")
    pairs = [{"prompt": "p1", "good": "../good.png", "bad": "../bad.png"}]
    study = make_study(checks={"count": 1, "exclude_after": 1, "every": 3, "pairs": pairs})
    visitor().join().finish("gamma"), visitor().join().finish("delta")
    assert sorted(check_tallies(study).values()) == [(1, 0), (1, 1)]


def test_pages_forbid_foreign_content_and_large_requests(make_study, visitor):
    make_study()
    rater = visitor().join()
    policy = rater.response["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert rater.client.post(f"{rater.url}vote", {"trial": "x" * 20_000}).status_code == 413
