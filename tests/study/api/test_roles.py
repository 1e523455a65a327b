"""Every route, as each role, as a stranger, without a token and with a revoked one."""

import re

import pytest
from django.db import transaction
from django.test import Client

from study.actions import sharing, states, tokens
from study.models import Event, Role, Study, Token
from tests.support.api import PROMPTS, Caller, png, run_jobs, sha256
from tests.support.studies import picture

ANYONE, ASKER = 0, 4  # Any account; only the account that started the job, which here is the owner.
VIEWER, EDITOR, OWNER = Role
IMAGE = png(picture("alpha", 1))
PROMPT = [{"id": "new", "text": "a kite"}]
VOTE = {"rater": "r", "prompt": "p1", "left": "alpha", "right": "beta", "choice": "left"}
STUDY = "/studies/{slug}"
# The least role, and a body that is in order.
ROUTES = {
    ("GET", "/me"): (ANYONE, None),
    ("GET", "/studies"): (ANYONE, None),
    ("POST", "/studies"): (ANYONE, {"slug": "other", "prompts": PROMPT}),
    ("GET", STUDY): (VIEWER, None),
    ("PATCH", STUDY): (EDITOR, {"title": "Another"}),
    ("DELETE", STUDY + "?with_votes=true"): (OWNER, None),
    ("DELETE", STUDY + "/methods?name=idle"): (EDITOR, None),
    ("PUT", STUDY + "/retired"): (EDITOR, {"methods": ["alpha", "beta"], "retired": False}),
    ("GET", STUDY + "/status"): (VIEWER, None),
    ("POST", STUDY + "/open"): (EDITOR, None),
    ("POST", STUDY + "/pause"): (EDITOR, None),
    ("POST", STUDY + "/close"): (EDITOR, None),
    ("PUT", STUDY + "/publication"): (OWNER, {"live": True}),
    ("DELETE", STUDY + "/publication"): (OWNER, None),
    ("GET", STUDY + "/history"): (VIEWER, None),
    ("POST", "/images/missing"): (ANYONE, {"hashes": [sha256(IMAGE)]}),
    ("POST", "/images"): (ANYONE, [IMAGE]),
    ("POST", "/images?study={slug}"): (EDITOR, [IMAGE]),
    ("POST", STUDY + "/images"): (EDITOR, {"method": "more", "images": {"p1": [sha256(IMAGE)]}}),
    ("GET", STUDY + "/candidates?method=alpha"): (VIEWER, None),
    ("POST", STUDY + "/candidates"): (EDITOR, {"method": "idle", "records": [{"prompt": "p1", "text": PROMPTS["p1"]}]}),
    ("POST", STUDY + "/generation"): (EDITOR, None),
    ("GET", STUDY + "/generation"): (VIEWER, None),
    ("DELETE", STUDY + "/generation"): (EDITOR, None),
    ("POST", STUDY + "/scoring"): (EDITOR, {"scorer": "clip"}),
    ("GET", STUDY + "/scores"): (VIEWER, None),
    ("POST", STUDY + "/scores"): (EDITOR, {"rows": [{"prompt": "p1", "method": "alpha", "scorer": "s", "score": 1}]}),
    ("GET", STUDY + "/results"): (VIEWER, None),
    ("POST", STUDY + "/exports"): (VIEWER, {"format": "csv"}),
    ("POST", STUDY + "/exports?of=payments"): (EDITOR, {"format": "payments"}),
    ("POST", STUDY + "/votes"): (EDITOR, {"source": "pilot", "rows": [VOTE]}),
    ("GET", STUDY + "/raters"): (VIEWER, None),
    ("GET", STUDY + "/answers/{what}"): (EDITOR, None),
    ("PUT", STUDY + "/raters/{rater}"): (EDITOR, {"excluded": True, "reason": "hasty"}),
    ("GET", "/pools"): (ANYONE, None),
    ("POST", "/pools"): (ANYONE, {"name": "mine", "prompts": PROMPT}),
    ("GET", "/pools/{pool_id}"): (VIEWER, None),
    ("DELETE", "/pools/{pool_id}"): (EDITOR, None),
    ("GET", "/pools/{pool_id}/prompts"): (VIEWER, None),
    ("POST", "/pools/{pool_id}/prompts"): (EDITOR, {"prompts": PROMPT}),
    ("GET", "/jobs/{key}"): (ASKER, None),
    ("GET", "/jobs/{key}/file"): (ASKER, None),
    ("DELETE", "/jobs/{key}"): (ASKER, None),
}
REFUSED_ANYWAY = {("DELETE", "/pools/{pool_id}"): 400}  # The study uses it.


