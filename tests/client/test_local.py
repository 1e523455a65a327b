"""The client on this machine's home, with no server."""

import asyncio
import json
import re
import subprocess
import sys
import zipfile

import pytest
import tomlkit
from django.test import Client
from PIL import Image

import diptych as client
from tests.support import programs
from tests.support.api import PROMPTS, pictures, png
from tests.support.studies import identify, picture


@pytest.fixture
def site(transactional_db):
    return client.connect()


@pytest.fixture
def study(site):
    study = site.create_study("trial", PROMPTS, baseline="alpha", simulated=True)
    for method in ("beta", "alpha"):  # The baseline need not come first.
        study.add_images(method, pictures(method))
    return study


def rows(results):
    return [(row["a"], row["b"], row["wins"], row["losses"]) for row in results["comparisons"]]


@pytest.mark.filterwarnings("ignore:croissant.json lacks")
def test_two_dicts_of_images_become_a_link_results_and_datasets(study, visitor, tmp_path):
    study.open()
    assert (study.link, study.state) == ("http://127.0.0.1:8000/s/trial/", "open")
    assert study.votes().is_empty()
    visitor().join().finish("beta")
    results = study.results()
    assert rows(results) == [("beta", "alpha", 4, 0)] and json.dumps(results)
    assert "<td>beta</td><td>alpha</td><td>4</td><td>100.0%</td>" in results._repr_html_()
    assert "through the API" in study.history()[-1]["text"]
    assert sorted(study.votes()["prompt"]) == list(PROMPTS)

    (rater,) = study.raters()["rater"]
    study.exclude(rater, "hasty")
    assert study.results()["votes"] == 0
    study.restore(rater)
    study.close()
    assert (study.export("hf", tmp_path / "dataset") / "README.md").exists()
    assert "README.md" in zipfile.ZipFile(study.export("hf", tmp_path / "dataset.zip")).namelist()
    assert any(study.export("report", tmp_path / "report").glob("*.html"))
    with pytest.raises(client.Error, match="already exists"):
        study.export("hf", tmp_path / "dataset")
    with pytest.raises(client.Error, match="has votes"):
        study.delete()
    study.delete(with_votes=True)
    assert client.connect().studies() == client.connect().pools() == []


def test_a_new_checkpoint_joins_the_running_study_against_its_baseline(site, study, visitor):
    study.open()
    visitor().join().finish("beta")
    again = site.create_study("trial", PROMPTS, baseline="alpha", simulated=True)  # The next night's run.
    assert again.add_images("alpha", pictures("alpha"))["uploaded"] == 0
    assert again.add_images("gamma", pictures("gamma"))["uploaded"] == 4
    again.retire("alpha", "beta")
    visitor().join().finish("gamma")
    assert rows(again.results()) == [("beta", "alpha", 4, 0), ("gamma", "alpha", 4, 0)]
    with pytest.raises(client.Error, match="has votes"):
        again.add_images("beta", pictures("delta"))


def test_criteria_samples_and_photos_reach_the_rater(site, visitor, tmp_path):
    criteria = {
        "quality": {"question": "Which looks better?", "show_prompt": False, "show_reference": True},
        "edit": {"question": "Which follows the text?", "kind": "graded"},
    }
    study = site.create_study("trial", PROMPTS, photos=pictures("delta"), criteria=criteria, voting={"samples": 2})
    for method in ("alpha", "beta"):
        (tmp_path / method).mkdir()
        for number in range(1, 5):
            picture(method, number, (50, 50)).save(tmp_path / method / f"{number}.png")
        study.add_images(method, {k: [v, tmp_path / method / f"{k[1]}.png"] for k, v in pictures(method).items()})
    study.open()
    assert [each["name"] for each in study.settings["criteria"]] == ["quality", "edit"]
    rater = visitor().join()
    shown = [identify(rater.client.get(url).content) for url in set(re.findall(r"/i/\w+\.jpg", rater.page))]
    assert sorted(method for method, _ in shown) == ["alpha", "beta", "delta"] and len({p for _, p in shown}) == 1
    from study.models import Item

    assert Item.objects.filter(sample=1).count() == 4


def test_prompts_may_be_a_list_a_file_or_a_pool(site, tmp_path):
    assert site.create_study("a", ["a kite", "a boat"]).prompts == {"1": "a kite", "2": "a boat"}
    (tmp_path / "prompts.csv").write_text("id,words\n007,a kite\n")
    assert site.create_study("b", tmp_path / "prompts.csv", prompt_column="words").prompts == {"007": "a kite"}
    site.create_pool("shared", {0: "a kite"})
    study = site.create_study("c", "shared")
    study.add_prompts({1: "a boat"})
    assert site.create_study("d", "shared").prompts == {"0": "a kite", "1": "a boat"}
    with pytest.raises(client.Error, match="no pool called “typo"):
        site.create_study("e", "typo.csv")


