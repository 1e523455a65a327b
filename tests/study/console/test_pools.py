import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from generation.scorers.catalog import SENTENCE_MODEL
from study.actions import curating, pools
from study.inputs.rows import PromptRow
from study.models import Pool, Prompt, Study
from tests.support.console import run_jobs, upload, zipped

CAT = {
    "question": "Is it a cat?",
    "choices": ["yes", "no|never"],
    "answer": "yes",
    "element": "cat",
    "element_type": "",
}


@pytest.fixture
def pool_of(ada):
    def make(name, texts, categories=(), **credit):
        pool = curating.create_pool(name, ada.user, **credit)
        categories = categories or [""] * len(texts)
        rows = [PromptRow(str(n), *row) for n, row in enumerate(zip(texts, categories, strict=True), 1)]
        pools.import_prompts(name, rows, {})
        return pool

    return make


def contents(name, *fields):
    return list(Prompt.objects.filter(pool__name=name).values_list(*fields or ("key", "text")))


def test_an_upload_is_shown_before_it_is_saved(ada):
    file = "My prompts\r\n\r\nID;Prompt;Category\r\n007;un café <b>noir</b>;food\r\n8;NA;odd\r\n".encode("utf-16")
    ada.get("pools/new/").press("Read the file", name="mine", file=upload("my list?.csv", file))
    assert ada.cells("tbody tr") == ["007 un café <b>noir</b> food", "8 NA odd"]
    assert not Pool.objects.exists()
    ada.press("Import the prompts")
    assert contents("mine") == [("007", "un café <b>noir</b>"), ("8", "NA")]
    assert Pool.objects.get().owner == ada.user


def test_an_unclear_column_is_asked_for(ada):
    ada.post("pools/new/", name="mine", file=upload("p.csv", "id,english,german\n1,a cat,eine Katze\n"))
    assert "Which column" in ada.text
    ada.press("german").press("Import the prompts")
    assert contents("mine") == [("1", "eine Katze")]


def test_a_fault_names_the_file_and_row_and_saves_nothing(ada):
    ada.post("new/", slug="s", question="?", file=upload("mine.csv", "id,prompt\n1,a cat\n1,a dog\n"))
    assert "mine.csv, row 3" in ada.text
    assert not Pool.objects.exists()
    assert not Study.objects.exists()


def test_a_name_taken_during_the_preview_is_not_written_to(ada, researcher):
    ada.post("pools/new/", name="mine", file=upload("p.txt", "a cat\na dog\n"))
    curating.create_pool("mine", researcher("eve").user)
    assert "is taken" in ada.press("Import the prompts").text
    assert contents("mine") == []


def test_photos_and_questions_come_with_the_prompts(ada):
    files = {
        "file": upload("p.csv", "id,prompt\np1,a cat\np2,a dog\n"),
        "questions": upload("q.json", json.dumps([CAT | {"id": "p1"}])),
        "photos": upload("photos.zip", zipped("alpha", [1, 2])),
    }
    assert "with 1 question, with 2 photos" in ada.post("pools/new/", name="mine", licence="CC0", **files).text
    assert "CC0" in ada.press("Import the prompts").text
    assert contents("mine", "questions", "reference__width") == [([CAT], 48), ([], 48)]


def test_replacing_says_what_it_will_cost(ada, pool_of):
    pool = pool_of("mine", ["a cat", "a dog", "a cow"])
    ada.post(f"pools/{pool.pk}/import/", file=upload("p.csv", "id,prompt\n1,a cat\n2,a hen\n4,a fox\n"), replace="on")
    assert "1 new, 1 with another text than before, 1 to be removed" in ada.text
    ada.press("Import the prompts")
    assert contents("mine") == [("1", "a cat"), ("2", "a hen"), ("4", "a fox")]


def test_the_credit_is_edited(ada, pool_of):
    ada.get(f"pools/{pool_of('mine', ['a cat']).pk}/").follow("Edit").press("Save", source="Ours", licence="CC0")
    assert Pool.objects.values_list("source", "licence").get() == ("Ours", "CC0")


def test_search_and_category(ada, pool_of):
    pool = pool_of("mine", ["a Cat", "100% cat", "a dog"], ["pets", "odd", "pets"])
    found = [
        ada.get(f"pools/{pool.pk}/?{query}").cells("tbody th")
        for query in ("q=cat", "q=%25", "q=3", "q=cat&category=pets")
    ]
    assert found == [["1", "2"], ["2"], ["3"], ["1"]]
    assert ada.get(f"pools/{pool.pk}/?q=%00").status == 404


def test_editing_a_prompt_keeps_what_was_not_touched(ada, pool_of):
    prompt = pool_of("mine", ["a cat\non two lines"]).prompts.get()
    pools.store_questions(prompt, [CAT], "some/writer")
    page = f"pools/{prompt.pool_id}/prompts/{prompt.pk}/"
    assert "model-generated, by some/writer" in ada.get(page).text
    assert "as it was" in ada.press("Save").text
    new = {"questions-1-question": "Which colour?", "questions-1-choices": "red | blue", "questions-1-answer": "green"}
    assert "not among the choices" in ada.get(page).press("Save", **new).text
    assert "cannot be used" in ada.get(page).press("Save", overrides='{"part": []}').text
    ada.get(page).press("Save", overrides='{"tokens": ["cat"]}', **new | {"questions-1-answer": "red"})
    prompt.refresh_from_db()
    assert [question["choices"] for question in prompt.questions] == [CAT["choices"], ["red", "blue"]]
    assert prompt.overrides == {"tokens": ["cat"]}
    ada.get(page).press("Save", **{"questions-0-question": ""})
    assert [len(questions) for (questions,) in contents("mine", "questions")] == [1]


