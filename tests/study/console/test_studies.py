"""Setting a study up: methods, images, settings and the study file."""

from datetime import timedelta

import pytest
import tomlkit
from django.core.files.storage import default_storage
from django.utils import timezone

from study.actions import applying, job_requests, sharing
from study.config import recipes, studyfile
from study.models import Job, JobRequest, Method, Output, Study
from tests.study.media.test_s3 import use_bucket
from tests.support.console import run_jobs, upload, zipped
from tests.support.drawing import PLAIN, write_drawn_study

SETTINGS = "studies/trial/settings/"


def pairs(study):
    return list(study.arms().values())


def study_file(person, path="new/file/", **keys):
    methods = {"a": {"kind": "import"}, "b": {"kind": "import"}}
    text = tomlkit.dumps({"slug": "fresh", "prompts": "trial-prompts", "methods": methods} | keys)
    return person.post(path, file=upload("study.toml", text))


def test_a_zip_shows_what_matched_what_is_missing_and_what_is_left_over(ada, own_study):
    study = own_study()
    zips = [upload("new.zip", zipped("gamma", [1, 2, 3, 4], **{"notes.txt": "x"})), upload("bad.zip", "not a zip")]
    ada.post("studies/trial/methods/upload/", zips=zips)
    assert ada.cells("h2 .badge") == ["4 of 6 prompts matched"]
    assert ada.cells("details li") == ["p5: scene number 5", "p6: scene number 6", "notes.txt"]
    assert "bad.zip is neither a folder nor a complete zip" in ada.text
    assert study.methods.count() == 2
    assert "new has images for 4 of 6 prompts (2 absent)" in ada.press("Import the images").text
    assert pairs(study) == [("alpha", "beta"), ("alpha", "new"), ("beta", "new")]
    assert study.items.count() == 6 + 4 + 4
    assert not JobRequest.objects.exists()


def test_shifted_numbering_is_refused(ada):
    ada.post("new/", slug="s", question="?", file=upload("p.txt", "a cat\na dog\na hen\n")).press("Import the prompts")
    ada.post("studies/s/methods/upload/", zips=upload("ours.zip", zipped("alpha", [0, 1], "{}.png")))
    assert "numbered from 0" in ada.text
    assert "Import the images" not in ada.text


def test_an_import_is_all_or_nothing_and_spares_voted_images(ada, own_study, visitor):
    study = own_study()
    visitor().join().finish()
    before = list(Output.objects.values())
    zips = [upload("a.zip", zipped("gamma", [1])), upload("a.zip", zipped("delta", [1]))]
    ada.post("studies/trial/methods/upload/", zips=zips)
    assert [field["value"] for field in ada.page.select("[name^=name-]")] == ["a", "a-2"]
    assert "name of its own" in ada.press("Import the images", **{"name-1": "a"}).text
    assert "“beta” has images" in ada.press("Import the images", **{"name-1": "beta"}).text
    assert "has votes" in ada.press("Import the images").text
    assert (study.methods.count(), list(Output.objects.values())) == (2, before)


def test_uploads_are_removed_when_dismissed_or_a_day_old(ada, own_study):
    own_study()
    for _ in range(2):
        ada.post("studies/trial/methods/upload/", zips=upload("../../a.zip", zipped("gamma", [1])))
    old, dismissed = (each.files[0] for each in JobRequest.objects.order_by("id"))
    assert "waits for you" in ada.press("Cancel").text
    job_requests.sweep()
    assert [default_storage.exists(name) for name in (old, dismissed)] == [True, False]
    Job.objects.update(finished_at=timezone.now() - job_requests.LIFE - timedelta(seconds=1))
    job_requests.sweep()
    assert not default_storage.exists(old.rsplit("/", 2)[0])
    assert not Job.objects.exists()


def test_uploads_and_downloads_pass_through_a_bucket(ada, s3, settings):
    use_bucket(settings, s3.bucket, s3.url)
    ada.post("pools/new/", name="mine", file=upload("p.txt", "a cat\na dog\n")).press("Import the prompts")
    assert ada.press("txt").follow("Download").content == b"a cat\na dog\n"
    job_requests.discard(JobRequest.objects.get())
    assert default_storage.listdir("tasks") == ([], [])


def test_a_file_over_its_limit_is_refused(ada):
    assert "limit of 1 MB" in ada.post("new/file/", file=upload("study.toml", "#" * (studyfile.MAX_BYTES + 1))).text


def test_a_draft_says_what_to_do_next(ada, own_study):
    pool = own_study().pool
    ada.get(f"pools/{pool.pk}/").follow("Use in a new study").press("Continue", slug="s")
    assert ada.cells(".lead h2") == ["Add the images of two methods to compare."]
    assert "cannot open yet" in ada.post("studies/s/state/", to="open").text
    ada.get("studies/s/methods/upload/").press("Match them to the prompts", zips=upload("a.zip", zipped("alpha", [1])))
    assert ada.press("Import the images").cells(".lead h2") == ["Add a second method to compare it with."]
    ada.get("studies/s/methods/new/sample/").press("Add", **{"method-name": "sd", "method-model": "diptych/shapes"})
    assert ada.get("studies/s/").cells(".lead .primary") == ["Generate images"]


