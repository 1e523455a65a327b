"""`diptych push`, to a site that is served on 127.0.0.1."""

import json
import signal

import pytest
import requests

import diptych as client
from generation.contract import Scored
from study.actions import candidates, images, methods, reviews, scores
from study.api import pushing
from study.common.actor import Actor, Via, acting
from study.common.progress import silent
from study.errors import UserError
from study.media import originals
from tests.support.relay import relay
from tests.support.studies import Visitor, picture, write_study

DUMP = """
import json
from study.queries import records, scoring
study = Study.objects.get(slug={slug!r})
prompts = list(study.pool.prompts.all())
print(json.dumps({{
    "config": study.config, "compare": list(study.arms().values()), "prompts": list(map(records.of_prompt, prompts)),
    "methods": [[m.name, m.kind, m.revision, m.settings, records.of_method(m, prompts)] for m in study.methods.all()],
    "keys": sorted(Draw.objects.filter(method__study=study).values_list("candidate__key", flat=True)),
}}))
"""


def draw(study, name, look, count, **settings):
    """As a worker would. The candidates differ in size."""
    method = methods.save_method(study, name, "sample", {"model": "diptych/shapes", "steps": 2} | settings)
    methods.pin_revision(method, "abc123")
    for number, prompt in enumerate(study.pool.prompts.all(), 1):
        for index in range(count):
            stored = originals.store_picture(picture(look, number, (64 + index, 64 + index)))
            image, key = images.register([stored])[stored.sha256], f"recipe {name} {number} {index}"
            made = candidates.register({key: (image, {"seed": index, "model": method.settings["model"]})})[key]
            candidates.attach([(method.pk, prompt.pk, index, made)])
            scores.store_scores(study, "clip", {(prompt.pk, image): Scored(index / 4)}, {"model": "a/clip"})
    return method


@pytest.fixture
def generated(make_study, tmp_path):
    (tmp_path / "trial").mkdir()
    for name, look in (("good", "gamma"), ("bad", "delta")):
        picture(look, 9).save(tmp_path / "trial" / f"{name}.png")
    checks = {"count": 1, "exclude_after": 1, "pairs": [{"prompt": "p1", "good": "good.png", "bad": "bad.png"}]}
    study = make_study(opened=False, prompts=3, instructions="![An example](good.png)", checks=checks)
    with acting(Actor(Via.COMMAND)):
        source = draw(study, "plain", "gamma", 2)
        best = methods.save_method(study, "best", "select", {"from": "plain", "scorer": "clip", "candidates": 2})
        for chosen in source.draws.filter(index=1):
            choice = {"source": "plain", "index": 1, "score": 0.25}
            candidates.store_selection(best, chosen.prompt, chosen, choice | {"scorer": {}, "candidates": [choice]})
        scores.store_metric(best, "fid", Scored(12.5))
        methods.set_comparisons(study, [("best", "alpha")])
        reviews.review(study, study.methods.get(name="alpha").outputs.get(prompt__key="p3").image, withdrawn=True)
    return study


def test_a_push_brings_everything_and_later_only_what_is_new(generated, server, tmp_path):
    site = client.connect(server.url, server.token)

    def push(**options):
        return pushing.push(generated, site.connection, "pushed", silent, **options)

    assert push().records == 12
    there = site.study("pushed")
    assert there.scores()["clip"] == {"plain": {"value": 0, "images": 3}, "best": {"value": 0.25, "images": 3}}
    assert there.scores()["fid"]["best"]["value"] == 12.5
    there.open()
    assert there.status()["methods"]["alpha"]["missing"] == {"withdrawn": 1}
    rater = Visitor(requests.Session(), "pushed", server.url)
    assert "/pictures/" in rater.open().text
    rater.join().finish("gamma")
    assert (there.results()["comparisons"][0]["wins"], there.raters()["checks"][0]) == (2, 1)
    assert push() == pushing.Pushed()

    there.update(title="Changed on the site")
    with acting(Actor(Via.COMMAND)):
        draw(generated, "plain", "gamma", 3)
        draw(generated, "nightly", "delta", 1, model="/home/someone/checkpoint-7")
        methods.set_comparisons(generated, [("best", "alpha"), ("nightly", "alpha")])
    assert push() == pushing.Pushed(images=6, records=6, imports=["nightly"], differing=["title"])
    assert there.settings["title"] == "Changed on the site"

    dump = server.python(DUMP.format(slug="pushed"))
    held = json.loads(dump)
    by_name = {name: rest for name, *rest in held["methods"]}
    assert held["compare"] == [["best", "alpha"], ["nightly", "alpha"]]
    assert by_name["plain"][:2] == ["sample", "abc123"] and by_name["nightly"][0] == "import"
    assert [each["provenance"]["seed"] for each in by_name["plain"][3][0]["candidates"]] == [0, 1, 2]
    assert "checkpoint-7" in dump and "someone" not in dump
    assert not any(key.startswith("recipe") for key in held["keys"])  # Other studies of the site would draw these.


def test_a_push_replaces_the_sites_images_and_settings_only_when_told_to(make_study, server):
    study, site = make_study(opened=False, prompts=2), client.connect(server.url, server.token)
    pushing.push(study, site.connection, "edited", silent)
    there = site.study("edited")
    there.add_images("beta", {"p1": picture("delta", 1)})
    there.update(checks={"count": 1, "exclude_after": 1})
    with pytest.raises(client.Error, match="other images of “beta” for prompt p1"):
        pushing.push(study, site.connection, "edited", silent)
    assert pushing.push(study, site.connection, "edited", silent, replace=True).records == 1
    assert pushing.push(study, site.connection, "edited", silent) == pushing.Pushed()
    unrelated = site.create_study("unrelated", {"k": "a kite"})
    with pytest.raises(UserError, match="another study called “unrelated”"):
        pushing.push(study, site.connection, "unrelated", silent)
    assert list(unrelated.prompts) == ["k"]


def test_a_push_that_is_killed_and_run_again_ends_with_the_same_study(diptych, server):
    diptych.run("apply", write_study(diptych.folder / "mine", prompts=40, texts=[f"kite {n}" for n in range(40)]))
    diptych.env["DIPTYCH_TOKEN"], uploads = server.token, []

    def kill_midway(method, path):
        uploads.extend([path] if path.startswith("/api/images?") else [])
        if len(uploads) == 6:  # One method has arrived, and a part of the other's files.
            process.kill()
        return len(uploads) >= 6

    with relay(server.url, kill_midway) as url:
        process = diptych.start("push", "trial", "--to", url, "--as", "killed")
        assert process.wait(120) == -signal.SIGKILL
    there = client.connect(server.url, server.token).study("killed")
    assert [method["ready"] for method in there.status()["methods"].values()] == [40, 0]
    said = diptych.run("push", "trial", "--to", server.url, "--as", "killed", "--open")
    assert "40 records were new" in said and "40 images" not in said and f"{server.url}/s/killed/" in said
    here, arrived = json.loads(diptych.python(DUMP.format(slug="trial"))), server.python(DUMP.format(slug="killed"))
    for method in here["methods"]:
        method[3]["folder"] = ""
    assert json.loads(arrived) == here
