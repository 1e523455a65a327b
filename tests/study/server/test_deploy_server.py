"""The server with no proxy in front, facing poor connections and requests past its limits."""

import socket

import pytest
import requests

from benchmarks import stage
from benchmarks.installation import installed
from study.server import middleware, serving
from tests.support.studies import Visitor, write_study


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with installed(tmp_path_factory.mktemp("server")) as installation:
        installation.serve("run", write_study(installation.folder / "study"))
        yield installation


def begin_vote(site, rater, body, length):
    connection = socket.create_connection(("127.0.0.1", site.port), timeout=20)
    head = (
        f"POST /s/trial/vote HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: rater={rater.client.cookies['rater']}\r\n"
        f"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {length}\r\n\r\n"
    )
    connection.sendall((head + body).encode())
    return connection


def test_phones_that_lose_their_signal_mid_vote_neither_stall_the_server_nor_store_half_a_vote(site):
    rater = Visitor(requests.Session(), base=site.url).join()
    half = f"trial={rater.trial}&choice=left&ms=12"
    silent = [begin_vote(site, rater, half, len(half) + 2) for _ in range(3 * serving.CONNECTIONS)]
    assert requests.get(f"{site.url}/health", timeout=60).ok
    for connection in silent:
        with connection:
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(12) in (b"HTTP/1.1 400", b"")
    assert rater.send(rater.trial, "right", ms=1234) == "stored"
    assert stage.query(site, "SELECT answers, response_ms FROM study_trial WHERE answers <> ''") == [("[1]", 1234)]


def test_a_request_without_a_length_is_refused_rather_than_read_as_empty(site):
    assert requests.post(f"{site.url}/s/trial/vote", data=iter([b"choice=left"]), timeout=60).status_code == 411


@pytest.mark.parametrize(
    ("path", "signed_in", "limit"),
    [
        ("/s/trial/vote", True, middleware.MAX_REQUEST_BYTES),
        ("/console/login/", False, middleware.MAX_FORM_BYTES),
        ("/console/login/", True, middleware.MAX_UPLOAD_BYTES),
    ],
)
def test_only_a_signed_in_researcher_may_send_much(client, django_user_model, path, signed_in, limit):
    if signed_in:
        client.force_login(django_user_model.objects.create_user("researcher"))
    assert client.generic("POST", path, CONTENT_LENGTH=limit + 1).status_code == 413
    assert client.generic("POST", path, CONTENT_LENGTH=limit).status_code != 413
