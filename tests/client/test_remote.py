"""The client against a site that is served on 127.0.0.1."""

import re

import pytest
import requests

import diptych as client
from benchmarks.services import free_port
from tests.support.api import PROMPTS, pictures
from tests.support.relay import relay
from tests.support.studies import Visitor


def test_a_study_comes_out_right_although_the_first_answer_to_every_call_is_lost(server, tmp_path):
    seen = set()

    def first_time(method, path):
        call = (method, re.sub("[0-9a-f]{32}", "", path))
        is_new = call not in seen and path != "/api/me"
        seen.add(call)
        return is_new

    with relay(server.url, first_time) as url:
        study = client.connect(url, server.token).create_study("lossy", PROMPTS, baseline="alpha", simulated=True)
        for method in ("alpha", "beta"):
            assert study.add_images(method, pictures(method))["prompts"] == 4
        study.open()
        assert study.link == f"{url}/s/lossy/"
        Visitor(requests.Session(), "lossy", server.url).join().finish("beta")
        study.close()
        assert study.results() == server.json("results", "lossy")
        assert study.results()["comparisons"][0]["wins"] == study.votes().height == 4
        assert (study.export("images", tmp_path / "images") / "beta").is_dir()
        changes = [line for line in study.history() if line["kind"] in ("created", "method", "images", "state")]
    assert [line["kind"] for line in changes] == ["created", *["method", "images"] * 2, "state", "state"]
    assert {(line["via"], line["user"]) for line in changes} == {("api", "researcher")}


def test_a_wrong_address_or_token_is_told_at_once(server, monkeypatch):
    with pytest.raises(client.Error, match="needs a token that has not been revoked"):
        client.connect(server.url, "diptych_wrong")
    with pytest.raises(client.Error, match="cannot be reached"):
        client.connect(f"http://127.0.0.1:{free_port()}", server.token)
    with pytest.raises(client.Error, match="looks like https://"):
        client.connect(token=server.token)
    with pytest.raises(client.Error, match="DIPTYCH_TOKEN"):
        client.connect(server.url)
    monkeypatch.setenv("DIPTYCH_TOKEN", server.token)
    assert "as researcher" in repr(client.connect(server.url))


def test_the_docs_work_without_a_third_party(server, new_page):
    page, asked = new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{server.url}/api/docs")
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(server.token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator("button.btn-done").click()
    page.get_by_text("Get Account").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    page.get_by_text('"researcher"').wait_for()
    assert [url for url in asked if not url.startswith((server.url, "data:"))] == []