def test_a_pil_image_keeps_the_prompt_that_its_file_names(study, tmp_path):
    (tmp_path / "x.png").write_bytes(png(picture("gamma", 2), parameters=PROMPTS["p2"]))
    with Image.open(tmp_path / "x.png") as image:
        with pytest.raises(client.Error, match="Image 1 of prompt “p1”"):
            study.add_images("gamma", {"p1": image})
        assert "gamma" not in study.methods
        assert study.add_images("gamma", {"p2": image})["missing"] == 3


@pytest.mark.parametrize("mode", ["RGBA", "CMYK"])
def test_images_of_any_mode_show_as_they_look(study, visitor, mode):
    study.add_images("beta", {key: image.convert(mode) for key, image in pictures("gamma").items()})
    study.open()
    assert sorted(identify(data)[0] for data in visitor().join().images()) == ["alpha", "gamma"]


def test_mistakes_are_named(site, study):
    with pytest.raises(client.Error, match=r"No prompt has the id “p11”\. Did you mean “p1”"):
        study.add_images("gamma", {"p11": picture("gamma", 1)})
    with pytest.raises(client.Error, match="The image of p1 is not a PNG"):
        study.add_images("gamma", {"p1": b"junk"})
    with pytest.raises(TypeError, match="by prompt id"):
        study.add_images("gamma", list(pictures("gamma").values()))
    with pytest.raises(client.Error, match="Did you mean “baseline”"):
        site.create_study("other", PROMPTS, baselin="alpha")
    with pytest.raises(client.Error, match="cannot open yet"):
        site.create_study("other", PROMPTS).open()
    with pytest.raises(client.Error, match="no study “missing”") as refusal:
        site.study("missing")
    assert refusal.value.status == 404


def test_names_stay_text_in_a_notebook(study):
    study.add_images("<b>/?", pictures("gamma"))
    assert "&lt;b&gt;/?" in study._repr_html_() and "&lt;b&gt;/?" in study.results()._repr_html_()
    study.remove_method("<b>/?")
    assert list(study.methods) == ["beta", "alpha"]


def test_scores_of_ones_own_come_back_as_means(study):
    study.add_scores([{"prompt": key, "method": "beta", "scorer": "mine", "score": int(key[1])} for key in PROMPTS])
    assert study.scores() == {"mine": {"beta": {"value": 2.5, "images": 4}}}


def test_earlier_votes_a_survey_and_a_leaderboard(study, visitor):
    study.update(survey={"questions": [{"question": "Any remarks?", "when": "before"}]})
    study.open()
    rater = visitor().join()
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', rater.page))
    rater.client.post("/s/trial/survey", hidden | {re.search(r'<textarea[^>]* name="([^"]+)"', rater.page)[1]: "None"})
    assert study.answers("survey")["answer"].to_list() == ["None"]
    vote = {"rater": "r", "prompt": "p1", "left": "alpha", "right": "beta", "choice": "right"}
    for _ in range(2):
        study.add_votes("pilot", [vote])
    assert rows(study.results()) == [("beta", "alpha", 1, 0)] and study.votes().height == 1
    with pytest.raises(client.Error, match="nobody"):
        study.add_votes("other", [vote | {"left": "nobody"}])
    assert study.publish(live=True).endswith("/results/trial/")
    assert Client().get("/results/trial/").status_code == 200
    study.unpublish()
    assert Client().get("/results/trial/").status_code == 404


def test_it_works_inside_a_notebooks_event_loop(study, monkeypatch):
    monkeypatch.delenv("DJANGO_ALLOW_ASYNC_UNSAFE")

    async def cell():
        return client.connect().study("trial").state

    assert asyncio.run(cell()) == "draft"


def test_it_generates_without_a_server_and_leaves_the_training_process_as_it_was(diptych):
    drawn = {"kind": "command", "command": programs.install(diptych.folder)}
    (diptych.folder / "prompts.txt").write_text("a kite\nplease refuse")
    study = {"slug": "drawn", "prompts": "prompts.txt", "methods": {"a": drawn, "b": drawn | {"seed": 5}}}
    (diptych.folder / "study.toml").write_text(tomlkit.dumps(study))
    diptych.run("apply", "study.toml")
    code = """
import logging, os, sys, time
logging.basicConfig(filename="train.log", filemode="w", level=logging.INFO)
import diptych
assert not {"django", "polars", "PIL"} & set(sys.modules)
zone, variables = time.tzname, dict(os.environ)
study = diptych.connect().study("drawn")
try:
    study.generate()
    sys.exit("The failures went untold.")
except diptych.Error as error:
    assert "not this one" in str(error)
assert [method["ready"] for method in study.status()["methods"].values()] == [1, 1]
logging.info("step 2")
assert "step 2" in open("train.log").read() and "torch" not in sys.modules
assert time.tzname == zone and os.environ["TZ"] == variables["TZ"] and "DJANGO_SETTINGS_MODULE" not in os.environ
"""
    variables = {name: value for name, value in diptych.env.items() if name != "DJANGO_SETTINGS_MODULE"}
    subprocess.run([sys.executable, "-c", code], env=variables | {"TZ": "JST-9"}, cwd=diptych.folder, check=True)