def test_open_pause_resume_and_close_are_logged(ada, own_study):
    study = own_study(opened=False)
    ada.get("studies/trial/")
    for button, state in (("Open the study", "open"), ("Pause", "paused"), ("Resume", "open"), ("Close", "closed")):
        ada.press(button)
        study.refresh_from_db()
        assert study.state == state
    assert ada.get("studies/trial/log/").cells("td.text")[:4] == [
        f"{v} the study" for v in ("Closed", "Resumed", "Paused", "Opened")
    ]


def test_a_panels_link_carries_its_placeholder(ada, own_study):
    own_study(panel={"completion_code": "C"})
    link = ada.get("studies/trial/").page.select_one(".copy input")["value"]
    assert link == "http://testserver/s/trial/?PROLIFIC_PID={{%PROLIFIC_PID%}}"


@pytest.mark.parametrize("voted", [False, True])
def test_saving_untouched_settings_changes_nothing(ada, own_study, visitor, voted):
    study = own_study(
        instructions="Two\n\nparagraphs",
        voting={"closes_at": "2099-01-01T10:00:00Z", "allow_ties": True},
        checks={
            "count": 2,
            "exclude_after": 1,
            "pairs": [{"prompt": "p1", "good": "alpha/p1.png", "bad": "alpha/p5.png"}],
        },
        scorers={"clip": {"model": "/models/clip"}, "lpips": {"network": "vgg"}},
        question_writer={"model": "local", "endpoint": "http://writer.invalid/v1"},
    )
    if voted:
        visitor().join().finish()
    assert ada.get(SETTINGS).press("Save").path == "/console/studies/trial/"
    assert Study.objects.get().config == study.config
    assert not study.events.filter(kind="settings").exists()


def test_settings_are_checked_and_frozen_by_votes(ada, own_study, visitor):
    study = own_study()
    assert "needs target_votes" in ada.get(SETTINGS).press("Save", **{"voting-adaptive": "on"}).text
    assert "nobody can be paid" in ada.get(SETTINGS).press("Save", **{"panel-on": "on"}).text
    assert "This is required" in ada.get(SETTINGS).press("Save", **{"rules-question": ""}).text
    ada.get(SETTINGS).press("Save", **{"rules-question": "Which?", "checks-on": "on", "voting-access_code": "sesame"})
    assert study.items.filter(comparison=None).exists()
    assert ada.get("studies/trial/log/").cells("td.text")[0] == "Changed checks, question, voting.access_code"
    visitor().join(code="sesame").prefer("alpha")
    ada.get(SETTINGS).press("Save", **{"rules-question": "Other?", "rules-title": "New", "checks-count": 9})
    rules = Study.objects.get().rules
    assert (rules.question, rules.title, rules.checks.count) == ("Which?", "New", 8)


@pytest.mark.parametrize("kind", ["sample", "composable", "structure", "attend-excite"])
def test_a_methods_form_has_the_study_files_defaults(ada, own_study, kind):
    own_study()
    ada.get(f"studies/trial/methods/new/{kind}/").press("Add", **{"method-name": "m", "method-model": "a/b"})
    assert Method.objects.get(name="m").settings == recipes.method_settings("m", kind, {"model": "a/b"})
    assert "multiple of 8" in ada.follow("m").press("Save", **{"method-width": 100}).text
    ada.press("Save", **{"method-width": 96})
    assert Method.objects.get(name="m").settings["width"] == 96


@pytest.mark.parametrize(
    "model", ["/srv/model", "./model", "~/model", "~nobody/x", "a/../b", "a/b/c", "C:\\m", "https://x.invalid/m"]
)
def test_no_form_or_file_can_name_a_path(ada, own_study, model):
    study = own_study()
    attempts = [
        lambda: ada.post("studies/trial/methods/new/sample/", **{"method-name": "m", "method-model": model}),
        lambda: ada.get(SETTINGS).press("Save", **{"scorer-tifa-matching_model": model}),
        lambda: ada.get(SETTINGS).press("Save", **{"writer-on": "on", "writer-model": model}),
        lambda: study_file(ada, methods={"a": {"kind": "sample", "MODEL": model}, "b": {"kind": "import"}}),
        lambda: study_file(ada, scorers={"FID": {"model": model}}),
    ]
    for attempt in attempts:
        assert "must be a Hugging Face id" in attempt().text
    assert (Method.objects.count(), Study.objects.get().config) == (2, study.config)