def test_prompts_are_added_and_removed_but_not_from_under_votes(ada, own_study, visitor):
    pool = own_study().pool
    visitor().join().finish()
    assert "already" in ada.get(f"pools/{pool.pk}/prompts/new/").press("Save", key="p1", text="a fox").text
    ada.press("Save", key="fox").follow("a fox").press("Remove")
    assert "has votes" in ada.follow("scene number 1").press("Save", text="reworded").text
    assert "has votes" in ada.press("Remove").text
    assert [text for _, text in contents(pool.name)] == [f"scene number {n}" for n in range(1, 7)]


def test_an_open_study_follows_an_edit(ada, own_study):
    study = own_study()
    ada.get(f"pools/{study.pool_id}/").follow("scene number 1").press("Save", text="reworded", keep_images="on")
    ada.follow("scene number 2").press("Remove")
    study.refresh_from_db()
    assert (study.deck_size, study.items.filter(prompt__text="reworded").count()) == (5, 1)


def test_an_export_imports_as_the_same_pool(ada, pool_of):
    pool = pool_of("Mine/ä", ["=1+1", "two\nlines"], ["x", "y"])
    exported = ada.get(f"pools/{pool.pk}/").press("csv").follow("Download").content
    ada.post("pools/new/", name="again", file=upload("p.csv", exported)).press("Import the prompts")
    assert contents("again", "key", "text", "category") == contents(pool.name, "key", "text", "category")
    ada.follow("Delete").press("Delete")
    assert list(Pool.objects.all()) == [pool]


@pytest.mark.parametrize(("equal", "wanted"), [(None, {"a": 6, "b": 3, "c": 1}), ("on", {"a": 4, "b": 4, "c": 2})])
def test_a_sample_is_stratified_and_repeatable(ada, pool_of, equal, wanted):
    pool = pool_of("mine", [f"text {n}" for n in range(20)], ["a"] * 12 + ["b"] * 6 + ["c"] * 2)
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        ada.get(f"pools/{pool.pk}/sample/").press("Sample", name=name, size=10, equal=equal, seed=seed)
    assert Counter(category for (category,) in contents("first", "category")) == wanted
    assert contents("first") == contents("again") != contents("other")
    assert "cannot have 21" in ada.get(f"pools/{pool.pk}/sample/").press("Sample", size=21).text


def test_a_merge_drops_repeats_and_keeps_credit(ada, pool_of):
    both = [pool_of("a", ["a cat", "a dog"], licence="MIT"), pool_of("b", ["a hen", "A  Cat"], ["farm", "x"])]
    ada.get("pools/merge/").press("Merge", pools=[pool.pk for pool in both], name="all", similar=None)
    assert "leaving out 1 duplicate" in ada.text
    assert contents("all", "key", "text", "category") == [
        ("a-1", "a cat", "a"),
        ("a-2", "a dog", "a"),
        ("b-1", "a hen", "farm"),
    ]
    assert Pool.objects.get(name="all").licence == "a: MIT; b: not stated"
    assert len(contents("b")) == 2


def test_near_duplicates_are_offered_for_review(ada, pool_of, hub):
    hub(SENTENCE_MODEL)
    first = pool_of("a", ["a photo of a red car", "two dogs playing in the snow", "a bowl of soup"])
    second = pool_of("b", ["a photograph of a red car", "two dogs are playing in the snow", "a castle at night"])
    ada.get("pools/merge/").press("Merge", pools=[first.pk, second.pk], name="all")
    run_jobs(light=False)
    offered = [int(box["value"]) for box in ada.get(ada.path).page.select("[name=without]")]
    assert sorted(offered) == [prompt.pk for prompt in second.prompts.all()[:2]]
    assert not ada.page.select("[name=without][checked]")  # An encoder also finds swapped colours alike.
    ada.press("Merge into “all”", without=min(offered))
    assert [key for key, _ in contents("all")] == ["a-1", "a-2", "a-3", "b-2", "b-3"]


@given(st.integers(0, 2**32), st.integers(1, 40), st.floats(0.5, 0.99))
def test_what_remains_has_no_near_duplicates_and_all_that_goes_has_one(seed, count, threshold):
    vectors = np.random.default_rng(seed).normal(size=(count, 3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curating, "BLOCK", 7)
        twins = curating.near_duplicates(vectors, threshold)
    kept = sorted(set(range(count)) - {twin.later for twin in twins})
    assert (np.triu(vectors[kept] @ vectors[kept].T, 1) < threshold).all()
    assert all(twin.earlier in kept and vectors[twin.earlier] @ vectors[twin.later] >= threshold for twin in twins)


def test_diverse_1k_is_fetched_into_a_pool_of_ones_own(ada, real_data, settings):
    (settings.HOME / "downloads").mkdir(exist_ok=True)
    for name in ("1k_prompts.json", "1k_qa.json"):
        shutil.copy(next(real_data.rglob(name)), settings.HOME / "downloads")
    assert "1,011 prompts" in ada.get("pools/").press("Fetch diverse-1k").text
    assert "Karthik" in ada.text
    shutil.rmtree(settings.HOME / "downloads")


def test_the_commands_sample_and_merge(diptych):
    (diptych.folder / "p.txt").write_text("a cat\na dog\na hen\n")
    diptych.run("prompts", "import", "all", "p.txt")
    diptych.run("prompts", "sample", "all", "--into", "some", "--size", "2")
    assert "3 prompts, with 2 duplicates left out" in diptych.run("prompts", "merge", "some", "all", "--into", "both")