def test_every_route_is_tried():
    paths = Client().get("/api/openapi.json").json()["paths"]
    routes = {(method.upper(), path.removeprefix("/api")) for path in paths for method in paths[path]}
    assert routes == {(method, path.partition("?")[0]) for method, path in ROUTES}


@pytest.fixture
def site(db, visitor):
    callers = {role: Caller(role.label) for role in Role} | {ANYONE: Caller("stranger")}
    owner = callers[OWNER]
    info = owner.create(voting={"access_code": "sesame"})
    owner.call("PATCH", "/studies/trial", {"methods": {"idle": {"kind": "import"}}, "compare": [["alpha", "beta"]]})
    study = Study.objects.get()
    for role in (VIEWER, EDITOR):
        sharing.share(study, callers[role].user, role, by=owner.user)
    states.open_study(study)
    visitor().join(code="sesame").finish()
    key = owner.call("POST", "/studies/trial/exports", {"format": "jsonl"})["key"]
    run_jobs()
    names = {"slug": "trial", "pool_id": info["pool_id"], "key": key, "rater": study.raters.get().pseudonym}
    return callers, names | {"what": "survey"}


def test_each_role_can_do_what_it_can_in_the_console_and_no_more(site):
    callers, names = site
    wrong = []
    for (method, path), (least, body) in sorted(
        ROUTES.items(), key=lambda route: route[0] == ("DELETE", "/jobs/{key}")
    ):
        for role, caller in callers.items():
            with transaction.atomic():
                events = Event.objects.count()
                response = caller.send(method, path.format(**names), body)
                changed = Event.objects.count() != events
                transaction.set_rollback(True)
            if role >= min(least, OWNER):
                fine = response.status_code in (200, 202, 204, REFUSED_ANYWAY.get((method, path)))
            else:
                hidden = role == ANYONE or least == ASKER
                fine = response.status_code == (404 if hidden else 403) and response.json()["detail"] and not changed
            if not fine:
                wrong.append((method, path, role, response.status_code, getattr(response, "content", b"")[:200]))
    assert wrong == []


def test_no_route_answers_without_a_live_token(site):
    callers, names = site
    tokens.revoke(callers[OWNER].user, "tests")
    callers[EDITOR].user.is_active = False
    callers[EDITOR].user.save()
    callers[VIEWER].client = Client(headers={"Diptych.local": "1"})
    callers[VIEWER].client.force_login(callers[VIEWER].user)  # The console's login is no token.
    callers[ANYONE].client = Client(headers={"Authorization": f"Bearer {Token.objects.last().key}"})  # Nor is its hash.
    for (method, path), (_, body) in ROUTES.items():
        for caller in callers.values():
            assert "token" in caller.refused(method, path.format(**names), body, 401)


def test_lists_and_codes_are_shown_only_to_those_who_may_see_them(site):
    callers, _ = site
    for path in ("/studies", "/pools"):
        assert [callers[role].call("GET", path)["count"] for role in (ANYONE, VIEWER)] == [0, 1]
    for path in ("", "/status", "/history"):
        assert b"sesame" not in callers[VIEWER].send("GET", f"/studies/trial{path}").content
    assert callers[EDITOR].call("GET", "/studies/trial")["settings"]["voting"]["access_code"] == "sesame"
    assert "panel_id" not in callers[VIEWER].call("GET", "/studies/trial/raters")["items"][0]


def test_a_stranger_can_neither_find_nor_use_an_image_by_its_hash(site):
    stranger, hashes = site[0][ANYONE], {"hashes": [sha256(IMAGE)]}
    stranger.create("mine", methods=[])
    give = ("POST", "/studies/mine/images", {"method": "stolen", "images": {"p1": hashes["hashes"]}})
    assert stranger.call("POST", "/images/missing", hashes) == hashes
    assert "Upload it first" in stranger.refused(*give)
    stranger.call("POST", "/images", [IMAGE])
    assert stranger.call(*give)["prompts"] == 1
    assert site[0][VIEWER].call("POST", "/images/missing", hashes) == {"hashes": []}


def test_a_token_is_stored_only_as_a_hash(db):
    caller = Caller("researcher")
    caller.call("GET", "/me")
    (row,) = Token.objects.values()
    assert row["used_at"] and re.fullmatch("[0-9a-f]{64}", row["key"]) and caller.token[8:] not in str(row)
