"""The study file: what it accepts, what it refuses and in which words, and applying it."""

from datetime import UTC, datetime
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.actions import applying, copies, pools
from study.common.actor import Actor, Via, acting
from study.config import studyfile
from study.config.rules import Rules
from study.errors import UserError
from study.inputs.prompts import PromptRow
from study.models import Draw, Image, Item, Method, Pool, Study
from study.publish.report.page import write_report
from tests.support.studies import picture, write_study

CLEAN = """\
slug = "cafe"
title = "Café – “naïve” test"
prompts = "shapes"

[methods."A&E++"]
kind = "sample"
model = "org/model"

[methods.best]
kind = "select"
from = ["A&E++"]
scorer = "tifa"

[voting]
allow_ties = true
"""


def apply(path):
    return applying.apply(studyfile.read(path)).study


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("slug", "Slug")
        .replace('kind = "select"', 'KIND = "Select"')
        .replace("voting", "Voting")
        .encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "capitals"],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, saved):
    (tmp_path / "study.toml").write_bytes(saved)
    assert studyfile.read(tmp_path) == studyfile.parse(CLEAN, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("title", "titel", "Unknown key “titel”. Did you mean “title”?"),
        ("allow_ties", "allow_tie", "Unknown key “voting.allow_tie”. Did you mean “allow_ties”?"),
        ("model =", "modle =", "Unknown key “methods.A&E++.modle”. Did you mean “model”?"),
        ("from =", "form =", "Did you mean “from”?"),
        ('"sample"', '"sampel"', "Did you mean “sample”?"),
        ('"tifa"', '"tiffa"', "Did you mean “tifa”?"),
        ("[methods.best]", "[methods.sd_1.4]", '[methods."sd_1.4"]'),
        ('slug = "cafe"', "", "The key “slug” is missing."),
        ('"cafe"', '"my study"', "letters, digits, hyphens and underscores"),
        ('"shapes"', '"C:\\Users\\me.csv"', "single quotes"),
        ("allow_ties = true", 'compare = [["best", "A&E++"]]', "above the first [section]"),
        ("allow_ties = true", "adaptive = true", "needs target_votes"),
        ("allow_ties = true", "max_votes_per_rater = 0", "greater than or equal to 1"),
        ("allow_ties = true", "[panel]", "nobody can be paid"),
        ("allow_ties = true", '[panel]\ncompletion_url = "javascript:x"', "panel.completion_url"),
        ("allow_ties = true", '[scorers.clip]\nmodl = "x"', "Did you mean “model”?"),
        ("allow_ties = true", "allow_ties = yes", "line 15"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError) as caught:
        studyfile.parse(CLEAN.replace(old, new), tmp_path)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("given", "hour"),
    [("2030-05-01", 23), ('"2030-05-01"', 23), ("2030-05-01T10:00:00", 10), ("2030-05-01T10:00:00+02:00", 8)],
)
def test_a_closing_time_is_in_utc_and_a_date_includes_its_day(tmp_path, given, hour):
    closes_at = studyfile.parse(CLEAN + f"closes_at = {given}", tmp_path).rules.voting.closes_at
    assert closes_at.replace(minute=0, second=0) == datetime(2030, 5, 1, hour, tzinfo=UTC)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=60), st.booleans())
def test_a_written_file_reads_back_the_same(text, ties):
    file = studyfile.parse(CLEAN, files("study"))
    rules = Rules.model_validate({"consent": f"a{text}a", "voting": {"allow_ties": ties}, "checks": {}})
    again = studyfile.parse(studyfile.dumps("cafe", "shapes", rules, file.methods, None), file.folder)
    assert (again.rules, again.methods) == (rules, file.methods)


