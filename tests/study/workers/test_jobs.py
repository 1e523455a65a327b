"""Planning and running jobs, with the real models and database but no broker."""

import errno
import shutil
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from PIL import Image as Pillow

from benchmarks import checkpoints
from generation import shapes
from generation.contract import Cancelled
from study.actions import applying, jobs, pools, queueing, reviews, states
from study.config import studyfile
from study.errors import UserError
from study.media import originals, storage
from study.models import Candidate, Draw, Image, Job, Output, Score
from study.queries import availability, job_status, missing_work, scoring
from study.queries.results import results
from study.workers import drawing
from study.workers.runner import Runner
from tests.generation.test_safety import PROCESSOR, checker
from tests.support.drawing import PLAIN, write_drawn_study
from tests.support.studies import picture

TWO = {"first": PLAIN, "second": PLAIN | {"seed": 100}}


def output(study, method, prompt="1"):
    return Output.objects.get(method__study=study, method__name=method, prompt__key=prompt)


def grey(level):
    return Pillow.new("RGB", (64, 64), (level,) * 3)


def save_greys(folder, levels):
    """Images by file name. Against the photo of grey 100, PSNR is highest for the nearest level."""
    for name, level in (levels | {"photos/1": 100}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        grey(level).save(folder / f"{name}.png")


def choosing(*sources, **settings):
    imports = {name: {"kind": "import", "folder": name} for name in sources}
    return imports | {"best": {"kind": "select", "from": list(sources), "scorer": "psnr"} | settings}


ONE_PROMPT = {"records": [{"text": "grey"}], "photos": "photos"}


def test_reproducible_each_output_records_how_to_make_it_again(apply, generate):
    from generation.painter import Painter

    made = output(generate(apply(TWO)), "second")
    record = made.candidate.provenance
    assert (record["seed"], record["settings"]["steps"], len(record["revision"])) == (100, 3, 40)
    assert {"diptych", "torch", "diffusers", "transformers"} <= set(record["versions"])
    ((_, again),) = Painter().draw([(record, record["seed"])])
    pairs = zip(again.image.tobytes(), originals.picture(made.image.path).tobytes(), strict=True)
    assert max(abs(a - b) for a, b in pairs) <= 2


def test_no_silent_stand_ins_a_model_that_cannot_load_fails_its_method_and_says_so(apply, generate, tmp_path):
    shutil.copytree(shapes.FOLDER, tmp_path / "model")
    next((tmp_path / "model/unet").glob("*.safetensors")).unlink()
    study = generate(apply({"good": PLAIN, "bad": PLAIN | {"model": "model"}}, prompts=45))
    (failure,) = job_status.failures(study)
    assert (failure.method, failure.prompts) == ("bad", 45)
    assert str(tmp_path / "model") in failure.reason
    assert results(study).to_dict()["missing"] == {"good": {}, "bad": {"failed": 45}}
    assert not generate(apply({"good": PLAIN, "bad": PLAIN | {"seed": 1}}, prompts=45)).jobs.filter(state="failed")


def test_a_model_folder_that_changes_halfway_is_noticed(apply, generate, tmp_path):
    shutil.copytree(shapes.FOLDER, tmp_path / "model")
    methods = {"good": PLAIN, "own": PLAIN | {"model": "./model"}}
    generate(apply(methods, prompts=1))
    (tmp_path / "model/notes.txt").write_text("retrained")
    (failure,) = job_status.failures(generate(apply(methods, prompts=2)))
    assert failure.method == "own" and "revision" in failure.reason


def test_one_bad_prompt_fails_its_own_job_and_the_rest_go_on(apply, generate):
    records = [{"text": "a red circle"}] * 2 + [{"text": "a blue square", "overrides": {"phrases": ["a zebra"]}}]
    study = generate(
        apply({"plain": PLAIN, "phrased": PLAIN | {"kind": "structure", "parser": "light"}}, records=records)
    )
    (failure,) = job_status.failures(study)
    assert (failure.method, failure.example) == ("phrased", "3") and "zebra" in failure.reason
    assert availability.missing(study) == {"plain": {}, "phrased": {"failed": 1}}


def test_candidates_are_made_once_for_all_methods_and_studies(apply, generate, tmp_path):
    methods = TWO | {"best": {"kind": "select", "from": "first", "candidates": 3, "scorer": "clip"}}
    keys = {"scorers": {"clip": checkpoints.clip(tmp_path / "clip")}}
    study = apply(methods, **keys)
    estimate = missing_work.estimate(study)
    assert (estimate.images, estimate.selections) == ({"first": 12, "second": 4}, 4)
    assert not Job.objects.exists()
    generate(study)
    assert (Candidate.objects.count(), queueing.queue_generation(study), missing_work.estimate(study).bytes) == (
        16,
        0,
        0,
    )
    twin = generate(apply(methods | {"later": PLAIN | {"seed": 2}}, slug="twin", **keys))
    assert Candidate.objects.count() == 16
    assert output(twin, "best").image == output(study, "best").image


def test_a_method_that_falls_back_to_plain_sampling_gives_an_identical_pair(apply, generate):
    records = [{"text": "a red circle"}, {"text": "a red circle and a blue square"}]
    study = generate(apply({"plain": PLAIN, "parts": PLAIN | {"kind": "composable"}}, records=records))
    states.open_study(study)
    assert dict(study.items.values_list("prompt__key", "status")) == {"1": "identical", "2": "live"}


def test_a_selector_keeps_the_best_of_an_ensemble_and_ties_go_to_the_lowest_index(apply, generate, tmp_path):
    save_greys(tmp_path, {"a/1/1": 30, "a/1/2": 105, "a/1/3": 100, "b/1/1": 95, "b/1/2": 200})
    chosen = output(generate(apply(choosing("a", "b", candidates=2), **ONE_PROMPT)), "best").selection
    assert (chosen["source"], chosen["index"], len(chosen["candidates"])) == ("b", 0, 4)


def test_a_blank_or_withdrawn_image_is_never_selected(apply, generate, tmp_path):
    save_greys(tmp_path, {"a/1/1": 0, "a/1/2": 100, "a/1/3": 250})
    study = apply(choosing("a"), **ONE_PROMPT)
    reviews.review(study, Draw.objects.get(index=1).candidate.image, withdrawn=True)
    assert output(generate(study), "best").selection["index"] == 2


def test_too_few_candidates_fail_rather_than_weaken_a_selector(apply, generate, tmp_path):
    save_greys(tmp_path, {"a/1/1": 30, "a/1/2": 90})
    (failure,) = job_status.failures(generate(apply(choosing("a", candidates=8), **ONE_PROMPT)))
    assert "2 of the 8 candidates" in failure.reason


def test_new_candidates_make_a_selector_choose_again(apply, generate, tmp_path):
    save_greys(tmp_path, {"a/1/1": 30, "a/1/2": 90})
    generate(apply(choosing("a"), **ONE_PROMPT))
    save_greys(tmp_path, {"a/1/3": 99})
    assert output(generate(apply(choosing("a"), **ONE_PROMPT)), "best").selection["index"] == 2


def test_a_scorer_that_can_serve_no_prompt_is_refused_before_drawing(apply):
    study = apply(
        {"plain": PLAIN, "best": {"kind": "select", "from": ["plain"], "scorer": "tifa"}}, records=[{"text": "x"}]
    )
    with pytest.raises(UserError, match="needs questions"):
        queueing.queue_generation(study)
    assert not Job.objects.exists()


def test_scoring_gives_each_method_a_mean(apply, generate, tmp_path):
    save_greys(tmp_path, {"a/1/1": 110, "a/1/2": 99})
    study = generate(apply(choosing("a"), **ONE_PROMPT))
    generate(study, lambda study: queueing.queue_scoring(study, "psnr"))
    means = {name: mean["value"] for name, mean in scoring.means(study, "psnr").items()}
    assert means == pytest.approx({"a": 28.13, "best": 48.13}, abs=0.01)  # 20 log10(255 / difference)
    assert Score.objects.count() == 2


def test_editing_a_prompt_drops_what_was_drawn_from_it_even_in_mid_job(apply, generate, runner):
    study = generate(apply(TWO, prompts=2))
    prompt, old = study.pool.prompts.first(), output(study, "first").image
    pools.edit_prompt(prompt, text="a green square")
    assert availability.missing(study) == {"first": {"absent": 1}, "second": {"absent": 1}}
    queueing.queue_generation(study)
    batch = jobs.claim("slow", light=False)
    pools.edit_prompt(prompt, text="a purple triangle")
    with pytest.raises(Cancelled):
        drawing.draw(batch, runner.state)
    made = output(generate(study), "first")
    assert made.image != old and made.candidate.provenance["text"] == "a purple triangle"


def test_a_method_is_fixed_once_it_has_outputs(apply, generate):
    apply(TWO | {"first": PLAIN | {"steps": 9}})
    generate(apply(TWO))
    with pytest.raises(UserError, match="“first” has outputs, so its steps cannot change"):
        apply(TWO | {"first": PLAIN | {"steps": 9}})


def test_images_for_an_open_study_join_its_deck(apply, generate):
    states.open_study(study := generate(apply(TWO, prompts=2)))
    generate(apply(TWO, prompts=3))
    assert study.items.filter(status="live").count() == 3


def test_a_lease_keeps_others_off_until_it_lapses_and_a_job_that_kills_workers_is_given_up(apply):
    queueing.queue_generation(apply(TWO, prompts=1))
    assert len(jobs.claim("one", light=False)) == 2
    jobs.reclaim_abandoned()
    assert jobs.claim("two", light=False) == []
    for _ in range(3):
        Job.objects.filter(state="running").update(due_at=timezone.now() - timedelta(minutes=1))
        jobs.reclaim_abandoned()
        assert len(jobs.claim("two", light=False)) == 1
    assert list(Job.objects.order_by("id").values_list("state", flat=True)) == ["failed", "running"]


def test_a_selector_waits_for_its_candidates_and_workers_keep_to_their_model(apply):
    other = PLAIN | {"model": "another/model"}
    best = {"kind": "select", "from": ["plain"], "scorer": "tifa", "candidates": 30}
    queueing.queue_generation(apply({"plain": PLAIN, "other": other, "best": best}, prompts=2))
    first = jobs.claim("one", light=False, last=Job(stage=1, lane="diptych/shapes"))
    rest = [jobs.claim("two", light=False) for _ in range(3)]
    assert [[job.method.name for job in batch] for batch in (first, *rest)] == [["plain"], ["other"] * 2, ["plain"], []]


def test_a_full_disk_fails_no_job_and_leaves_no_partial_file(apply, generate, monkeypatch, settings):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    study = apply(TWO)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", no_room)
        generate(study)
    assert "disk is full" in job_status.delay(study) and not Image.objects.exists()
    assert not list(settings.HOME.rglob("*.partial"))
    Job.objects.update(due_at=timezone.now() - timedelta(minutes=1))
    assert availability.missing(generate(study)) == {"first": {}, "second": {}}
    assert all(len(storage.read(image.path)) == image.size for image in Image.objects.all())


def test_one_safety_policy_covers_drawn_and_imported_images(apply, generate, tmp_path, settings):
    (tmp_path / "mine").mkdir()
    picture("alpha", 1).save(tmp_path / "mine/1.png")
    settings.SAFETY_MODEL = str(tmp_path / "checker")
    for part in (checker(threshold=-2), PROCESSOR):  # It flags everything.
        part.save_pretrained(settings.SAFETY_MODEL)
    study = apply({"plain": PLAIN, "mine": {"kind": "import", "folder": "mine"}}, prompts=1, safety_check=True)
    assert availability.missing(study)["mine"] == {"unscreened": 1}
    assert availability.missing(generate(study)) == {"plain": {"flagged": 1}, "mine": {"flagged": 1}}
    with pytest.raises(UserError, match="cannot open"):
        states.open_study(study)
    for image in Image.objects.all():
        reviews.review(study, image, withdrawn=False)
    states.open_study(study)
    assert study.deck_size == 1


@pytest.mark.skipif(connection.vendor != "sqlite", reason="SQLite's planner has no statistics, and counts its steps")
def test_a_batch_costs_the_database_no_more_in_a_long_queue(db, tmp_path):
    def cost_of_a_batch():
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 10)
        assert Runner(light=False).run_batch()
        connection.connection.set_progress_handler(None, 0)
        return len(steps)

    def costs(prompts):
        save_greys(folder := tmp_path / str(prompts), {})
        records = [{"text": f"scene {n} of {prompts}", "photo": "1.png"} for n in range(prompts)]
        best = {"kind": "select", "from": ["first"], "scorer": "psnr", "candidates": 20}
        methods = {"first": PLAIN | {"steps": 1}, "best": best}
        file = write_drawn_study(folder, methods, slug=f"of-{prompts}", records=records, photos="photos")
        queueing.queue_generation(study := applying.apply(studyfile.read(file)).study)
        drawing = cost_of_a_batch()
        study.jobs.filter(kind="draw").update(state="done")
        selecting = cost_of_a_batch()
        assert study.methods.get(name="best").outputs.count() == 2
        study.jobs.all().delete()
        return drawing, selecting

    assert costs(50) == pytest.approx(costs(2000), rel=0.4)
