import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from generation.contract import ModelUnavailable
from generation.revisions import resolve

COMMIT = "c0ffee" + "0" * 34


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub on loopback that has one model, and an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path.startswith("/api/models/lab/model/revision/main") else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"id": "lab/model", "sha": COMMIT}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        yield server
        server.shutdown()


def test_a_hub_commit_is_remembered_for_offline_work(hub):
    assert resolve("lab/model") == COMMIT
    hub.shutdown()
    hub.server_close()
    assert resolve("lab/model") == COMMIT


@pytest.mark.parametrize("arguments", [("lab/absent",), ("lab/model", "v2"), ("./not/an/id",), ("/no/such/folder",)])
def test_an_unknown_model_is_named(hub, arguments):
    with pytest.raises(ModelUnavailable, match=arguments[0]):
        resolve(*arguments)


def test_a_hub_model_is_drawn_from_the_cache_offline(hub, sd21, draw, gap, monkeypatch, tmp_path):
    resolve("lab/model")
    shutil.copytree(sd21, tmp_path / "models--lab--model" / "snapshots" / COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert gap(draw("sample", "lab/model", "a cat").image, draw("sample", sd21, "a cat").image) == 0


def test_a_folders_revision_follows_its_contents_and_not_its_place(tmp_path):
    (tmp_path / "a" / "unet").mkdir(parents=True)
    (tmp_path / "a" / "unet" / "weights").write_text("one")
    first = resolve(str(tmp_path / "a"))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b" / ".DS_Store").write_text("hidden")
    assert resolve(str(tmp_path / "b"), first) == first
    (tmp_path / "a" / "unet" / "weights").write_text("other")
    assert resolve(str(tmp_path / "a")) != first


@pytest.mark.parametrize("revision", ["../../../token", "/etc/hostname"])
def test_a_revision_cannot_name_a_file(revision):
    with pytest.raises(ModelUnavailable, match="not the name of a branch"):
        resolve("owner/name", revision)
