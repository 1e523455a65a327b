"""When attention checks come, and what skipping one does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.actions import check_places
from study.config.rules import Checks
from study.models import Rater, Trial
from study.queries.screening import exclusions
from tests.support.studies import picture


def is_check(ticket):
    return Trial.objects.filter(ticket=int(ticket, 16), item__comparison=None).exists()


@given(st.integers(1, 30), st.integers(2, 20), st.integers(0, 200), st.data())
def test_all_checks_fit_the_visit_and_no_run_is_longer_than_asked(count, every, spare, data):
    checks = Checks(count=count, every=every, exclude_after=data.draw(st.integers(1, count)))
    runs = check_places.runs(checks, 2 * count + spare)
    assert len(runs) == count and sum(runs) <= 2 * count + spare and all(2 <= run <= every for run in runs)


def test_by_default_a_visit_of_9_votes_can_be_excluded_and_one_of_19_meets_five_checks(make_study, visitor):
    study = make_study(prompts=100, image_size=64, checks={})
    rater = visitor().join()
    met = []
    for number in range(19):
        met.append(is_check(rater.trial))
        (_, left), _ = rater.sides()
        rater.answer("right" if f"scene number {left}<" in rater.page else "left")
        assert bool(exclusions(study)) or number < 8
    assert (sum(met[:9]), sum(met)) == (3, 5)


@pytest.mark.parametrize("scripted", [False, True])
@pytest.mark.parametrize("supplied", [False, True])
@pytest.mark.parametrize("places", [[0, 5], [2, 3]])
def test_a_skipped_check_is_made_up_for(make_study, visitor, tmp_path, monkeypatch, scripted, supplied, places):
    monkeypatch.setattr(check_places, "places", lambda *_: places)
    picture("gamma", 1).save(tmp_path / "good.png"), picture("delta", 99).save(tmp_path / "bad.png")
    pairs = [{"prompt": f"p{number}", "good": "../good.png", "bad": "../bad.png"} for number in (1, 2)]
    checks = {"count": 2, "exclude_after": 2, "pairs": pairs if supplied else []}
    make_study(prompts=20, image_size=64, checks=checks, voting={"max_votes_per_rater": 12})
    rater, skips = visitor().join(), 2
    while rater.trial:
        if scripted:
            rater.hand()
        if skips and is_check(rater.trial):
            skips -= 1
            rater.answer("skip")
        else:
            rater.answer("left")
    votes = Trial.objects.votes()
    assert (skips, votes.count(), votes.filter(item__comparison=None).count()) == (0, 12, 2)


def test_skipping_everything_comes_to_an_end(make_study, visitor):
    make_study(prompts=6, image_size=64, checks={"count": 2, "exclude_after": 2})
    rater = visitor().join()
    for _ in range(30):
        cards = rater.hand()["cards"]
        if cards:
            rater.send(cards[0]["trial"], "skip")
    assert Rater.objects.get().ending == "skipped"