@pytest.mark.parametrize(
    ("preset", "methods", "comparisons"),
    [("imageselect", 10, 10), ("reranking", 8, 8), ("own-images", 2, 1), ("demo", 5, 4)],
)
def test_every_preset_defines_its_study(db, preset, methods, comparisons):
    file = studyfile.read(files("study") / f"presets/{preset}.toml")
    with acting(Actor(Via.COMMAND)):
        study = applying.define(file, pools.import_prompts("any", [PromptRow("1", "a cat")], {}).pool)
    assert (study.methods.count(), study.comparisons.count()) == (methods, comparisons)
    assert bool(study.rules.checks) == (preset != "demo")


def test_applying_again_changes_nothing(make_study):
    def rows():
        return [list(model.objects.order_by("id").values()) for model in (Study, Method, Draw, Item, Image)]

    make_study(methods=3)
    before = rows()
    make_study(methods=3, opened=False)
    assert rows() == before


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"compare": [["alpha", "betta"]]}, "Did you mean “beta”?"),
        ({"compare": [["alpha", "beta"], ["beta", "alpha"]]}, "compared twice"),
        ({"compare": [["alpha", "alpha"]]}, "with itself"),
    ],
)
def test_a_file_that_fails_late_leaves_no_study_behind(db, tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        apply(write_study(tmp_path, **keys))
    assert not Study.objects.exists() and not Pool.objects.exists()


def test_two_studies_may_each_have_their_own_method_of_one_name(db, tmp_path):
    first, file = apply(write_study(tmp_path / "one", slug="one")), write_study(tmp_path / "two", slug="two")
    picture("gamma", 1).save(tmp_path / "two/alpha/p1.png")
    images = [study.methods.get(name="alpha").outputs.get(prompt__key="p1").image for study in (first, apply(file))]
    assert images[0] != images[1]


def test_a_copy_shares_the_images_and_deleting_a_study_frees_only_its_own(make_study, visitor, settings):
    study = make_study()
    visitor().join().finish()
    twin = copies.copy_study(study, "twin")
    paths = [settings.HOME / "media" / image.path for image in Image.objects.all()]
    copies.delete_study(study, with_votes=True)
    assert (twin.state, twin.raters.count(), twin.methods.first().outputs.count()) == ("draft", 0, 6)
    assert all(path.exists() for path in paths)
    copies.delete_study(twin)
    assert not Image.objects.exists() and not any(path.exists() for path in paths)


def test_importing_into_a_pool_adds_and_overwrites_only_when_told_to(db):
    question = {"question": "a cat?", "choices": ["yes", "no"], "answer": "yes"}
    pools.import_prompts("pets", [PromptRow("1", "a cat", questions=[question]), PromptRow("2", "a dog")], {})
    pool = pools.import_prompts("pets", [PromptRow("1", "a cat", "feline"), PromptRow("3", "a fish")], {}).pool
    assert list(pool.prompts.values_list("key", "category", "questions")) == [
        ("1", "feline", [question]),
        ("2", "", []),
        ("3", "", []),
    ]
    with pytest.raises(UserError, match="another text under the id 1"):
        pools.import_prompts("pets", [PromptRow("4", "a newt"), PromptRow("1", "a lion")], {})
    assert pool.prompts.count() == 3
    pools.import_prompts("pets", [PromptRow("3", "a fish"), PromptRow("1", "a lion")], {}, replace=True)
    assert list(pool.prompts.values_list("text", "questions")) == [("a fish", []), ("a lion", [])]


def test_a_study_file_claims_no_authorship_of_its_prompts_and_keeps_the_credit_that_is_given(db, tmp_path):
    file = studyfile.read(write_study(tmp_path))
    study = applying.apply(file).study
    write_report(study, tmp_path / "report")
    assert "on 6 prompts: alpha" in (tmp_path / "report/methods.txt").read_text()
    pools.set_credit(study.pool, "PartiPrompts", "Apache-2.0")
    pool = applying.apply(file).study.pool
    assert (pool.credit, pool.licence) == ("PartiPrompts", "Apache-2.0")
