"""What storing an answer asks of the database."""

import pytest

from study.actions import freezing
from study.common import sql
from study.models import Item
from tests.support.trials import choices

OFFERED = {"allow_ties": True, "allow_both_bad": True}


@pytest.mark.parametrize("choice", ["left", "right", "tie", "both_bad", "skip", "broken"])
def test_every_kind_of_answer_is_one_update_without_the_lock(
    make_study, visitor, monkeypatch, django_assert_num_queries, choice
):
    make_study(voting=OFFERED)
    rater = visitor().join()
    first, second, *_ = rater.hand()["cards"]
    rater.send(first["trial"], "left")
    statements, run = [], sql.run
    monkeypatch.setattr(sql, "run", lambda statement, params: statements.append(statement) or run(statement, params))
    monkeypatch.delattr(freezing, "lock")
    with django_assert_num_queries(0):
        assert rater.send(second["trial"], choice) == "stored"
    assert [statement.split()[0] for statement in statements] == ["UPDATE"]
    assert choices() == ["left", {"skip": "skipped"}.get(choice, choice)]


def test_a_tie_is_refused_once_it_is_no_longer_offered(make_study, visitor):
    make_study(voting=OFFERED)
    rater = visitor().join()
    rater.answer("skip")  # This process now knows that ties are offered.
    old = rater.trial
    make_study()
    assert rater.send(old, "tie") == "gone"
    rater.open()
    assert rater.send(rater.trial, "tie") == "not offered"
    assert choices() == ["skipped"]


def test_a_skipped_item_goes_back_at_the_next_deal(make_study, visitor):
    make_study(prompts=1)
    rater = visitor().join()
    rater.send(rater.trial, "skip")
    assert Item.objects.get().dealt == 1
    rater.hand()
    assert Item.objects.get().dealt == 0
