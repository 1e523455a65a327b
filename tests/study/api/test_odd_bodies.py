"""Bodies that are in order but for one value. They reach further than the random ones of schemathesis."""

import copy
import os
import random

from django.db import transaction

from tests.support.api import PROMPTS, Caller, png, sha256
from tests.support.studies import picture

HASH, OTHER = (sha256(png(picture(method, 1))) for method in ("alpha", "beta"))
QUESTION = {"question": "Is it a kite?", "choices": ["yes", "no"], "answer": "yes"}
PROMPT = {"id": "k", "text": "a kite", "category": "c", "questions": [QUESTION], "overrides": {"parts": ["a", "b"]}}
CHOICE = {"source": "alpha", "index": 0, "score": 1}
SCORE = {
    "scorer": "tifa",
    "value": 1,
    "details": {"answers": [{"element_type": "color", "correct": True}]},
    "provenance": {},
}
CANDIDATE = {"image": HASH, "provenance": {"seed": 1}, "unsafe": False, "withdrawn": False, "scores": [SCORE]}
RECORD = {"prompt": "p1", "text": PROMPTS["p1"]}
SETTINGS = {
    "criteria": {"look": {"question": "Which?", "kind": "graded"}},
    "instructions": "![A kite](a.png)",
    "voting": {"samples": 1, "closes_at": "2999-01-01", "target_votes": 9},
    "checks": {"pairs": [{"prompt": "p1", "good": "a.png", "bad": "b.png"}]},
    "scorers": {"clip": {"model": "a/b"}},
    "files": {"a.png": HASH, "b.png": OTHER},
    "methods": {"m": {"kind": "sample", "model": "a/b"}, "s": {"kind": "select", "from": ["m"], "scorer": "clip"}},
    "compare": [["m", "s"]],
}
CALLS = [
    ("POST", "/studies", {"slug": "new", "prompts": [PROMPT | {"id": "p1", "photo": HASH}]} | SETTINGS),
    (
        "POST",
        "/studies",
        {"slug": "trial", "pool": "trial-prompts", "voting": {"samples": 1}, "methods": {"alpha": {}}},
    ),
    ("PATCH", "/studies/trial", SETTINGS),
    ("POST", "/pools", {"name": "new", "source": "s", "prompts": [PROMPT]}),
    ("POST", "/studies/trial/images", {"method": "new", "images": {"p1": [HASH]}}),
    ("POST", "/studies/trial/candidates", {"method": "drawn", "records": [RECORD | {"candidates": [CANDIDATE]}]}),
    (
        "POST",
        "/studies/trial/candidates",
        {
            "method": "best",
            "records": [RECORD | {"selections": [CHOICE | {"scorer": {}, "candidates": [CHOICE]}]}],
            "metrics": {"fid": {"value": 1}},
        },
    ),
    ("POST", "/studies/trial/scores", {"rows": [{"prompt": "p1", "method": "alpha", "scorer": "s", "score": 1}]}),
    (
        "POST",
        "/studies/trial/votes",
        {"source": "s", "rows": [{"rater": "r", "prompt": "p1", "left": "alpha", "right": "beta", "choice": "left"}]},
    ),
]
ODD = [None, "", " ", "x" * 300, "İ/..\n", -1, 0, 10**30, 1e308, True, [], [[]], [1], {}, {"": {}}, {"a": None}, OTHER]


def places(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def spoiled(body, path, odd, as_key):
    inner = body = copy.deepcopy(body)
    for key in path[:-1]:
        inner = inner[key]
    if as_key:
        inner[odd] = inner.pop(path[-1])
    else:
        inner[path[-1]] = odd
    return body


def test_no_odd_value_gets_a_5xx_or_leaves_a_study_that_cannot_be_read(db):
    caller = Caller("researcher")
    caller.create()
    methods = {
        "drawn": {"kind": "sample", "model": "a/b"},
        "best": {"kind": "select", "from": "alpha", "scorer": "clip"},
    }
    caller.call("PATCH", "/studies/trial", {"methods": methods})
    cases = [
        (method, path, spoiled(body, place, odd, as_key))
        for method, path, body in CALLS
        for place in places(body)
        for odd in ODD
        for as_key in ([False, True] if isinstance(odd, str) and isinstance(place[-1], str) else [False])
    ]
    cases = cases if os.environ.get("DIPTYCH_TEST_EXAMPLES") else random.Random(0).sample(cases, 120)
    broken = []
    for call in CALLS + cases:
        with transaction.atomic():
            statuses = [caller.send(*call).status_code]
            if statuses == [200] and "trial" in call[1]:
                statuses += [caller.send("GET", f"/studies/trial/{part}").status_code for part in ("status", "scores")]
            transaction.set_rollback(True)
        if max(statuses) >= 500 or (any(call is each for each in CALLS) and set(statuses) != {200}):
            broken.append((statuses, *call))
    assert broken == []