@pytest.mark.parametrize(
    ("keys", "refusal"),
    [
        ({"methods": {"a": {"kind": "import", "folder": "ours"}, "b": {"kind": "import"}}}, "folder of “a”"),
        ({"methods": {"a": PLAIN | {"revision": "../../notes"}, "b": PLAIN}}, "revision of “a”"),
        ({"question_writer": {"model": "a/b", "endpoint": "http://writer.invalid"}}, "endpoint"),
        ({"checks": {"pairs": [{"prompt": "p1", "good": "a.png", "bad": "b.png"}]}}, "images of your own"),
        ({"questions": "questions.json"}, "name files"),
        ({"prompts": "prompts.csv"}, "no pool called"),
        ({"prompts": "theirs-prompts"}, "no pool called"),
        ({"slug": "theirs"}, "is taken"),
        ({"titel": "x"}, "Did you mean “title”"),
    ],
)
def test_an_uploaded_study_file_stays_within_reach(ada, own_study, researcher, keys, refusal):
    own_study(opened=False, prompts=1)
    own_study(researcher("eve"), slug="theirs", opened=False, prompts=1)
    assert refusal in study_file(ada, **keys).text
    assert not JobRequest.objects.exists()


def test_the_study_file_goes_down_and_up_again(ada, own_study):
    study = own_study(methods=3, compare=[["gamma", "alpha"]])
    text = ada.get("studies/trial/study.toml").content.decode()
    edited = text.replace("Which image fits the text?", "Café").replace("\n", "\r\n").encode("utf-16")
    ada.post("studies/trial/file/", file=upload("study.toml", edited))
    assert Study.objects.get().config == study.config | {"title": "Café"}
    assert (pairs(study), Output.objects.count()) == ([("gamma", "alpha")], 18)
    assert "not “trial”" in study_file(ada, "studies/trial/file/").text
    assert "cost the study its images" in study_file(ada, "studies/trial/file/", slug="trial", prompts="x").text
    assert study_file(ada).path == "/console/studies/fresh/"


def test_a_copy_has_the_images_and_no_votes_or_colleagues(ada, own_study, visitor):
    study = own_study(texts=["twice", "twice", "once"])
    visitor().join().finish()
    assert "Ready to open" in ada.post("studies/trial/copy/", slug="twin", own_pool="on").text
    twin = Study.objects.get(slug="twin")
    images = [
        list(Output.objects.filter(method__study=s).order_by("image").values_list("prompt__key", "image"))
        for s in (study, twin)
    ]
    assert images[0] == images[1]
    assert twin.pool != study.pool
    assert not twin.raters.exists()


def test_methods_are_copied_compared_and_removed(ada, own_study, visitor):
    study = own_study()
    visitor().join().finish()
    assert "already" in ada.get("studies/trial/methods/").follow("beta").follow("Copy").press("Copy").text
    ada.press("Copy", name="again")
    alpha, _, again = study.methods.values_list("id", flat=True)
    ada.get("studies/trial/comparisons/")
    assert "compared twice" in ada.press("Save", pair=[f"{again}-{alpha}", f"{alpha}-{again}"]).text
    ada.press("Save", pair=f"{again}-{alpha}")
    assert pairs(study) == [("alpha", "beta"), ("again", "alpha")]
    assert "has votes" in ada.post(f"studies/trial/methods/{alpha}/remove/").text
    ada.post(f"studies/trial/methods/{again}/remove/")
    assert pairs(study) == [("alpha", "beta")]


def test_deleting_votes_takes_the_name_and_a_tick(ada, own_study, visitor):
    own_study()
    visitor().join().finish()
    for incomplete in ({"slug": "trial"}, {"slug": "trail", "with_votes": "on"}):
        ada.post("studies/trial/delete/", **incomplete)
        assert Study.objects.exists()
    assert "Deleted the study" in ada.post("studies/trial/delete/", slug="trial", with_votes="on").text
    assert not Study.objects.exists()


def test_generation_is_started_cancelled_retried_and_shown(ada, tmp_path, transactional_db):
    methods = {
        "plain": PLAIN,
        "lost": PLAIN | {"model": str(tmp_path / "gone")},
        "parts": PLAIN | {"kind": "composable"},
    }
    study = applying.apply(studyfile.read(write_drawn_study(tmp_path, methods, prompts=2))).study
    sharing.take_ownership(study, ada.user)
    assert "Up to 6 images to draw" in ada.get("studies/drawn/generation/").text
    assert "Drawing 0 of 6" in ada.press("Generate").text
    assert "Cancelled 6 jobs" in ada.press("Cancel").text
    ada.press("Go on generating")
    run_jobs(light=False)
    assert "lost 2 prompts, such as 1 The model folder" in ada.get(ada.path).text
    assert "Drawing 0 of 2" in ada.press("Retry what failed").text
    assert '"seed": 0' in ada.get("studies/drawn/methods/").follow("plain").text
    ada.follow("prompt 1").press("Show how the methods parse this prompt")
    run_jobs(light=False)
    assert '{"parts": [' in ada.get(ada.path).text


def test_time_left_goes_by_the_recent_pace(ada, own_study):
    study, now = own_study(), timezone.now()
    Job.objects.create(
        study=study, kind="draw", weight=50, state="done", started_at=now - timedelta(minutes=5), finished_at=now
    )
    Job.objects.create(study=study, kind="draw", weight=200)
    assert "50 of 250, about 20 minutes left" in ada.get("studies/trial/generation/").text
