"""Methods of every kind in a study: what is drawn again, what is refused, and who may define them."""

import json
import shutil

import pytest
from PIL import Image as Pillow

from generation import shapes
from study.actions import jobs, methods, queueing
from study.cli.generating import make_missing
from study.common.actor import Actor, Via, acting
from study.errors import UserError
from study.media import originals
from study.models import Candidate, Draw, Method, Output
from study.publish.privacy import public
from study.queries import availability, job_status
from tests.support import image_api, pipelines, programs
from tests.support.drawing import PLAIN


@pytest.fixture
def command(tmp_path):
    return {"kind": "command", "command": programs.install(tmp_path)}


@pytest.fixture
def hosted(monkeypatch):
    monkeypatch.setenv("DIPTYCH_IMAGE_API_KEY", image_api.KEY)
    with image_api.serving() as service:
        yield service, {"kind": "endpoint", "endpoint": service.url, "model": "painter"}


def records(*texts):
    return [{"text": text} for text in texts]


def asked(folder):
    return [json.loads(line) for line in (folder / "asked.log").read_text().splitlines()]


def test_a_programs_crash_fails_one_job_and_its_images_are_shared(apply, generate, command, tmp_path):
    both = {"own": command, "again": command | {"seed": 1}, "third": command}
    study = generate(apply(both, records=records("a cat", "crash", "a dog")))
    assert [method.outputs.count() for method in study.methods.all()] == [2, 2, 2]
    assert [(f.example, "caught fire" in f.reason) for f in job_status.failures(study)] == [("2", True)] * 3
    assert sorted((one["id"], one["seed"]) for one in asked(tmp_path) if one["id"] != "2") == [
        ("1", 0),
        ("1", 1),
        ("3", 0),
        ("3", 1),
    ]
    record = Output.objects.get(method__name="again", prompt__key="1").candidate.provenance
    assert (record["seed"], record["revision"]) == (1, study.methods.first().revision)
    assert "/" not in json.dumps([public(record), public(study.methods.first().settings)])


def test_a_mended_script_goes_on_only_when_the_researcher_vouches_for_it(apply, generate, command, tmp_path):
    given = {"own": command, "other": command | {"seed": 9}}
    study = generate(apply(given, records=records("a cat", "crash")))
    (tmp_path / "draw.py").write_text(programs.SOURCE.replace('"crash"', '"never"'))
    pinned = generate(study).methods.first().revision
    assert f'set revision = "{pinned}"' in job_status.failures(study)[0].reason
    vouched = {name: method | {"revision": pinned, "timeout": 5} for name, method in given.items()}
    generate(apply(vouched, records=records("a cat", "crash")))
    assert (Output.objects.count(), job_status.failures(study)) == (4, [])
    with pytest.raises(UserError, match="revision cannot change"):
        apply(vouched | {"own": command | {"revision": "v2"}}, records=records("a cat", "crash"))


def test_a_new_reference_photo_is_drawn_from_again(apply, generate, command, tmp_path):
    (tmp_path / "photos").mkdir()
    given = {"editor": command, "blind": command | {"use_reference": False}}
    for colour in ((200, 0, 0), (0, 0, 200)):
        Pillow.new("RGB", (32, 32), colour).save(tmp_path / "photos" / "1.png")
        generate(apply(given, records=[{"text": "a cat", "reference": "1.png"}], photos="photos"))
        assert originals.picture(Output.objects.get(method__name="editor").image.path).getpixel((0, 0)) == colour
    assert ["reference" in one for one in asked(tmp_path)].count(False) == 1


def test_an_endpoint_is_paid_once_and_a_refusal_is_a_missing_image(apply, generate, hosted):
    service, method = hosted
    texts = records("a cat", "forbidden", "a dog")
    study = generate(apply({"one": method, "twin": method}, records=texts))
    generate(apply({"one": method | {"concurrency": 2}, "twin": method}, records=texts))
    generate(apply({"one": method, "twin": method}, records=texts, slug="second"))
    assert sorted(service.billed) == ["a cat", "a dog"]
    assert sum(availability.missing(study)["one"].values()) == 1
    assert image_api.KEY not in json.dumps(list(Candidate.objects.values_list("provenance")))


def test_one_worker_at_a_time_serves_an_endpoint(apply, hosted):
    _, method = hosted
    queueing.queue_generation(apply({"one": method, "two": method | {"seed": 5}}, prompts=30))
    assert (len(jobs.claim("first", light=False, peers=8)), jobs.claim("second", light=False)) == (40, [])


def test_a_few_slow_images_are_spread_over_the_workers(apply, command):
    queueing.queue_generation(apply({"one": command, "two": command | {"seed": 5}}, prompts=8))
    assert all(jobs.claim(str(worker), light=False, peers=8) for worker in range(8))


@pytest.mark.parametrize("via", [Via.CONSOLE, Via.AUTOMATIC])
def test_only_the_command_line_defines_a_program_or_an_endpoint(apply, command, hosted, via):
    study = apply({"own": command, "hosted": hosted[1]})
    with acting(Actor(via)):
        for method in study.methods.all():
            methods.save_method(study, method.name, method.kind, method.settings)
            with pytest.raises(UserError, match="only by `diptych apply`"):
                methods.save_method(study, method.name, method.kind, method.settings | {"timeout": 1})
            with pytest.raises(UserError, match="only by `diptych apply`"):
                methods.copy_method(method, study, "copy")


def test_stable_diffusions_defaults_are_put_on_record_and_the_file_still_applies(apply, generate):
    given = {"bare": {"kind": "sample", "model": shapes.NAME}, "plain": PLAIN}
    generate(apply(given, prompts=1))
    settings = apply(given, prompts=1).methods.get(name="bare").settings
    assert (settings["steps"], settings["guidance"], Draw.objects.count()) == (50, 7.5, 2)
    with pytest.raises(UserError, match="steps cannot change"):
        apply(given | {"plain": given["bare"]}, prompts=1)


def test_a_newer_model_without_steps_and_guidance_is_refused_before_anything_is_drawn(apply, tmp_path):
    study = apply({"plain": PLAIN, "new": {"kind": "sample", "model": pipelines.save("sd3", tmp_path / "sd3")}})
    with pytest.raises(UserError, match=r"“new” cannot draw yet.*steps = 28 and guidance = 7.0"):
        make_missing(study)
    assert not study.jobs.exists()


def test_images_that_an_earlier_release_drew_otherwise_are_kept_and_not_added_to(apply, generate, tmp_path):
    path = shutil.copytree(shapes.FOLDER, tmp_path / "model") / "scheduler" / "scheduler_config.json"
    path.write_text(path.read_text().replace('"steps_offset": 1,', ""))
    given = {"old": PLAIN | {"model": "./model"}, "plain": PLAIN}
    generate(apply(given, prompts=1))
    candidate = Output.objects.get(method__name="old").candidate
    del candidate.provenance["corrections"]
    candidate.save()
    study = generate(apply(given, prompts=2))
    assert [(f.method, "another name" in f.reason) for f in job_status.failures(study)] == [("old", True)]
    assert Method.objects.get(name="old").outputs.get().candidate == candidate
