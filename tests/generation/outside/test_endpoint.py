import time

import pytest
from PIL import Image

from generation import api as client
from generation.contract import Drawn, GenerationError, ModelUnavailable
from tests.support import image_api
from tests.support.image_api import error


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("DIPTYCH_IMAGE_API_KEY", image_api.KEY)
    monkeypatch.setattr(client, "FIRST_WAIT_S", 0.01)
    with image_api.serving() as service:
        yield service


@pytest.fixture
def hosted(start, service):
    return lambda **settings: start("endpoint", endpoint=service.url, model="painter", **settings)


def test_images_are_asked_for_a_few_at_a_time(hosted, service, tmp_path):
    service.pause = 0.2
    outcomes = dict(hosted(concurrency=3, size="32x32", options={"quality": "low"})(*"abcdef"))
    assert (sorted(service.billed), service.busiest) == (list("abcdef"), 3)
    assert {"model": "painter", "prompt": "a", "n": 1, "size": "32x32", "quality": "low"} in service.requests
    assert outcomes["0"].details == {"width": 32, "height": 32, "service": {"created": 1, "usage": {"total_tokens": 7}}}
    assert list((tmp_path / "receipts").iterdir()) == []


def test_a_prompt_with_a_photo_is_an_edit(hosted):
    photo = Image.new("RGB", (8, 8), "teal")
    assert dict(hosted()("a", photo=photo))["0"].image.tobytes() == photo.tobytes()


def test_a_busy_service_is_asked_again_when_it_says(hosted, service):
    service.script = [error(429, "rate_limit_exceeded", {"Retry-After": "1"}), error(500, "server_error")]
    began = time.monotonic()
    assert isinstance(dict(hosted()("a"))["0"], Drawn)
    assert (len(service.requests), time.monotonic() - began >= 1) == (3, True)


def test_a_refused_prompt_is_one_missing_image(hosted, service):
    outcomes = dict(hosted()("forbidden", "a"))
    assert type(outcomes["0"]) is GenerationError
    assert "refused the prompt" in str(outcomes["0"])
    assert (len(service.requests), service.billed) == (2, ["a"])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([error(401, "invalid_api_key")], "Check DIPTYCH_IMAGE_API_KEY"),
        ([error(429, "insufficient_quota")], r"insufficient_quota for \[key\]"),
        ([error(503, "overloaded")] * 5, "status 503"),
        ([error(307, "moved", {"Location": "/v1/images/generations"})], "status 307"),
    ],
)
def test_a_service_that_serves_nobody_is_not_asked_for_every_prompt(hosted, service, script, message):
    service.script = list(script)
    with pytest.raises(ModelUnavailable, match=message):
        list(hosted(concurrency=1)(*"abc"))
    assert len(service.requests) == len(script)


def test_a_request_that_may_have_been_billed_is_not_repeated(hosted, service):
    service.script, service.pause = [error(504, "timeout")], 0.6
    outcomes = dict(hosted(timeout=0.3, concurrency=1)("a", "b"))
    assert ["may have been billed" in str(outcome) for outcome in outcomes.values()] == [True, True]
    assert len(service.requests) == 2


def test_nor_is_it_repeated_when_its_batch_is_tried_again(hosted, service):
    service.script = [error(504, "timeout"), error(401, "invalid_api_key")]
    with pytest.raises(ModelUnavailable):
        list(hosted(concurrency=1)("a", "b"))
    assert "may have been billed" in str(dict(hosted()("a", "b"))["0"])
    assert service.billed == ["b"]


def test_an_image_that_was_paid_for_but_not_stored_is_not_bought_again(hosted, service):
    outcomes = hosted()("a")
    _, lost = next(outcomes)
    outcomes.close()  # As when the database is away, or the disk is full.
    assert dict(hosted()("a"))["0"].image == lost.image
    assert service.billed == ["a"]


def test_a_request_that_died_with_its_worker_is_repeated_only_when_asked_for_again(hosted, service, tmp_path):
    (tmp_path / "receipts").mkdir()
    (tmp_path / "receipts" / "0").touch()
    assert "may have been billed" in str(dict(hosted()("a"))["0"])
    assert service.billed == []
    assert isinstance(dict(hosted()("a"))["0"], Drawn)


def test_a_link_is_fetched_without_the_key_and_again_without_paying(hosted, service):
    draw = hosted(options={"response_format": "url"})
    assert "not downloaded" in str(dict(draw("a"))["0"])
    assert dict(draw("a"))["0"].details["service"]["revised_prompt"] == "more"
    assert (service.billed, service.links) == (["a"], [None, None])


@pytest.mark.parametrize("answer", ["<html>", {"data": []}, {"data": [{"b64_json": "bm8="}]}, {"data": [7]}])
def test_an_answer_without_an_image_fails_one_prompt(hosted, service, answer):
    service.script = [answer]
    outcomes = dict(hosted(concurrency=1)("a", "b"))
    assert "did not answer with an image" in str(outcomes["0"])
    assert isinstance(outcomes["1"], Drawn)
