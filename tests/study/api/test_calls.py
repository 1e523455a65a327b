"""What calls may and may not do, and how the API refuses."""

import subprocess
import sys

import pytest

from study.actions import states
from study.api import gate
from study.models import Event, Job, Method, Pool, Study
from tests.support.api import PROMPTS, Caller, png, run_jobs
from tests.support.studies import picture

STUDY = "/studies/trial"
KITE = [{"id": "k", "text": "a kite"}]


@pytest.fixture
def caller(db):
    return Caller("researcher")


def give(caller, method, files, **options):
    hashes = caller.call("POST", "/images", list(files.values()))["hashes"]
    images = {key: [each] for key, each in zip(files, hashes, strict=True)}
    return caller.send("POST", f"{STUDY}/images", {"method": method, "images": images} | options)


@pytest.mark.parametrize(
    "keys",
    [
        {"methods": {"m": {"kind": "import", "folder": "images"}}},
        {"methods": {"m": {"kind": "import", "FOLDER": "images"}}},
        {"methods": {"m": {"kind": "sample", "model": "/models/mine"}}},
        {"methods": {"m": {"kind": "sample", "model": "a/b", "lora": "../mine.safetensors"}}},
        {"methods": {"m": {"kind": "command", "command": ["draw"]}}},
        {"methods": {"m": {"kind": "endpoint", "endpoint": "https://images.invalid/v1", "model": "a/b"}}},
        {"scorers": {"clip": {"model": "/models/mine"}}},
        {"question_writer": {"model": "a/b", "endpoint": "https://llm.invalid/v1"}},
        {"checks": {"pairs": [{"prompt": "k", "good": "good.png", "bad": "bad.png"}]}},
    ],
)
def test_no_setting_can_name_a_path_a_url_or_a_command(caller, keys):
    assert "command line" in caller.refused("POST", "/studies", {"slug": "trial", "prompts": KITE} | keys)
    assert not Study.objects.exists() and not Pool.objects.exists()
    caller.call("POST", "/studies", {"slug": "trial", "prompts": KITE})
    assert "command line" in caller.refused("PATCH", STUDY, keys)
    assert not Method.objects.exists()


def test_pictures_come_only_from_uploads(caller):
    new = {"slug": "trial", "prompts": KITE, "instructions": "![A kite](kite.png)"}
    assert "no picture called “kite.png”" in caller.refused("POST", "/studies", new)
    assert "Unknown key “photos”" in caller.refused("POST", "/studies", new | {"photos": "."}, 422)
    (sha256,) = caller.call("POST", "/images", [png(picture("alpha", 1))])["hashes"]
    caller.call("POST", "/studies", new | {"files": {"kite.png": sha256}})
    assert Study.objects.get().illustrations.get().name == "kite.png"


def test_sending_everything_twice_changes_nothing(caller):
    keys = {"baseline": "alpha", "voting": {"closes_at": "2999-01-01"}, "checks": {}}
    first = caller.create(**keys)
    events = Event.objects.count()
    assert caller.create(**keys) == first and Event.objects.count() == events
    assert caller.call("POST", f"{STUDY}/open")["key"] == caller.call("POST", f"{STUDY}/open")["key"]
    pools = [caller.call("POST", "/pools", {"name": "mine", "prompts": [{"text": "a kite"}]}) for _ in range(2)]
    for _ in range(2):
        more = caller.call("POST", f"/pools/{pools[0]['id']}/prompts", {"prompts": [{"text": "a boat"}]})
    assert pools[0] == pools[1] and more["prompts"] == 2


def test_a_study_with_other_prompts_or_settings_is_not_taken_for_the_same(caller):
    caller.create()
    other = {"slug": "trial", "prompts": [{"id": key, "text": "a kite"} for key in PROMPTS], "title": "Other"}
    assert "differs in title and prompts" in caller.refused("POST", "/studies", other, 409)
    assert "is taken" in Caller("stranger").refused("POST", "/studies", other, 409)


def test_an_image_stays_with_its_prompt(caller):
    caller.create()
    moved = {"p1": png(picture("alpha", 2))}
    assert "was imported for “scene number 2”" in give(caller, "gamma", moved).json()["detail"]
    for text in (PROMPTS["p2"], "something else"):
        named = {"p1": png(picture("gamma", 1), parameters=text), "p3": png(picture("gamma", 3))}
        assert "trust_ids" in give(caller, "gamma", named).json()["detail"]
    assert not Method.objects.filter(name="gamma").exists()
    assert give(caller, "gamma", named, trust_ids=True).json()["prompts"] == 2
    record = {"prompt": "p1", "text": PROMPTS["p2"]}
    assert "that text" in caller.refused("POST", f"{STUDY}/candidates", {"method": "gamma", "records": [record]})


