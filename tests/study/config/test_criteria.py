"""Criteria and the other keys of a study's design: what is refused and why, what is stored, and what is frozen."""

from pathlib import Path

import pytest
import tomlkit

from study.actions import studies
from study.config import default_texts, studyfile
from study.config.rules import Rules
from study.errors import UserError
from study.models import Study

Q = {"question": "Which?"}
HIDDEN, GRADED, RANK = Q | {"show_prompt": False}, Q | {"kind": "graded"}, Q | {"kind": "rank"}
SCALE = Q | {"kind": "scale", "labels": ["No", "Yes"]}


def parse(methods="abc", **keys):
    tables = {name: {"kind": "import"} for name in methods}
    return studyfile.parse(tomlkit.dumps({"slug": "s", "prompts": "p", "methods": tables} | keys), Path())


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"question": "Mine?", "criteria": {"a": Q}}, "short for a single criterion"),
        ({"criteria": {"a": Q, "b": HIDDEN}}, "“b” hides the prompt, but raters have read it under “a”"),
        ({"criteria": {"a": SCALE, "b": Q}}, "“a” rates one image and “b” compares several"),
        ({"criteria": {"a": SCALE}, "voting": {"methods_per_trial": 2}}, "methods_per_trial to be 1, not 2"),
        ({"criteria": {"a": GRADED}, "voting": {"methods_per_trial": 3}}, "methods_per_trial to be 2, not 3"),
        ({"voting": {"methods_per_trial": 1}}, "to rate single images"),
        ({"voting": {"methods_per_trial": 7}}, "voting.methods_per_trial"),
        ({"voting": {"methods_per_trial": 4}}, "needs at least 4, not 3"),
        ({"methods": "a"}, "needs at least 2, not 1"),
        ({"criteria": {"a": Q | {"kind": "scale"}}}, "two or more labels"),
        ({"criteria": {"a": SCALE | {"labels": ["x", "x"]}}}, "two of its labels are the same"),
        ({"criteria": {"a": Q | {"labels": ["x", "y"]}}}, "labels are the steps"),
        ({"criteria": {"a": Q | {"knd": "rank"}}}, "“criteria.a.knd”. Did you mean “kind”"),
        ({"criteria": {"a": {}}}, "“criteria.a.question” is missing"),
        ({"criteria": Q}, "a criterion's own table"),
        ({"criteria": ["quality"]}, "a table of its own"),
        ({"criteria": {"a": Q, "A": Q}}, "apart from letter case"),
        ({"criteria": {"=a()": Q}}, "a criterion's name is"),
        ({"criteria": {"a": RANK}, "voting": {"allow_ties": True}}, "allow_ties adds a button"),
        ({"criteria": {"a": GRADED}, "voting": {"allow_both_bad": True}}, "allow_both_bad adds a button"),
        ({"voting": {"grid": True}}, "a grid shows 2 to 9 samples"),
        ({"voting": {"votes_per_pair": 3, "target_votes": 9}}, "both say when the study closes"),
        ({"voting": {"votes_per_pair": 3, "target_votes": 9, "adaptive": True}}, "which adaptive dealing does not"),
        ({"voting": {"methods_per_trial": 3, "target_votes": 9, "adaptive": True}}, "all methods are dealt alike"),
        ({"baseline": "a", "compare": [["b", "a"]]}, "both say which methods meet"),
        ({"baseline": "aa"}, "is no method. Did you mean “a”"),
        ({"baseline": "a", "voting": {"methods_per_trial": 3}}, "one at a time"),
        ({"voting": {"baseline": "a"}}, "Move it above the first"),
    ],
)
def test_a_design_that_makes_no_sense_is_refused_with_the_reason(keys, reason):
    with pytest.raises(UserError, match=reason):
        parse(**keys)


def test_a_reference_needs_photos(make_study):
    with pytest.raises(UserError, match="no prompt has a reference photo"):
        make_study(criteria={"edit": Q | {"show_reference": True}})
    assert not Study.objects.exists()


def test_one_method_can_be_rated_without_saying_how_many_a_trial_shows():
    assert parse("a", criteria={"fit": SCALE}).rules.voting.methods_per_trial == 1


def test_criteria_keep_their_order_in_the_database_and_in_a_written_file(make_study):
    order = ["zz-long-name", "b", "aa"]  # Neither by the alphabet nor, as jsonb has it, by length.
    make_study(opened=False, criteria=dict(zip(order, [HIDDEN, GRADED, Q], strict=True)), baseline="beta")
    study = Study.objects.get()
    specs = {name: studyfile.MethodSpec("import", {}) for name in ("alpha", "beta")}
    text = studyfile.dumps("trial", "p", study.rules, specs, [("alpha", "beta")], [("alpha", "beta")])
    written = studyfile.parse(text, Path())
    assert "[criteria.b]" in text and written.retired == [("alpha", "beta")]
    assert written.rules == study.rules
    for asked in (study.rules.asked, study.criteria.all(), written.rules.asked):
        assert [each.name for each in asked] == order


def test_default_texts_speak_of_two_images_only_where_there_are_two():
    ranking = parse(criteria={"a": RANK}).rules
    assert "two images" not in ranking.instructions
    assert Rules.model_validate(ranking.model_dump() | {"criteria": {}}).instructions == default_texts.INSTRUCTIONS
    assert parse(criteria={"a": RANK}, title="Mine").rules.title == "Mine"


def test_what_votes_rest_on_is_frozen(make_study, visitor):
    criteria = {"one": Q, "two": Q}
    study = make_study(methods=3, prompts=2, criteria=criteria, voting={"samples": 2})
    rater = visitor().join()
    assert rater.send(rater.hand()["cards"][0]["trial"], ["left", "right"]) == "stored"
    before = study.rules.model_dump()
    for key, change in [
        ("criteria", {"criteria": {"two": Q, "one": Q}}),
        ("criteria", {"criteria": criteria | {"one": HIDDEN}}),
        ("criteria", {"criteria": criteria | {"three": Q}}),
        ("voting.samples", {"voting": {"samples": 1}}),
        ("voting.grid", {"voting": {"samples": 2, "grid": True}}),
        ("voting.methods_per_trial", {"voting": {"samples": 2, "methods_per_trial": 3}}),
    ]:
        with pytest.raises(UserError, match=f"its “{key}” cannot change"):
            studies.update_study(study, study.pool, Rules.model_validate(before | change))
    assert Study.objects.get().rules.model_dump() == before
    assert len(rater.hand()["cards"]) > 1


def test_a_study_that_was_stored_without_the_new_keys_runs_on_unchanged(make_study, visitor):
    study = make_study(methods=3, question="Which is nicer?")
    config = {key: study.config[key] for key in study.config.keys() - {"criteria", "baseline", "practice", "survey"}}
    for key in ("methods_per_trial", "samples", "grid", "votes_per_pair"):
        del config["voting"][key]
    Study.objects.update(config=config)
    study.criteria.update(options={"question": "Which is nicer?", "allow_ties": False, "allow_both_bad": False})
    rater = visitor().join()
    rater.answer("left")
    hand, events = rater.hand(), study.events.count()

    again = make_study(methods=3, question="Which is nicer?", opened=False)

    assert again.events.count() == events and rater.hand() == hand
    assert list(again.arms().values()) == [("alpha", "beta"), ("alpha", "gamma"), ("beta", "gamma")]
    assert (again.rules.title, again.rules.instructions) == (default_texts.TITLE, default_texts.INSTRUCTIONS)
    assert not rater.finish().trial
