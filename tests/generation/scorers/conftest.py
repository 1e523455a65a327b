import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from PIL import Image
from skimage import data

from generation.scorers.judge import Judge


@pytest.fixture(scope="module")
def judge():
    return Judge()


@pytest.fixture(scope="session")
def photos():
    return [Image.fromarray(pixels) for pixels in (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())]


@pytest.fixture
def api(monkeypatch):
    """A chat API on loopback that plays back `replies` and keeps `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], body))
            status, reply = server.replies.pop(0)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, *args):
            pass

    monkeypatch.setenv("DIPTYCH_LLM_API_KEY", "sk-secret")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
