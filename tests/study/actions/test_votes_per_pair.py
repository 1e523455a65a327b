"""Every item gets its number of counted votes, whatever raters do, and then the study closes."""

import random

import pytest

from study.actions import deck, freezing, methods, raters, states
from study.common.progress import silent
from study.models import Rater, Study
from study.queries import screening
from tests.support.trials import counts_are_right


def left(shown):
    return "left"


def counted(study):
    return [screening.counted_votes(study).filter(item=item).count() for item in study.items.exclude(comparison=None)]


def state():
    return Study.objects.get().state


def go_away():
    Rater.objects.exclude(holds_until=None).update(holds_until=1)


def test_the_study_closes_when_every_pair_has_its_votes_and_reopens_for_an_exclusion(make_study, visitor):
    study = make_study(methods=3, prompts=2, voting={"votes_per_pair": 2})
    visitor().join().work(left)
    assert state() == "open"
    visitor().join().work(left)
    assert (state(), counted(study)) == ("closed", [2] * 6)
    assert "every pair has its 2 votes" in study.events.filter(kind="state").last().text

    raters.exclude(Rater.objects.earliest("id"), "careless")
    states.open_study(study)
    visitor().join().work(left)
    assert (state(), counted(study)) == ("closed", [2] * 6)


def test_the_study_waits_for_the_images_of_a_method_that_has_joined(make_study, visitor):
    study = make_study(prompts=2, baseline="alpha", voting={"votes_per_pair": 1})
    with methods.comparing_all(study):
        late = methods.save_method(study, "late", "import", {})
    deck.refresh_and_dequeue(study, silent)
    visitor().join().work(left)
    assert (state(), counted(study)) == ("open", [1, 1])

    methods.remove_method(late)
    deck.refresh_and_dequeue(study, silent)
    states.close_if_due(study)
    assert state() == "closed"


def test_abandoned_pairs_go_to_others_and_are_not_dealt_again_to_who_returns(make_study, visitor):
    study = make_study(prompts=4, voting={"votes_per_pair": 1})
    leaver = visitor().join()
    assert len(leaver.hand()["cards"]) == 2
    stayer = visitor().join().work(left)
    assert (state(), sum(counted(study))) == ("open", 2)
    go_away()
    cards = stayer.hand()["cards"]
    assert len(cards) == 2 and leaver.hand()["cards"] == []
    stayer.work(left)
    assert (state(), counted(study)) == ("closed", [1] * 4)


def test_the_pairs_of_a_rater_who_misses_the_checks_are_dealt_again(make_study, visitor):
    def choose(rater, fitting):
        while cards := rater.hand()["cards"]:
            fits = [number == int(cards[0]["prompt"].split()[-1]) for _, number in rater.shown(cards[0])]
            rater.send(cards[0]["trial"], "left" if fits[0] == fitting else "right")

    voting = {"votes_per_pair": 1, "max_votes_per_rater": 20}
    study = make_study(prompts=10, voting=voting, checks={"count": 2, "exclude_after": 1})
    choose(visitor().join(), False)
    assert (state(), sum(counted(study))) == ("open", 0)
    assert freezing.voted_methods(study) == {"alpha", "beta"}
    choose(visitor().join(), True)
    assert (state(), counted(study)) == ("closed", [1] * 10)


@pytest.mark.parametrize("seed", range(3))
def test_no_pair_gets_more_or_fewer_among_raters_who_skip_leave_withdraw_or_are_excluded(make_study, visitor, seed):
    chance = random.Random(seed)
    study = make_study(methods=3, prompts=3, voting={"votes_per_pair": 3})
    for _ in range(40):
        rater = visitor().join().work(lambda _: chance.choice(["left", "right", "skip"]), chance.randint(1, 9))
        if state() == "closed":
            break
        fate = chance.choice(["stays", "stays", "withdraws", "is excluded"])
        if fate == "withdraws":
            rater.withdraw()
        elif fate == "is excluded":
            raters.exclude(Rater.objects.latest("id"), "")
        go_away()
        assert counts_are_right()
    assert (state(), counted(study)) == ("closed", [3] * 9)