def test_a_change_merges_sections_and_respects_votes(caller, visitor):
    caller.create(voting={"allow_ties": True, "max_votes_per_rater": 7})
    voting = caller.call("PATCH", STUDY, {"voting": {"max_votes_per_rater": None}})["settings"]["voting"]
    assert (voting["allow_ties"], voting["max_votes_per_rater"]) == (True, 100)
    states.open_study(Study.objects.get())
    visitor().join().finish()
    assert "has votes" in caller.refused("PATCH", STUDY, {"question": "Which is bluer?"})
    assert "will close at once" in caller.refused("PATCH", STUDY, {"voting": {"target_votes": 2}}, 409)
    assert caller.call("PATCH", STUDY, {"voting": {"target_votes": 2}, "confirm": True})["state"] == "closed"


def test_only_reading_win_rates_is_a_look(caller, visitor):
    caller.create()
    states.open_study(Study.objects.get())
    visitor().join().finish()
    for path in ("", "/status", "/raters", "/scores", "/history"):
        caller.call("GET", STUDY + path)
    assert not Event.objects.filter(kind="look").exists()
    caller.call("GET", f"{STUDY}/results")
    look = Event.objects.get(kind="look")
    assert (look.via, look.user) == ("api", caller.user)


def test_an_export_is_not_given_out_once_a_rater_has_withdrawn(caller, visitor):
    caller.create()
    states.open_study(Study.objects.get())
    rater = visitor().join().finish()
    file = f"/jobs/{caller.call('POST', f'{STUDY}/exports', {'format': 'csv'})['key']}/file"
    caller.refused("GET", file, status=404)
    run_jobs()
    assert len(caller.send("GET", file).getvalue().splitlines()) == 5
    rater.withdraw()
    assert "withdrawn" in caller.refused("GET", file, status=409)


def test_generation_is_queued_for_workers_and_can_be_cancelled(caller):
    methods = {"drawn": {"kind": "sample", "model": "diptych/shapes"}}
    caller.call("POST", "/studies", {"slug": "trial", "prompts": KITE, "methods": methods})
    caller.call("POST", f"{STUDY}/generation")
    run_jobs()
    assert caller.call("GET", f"{STUDY}/generation")["steps"] == [{"label": "Drawing", "total": 1, "finished": 0}]
    assert not caller.call("DELETE", f"{STUDY}/generation")["busy"]
    assert Job.objects.get(kind="draw").state == "cancelled"


def test_lists_are_paged(caller):
    pool = caller.create(methods=[])["pool_id"]
    page = caller.call("GET", f"/pools/{pool}/prompts?limit=2&offset=1")
    assert page["count"] == 4 and [each["id"] for each in page["items"]] == ["p2", "p3"]
    assert "limit" in caller.refused("GET", "/studies?limit=1001", status=422)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/nothing", None, 404, "no such route"),
        ("PUT", "/studies", {}, 405, "GET"),
        ("POST", "/studies", "{", 400, "not valid JSON"),
        ("POST", "/studies", "[" * 30 + "]" * 30, 400, "nested"),
        ("POST", "/studies", {"slug": "a\0"}, 400, "NUL"),
        ("POST", "/studies", {"slug": "\ud800"}, 400, "surrogate"),
        ("POST", "/studies", '{"image_size": NaN}', 400, "NaN"),
        ("GET", "/studies/a%00", None, 400, "NUL"),
        ("POST", "/studies", {"prompts": KITE}, 422, "The key “slug” is missing"),
        ("POST", "/studies", {"slug": "a", "prompts": KITE * 2}, 400, "Two prompts have the id “k”"),
        ("POST", "/studies", {"slug": "a", "title": "x" * 20_000}, 413, "at most"),
        ("POST", "/images", [b"x"] * 101, 400, "number of files"),
        ("POST", "/images", [png(picture("alpha", 1))[:60]], 400, "damaged"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_errors_are_json_that_names_the_cause(caller, monkeypatch, method, path, body, status, cause):
    monkeypatch.setattr(gate, "MAX_CALL_BYTES", 20_000)
    assert cause in caller.refused(method, path, body, status)


def test_a_body_may_be_larger_than_a_form(caller):
    prompts = [{"text": f"{number} " + "x" * 9000} for number in range(300)]
    assert caller.call("POST", "/pools", {"name": "long", "prompts": prompts})["prompts"] == 300


def test_neither_help_nor_voting_pays_for_the_api():
    code = """
import sys, django, study.cli
assert not {"ninja", "diptych", "requests"} & set(sys.modules)
django.setup()
import study.urls
assert not {"ninja", "study.api"} & set(sys.modules)
import study.api.urls
assert not {"polars", "diptych"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
