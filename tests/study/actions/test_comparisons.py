"""Which methods meet: a baseline, groups of three or more, methods that join later, and retiring."""

from collections import Counter
from itertools import combinations

import pytest

from study.actions import copies, methods, studies
from study.config.rules import Rules
from study.errors import UserError
from study.models import Event, Trial
from study.queries.results import results
from tests.support.trials import counts_are_right


def live(study):
    return list(study.arms(retired=False).values())


def met(rater, choice="left"):
    """Vote to the end, and return the methods of each trial."""
    seen = []
    rater.work(lambda shown: seen.append(frozenset(method for method, _ in shown)) or choice)
    return seen


def change(study, **keys):
    study.refresh_from_db()
    studies.update_study(study, study.pool, Rules.model_validate(study.rules.model_dump() | keys))


def add(study, name):
    with methods.comparing_all(study):
        return methods.save_method(study, name, "import", {})


def test_a_later_method_meets_the_baseline_in_a_running_study(make_study, visitor):
    make_study(methods=3, prompts=2, baseline="beta")
    rater = visitor().join()
    assert len(met(rater)) == 4
    study = make_study(methods=4, prompts=2, baseline="beta", opened=False)
    assert live(study) == [("alpha", "beta"), ("gamma", "beta"), ("delta", "beta")]
    assert met(rater) == [{"delta", "beta"}] * 2


def test_a_baseline_may_be_named_before_it_is_added_and_keeps_its_role_when_renamed(make_study):
    study = studies.create_study("empty", make_study(opened=False).pool, Rules(baseline="base"))
    add(study, "one")
    assert live(study) == []
    base, _ = add(study, "base"), add(study, "two")
    methods.rename_method(base, "sd")
    add(study, "three")
    assert live(study) == [("one", "sd"), ("two", "sd"), ("three", "sd")]
    with pytest.raises(UserError, match="Did you mean “two”"):
        change(study, baseline="twoo")


def test_another_baseline_retires_the_comparisons_that_have_votes(make_study, visitor):
    study = make_study(methods=3, prompts=1, baseline="alpha")
    met(visitor().join())
    change(study, baseline="beta")
    assert live(study) == [("beta", "alpha"), ("gamma", "beta")]
    assert list(study.arms(retired=True).values()) == [("gamma", "alpha")]
    assert live(copies.copy_study(study, "twin")) == [("alpha", "beta"), ("gamma", "beta")]


@pytest.mark.parametrize(
    "edit", [{"compare": [["alpha", "gamma"], ["beta", "gamma"]]}, {"retired": [["beta", "alpha"]]}]
)
def test_a_retired_comparison_gets_no_more_votes_and_keeps_its_results(make_study, visitor, edit):
    def rates():
        return {(each.a, each.b): (each.votes, each.wins) for each in results(study).summary.comparisons}

    study = make_study(methods=3, prompts=2)
    met(visitor().join())
    holder = visitor().join()
    held = [card for card in holder.hand()["cards"] if {m for m, _ in holder.shown(card)} == {"alpha", "beta"}]
    before = rates()

    study = make_study(methods=3, prompts=2, opened=False, **edit)

    assert rates() == before and before["alpha", "beta"][0] == 2
    assert "Retired alpha vs beta" in study.events.filter(kind=Event.Kind.COMPARISONS).last().text
    assert [holder.send(card["trial"], "left") for card in held] == ["gone", "gone"]
    assert Counter(met(holder)) == {frozenset({"alpha", "gamma"}): 2, frozenset({"beta", "gamma"}): 2}
    assert holder.hand()["total"] == 4 and counts_are_right()
    add(study, "later")
    assert ("alpha", "beta") not in live(study) and ("alpha", "later") in live(study)

    make_study(methods=3, prompts=2, opened=False)
    assert met(holder) == [{"alpha", "beta"}] * 2


def test_a_voted_pair_is_not_turned_round_and_an_open_study_keeps_one_comparison(make_study, visitor):
    study = make_study(prompts=1)
    met(visitor().join())
    with pytest.raises(UserError, match="alpha vs beta cannot be turned round"):
        methods.set_comparisons(study, [("beta", "alpha")])
    with pytest.raises(UserError, match="Close the study instead"):
        methods.set_retired(study, ("alpha", "beta"), True)
    assert live(study) == [("alpha", "beta")]


def test_every_two_of_eight_methods_meet_equally_often_in_trials_of_four(make_study, visitor):
    study = make_study(methods=8, prompts=2, voting={"methods_per_trial": 4, "max_votes_per_rater": 7})
    seen = [group for _ in range(4) for group in met(visitor().join(), "1")]
    meetings = Counter(pair for group in seen for pair in combinations(sorted(group), 2))
    assert len(live(study)) == 14 and len(meetings) == 28 and set(meetings.values()) == {6}

    events = study.events.count()
    make_study(methods=8, prompts=2, voting={"methods_per_trial": 4, "max_votes_per_rater": 7}, opened=False)
    assert study.events.count() == events

    study = make_study(methods=9, prompts=2, voting={"methods_per_trial": 4}, opened=False)
    meetings = Counter(pair for group in met(visitor().join(), "1") for pair in combinations(sorted(group), 2))
    assert len(meetings) == 36 and len(set(meetings.values())) == 1
    assert Trial.objects.votes().count() == 28 + 2 * len(live(study))


def test_comparisons_follow_the_size_of_a_trial_and_the_methods_of_a_draft(make_study):
    study = make_study(methods=2, opened=False)
    change(study, voting={"methods_per_trial": 3})
    assert live(study) == []
    add(study, "c")
    last = add(study, "d")
    assert len(live(study)) == 4
    methods.remove_method(last)
    assert live(study) == [("alpha", "beta", "c")]
    with pytest.raises(UserError, match=r"has 2 methods, but voting\.methods_per_trial is 3"):
        methods.set_comparisons(study, [("alpha", "beta")])
    change(study, voting={}, criteria={"fit": {"question": "Fits?", "kind": "scale", "labels": ["No", "Yes"]}})
    add(study, "e")
    assert live(study) == [("alpha",), ("beta",), ("c",), ("e",)]


def test_a_retired_group_stays_retired_when_a_method_joins(make_study):
    study = make_study(methods=4, prompts=1, opened=False, voting={"methods_per_trial": 3})
    methods.set_retired(study, ("gamma", "beta", "alpha"), True)
    add(study, "later")
    assert list(study.arms(retired=True).values()) == [("alpha", "beta", "gamma")] and len(live(study)) == 9
