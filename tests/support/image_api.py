"""A stand-in for OpenAI's image API on loopback, written from its published specification."""

import base64
import hashlib
import io
import threading
import time
from contextlib import contextmanager

from flask import Flask, request
from PIL import Image
from werkzeug.serving import make_server

KEY = "sk-secret"
FIELDS = {"model", "prompt", "n", "size", "quality", "background", "moderation", "output_format", "response_format"}


def error(status, code, headers=None):
    return {"error": {"message": f"{code} for {KEY}", "type": code, "param": None, "code": code}}, status, headers or {}


class Service:
    """`script` holds answers to give before the real ones. `billed` lists the prompt of each image that was made."""

    def __init__(self):
        self.script, self.billed, self.requests, self.links = [], [], [], []
        self.pause = self.busy = self.busiest = 0
        self.lock, self.files = threading.Lock(), {}

    def answer(self, action):
        body = request.form.to_dict() if action == "edits" else request.get_json()
        self.requests.append(body)
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return error(401, "invalid_api_key")
        if body.keys() - FIELDS:
            return error(400, "unknown_parameter")
        if self.script:
            return self.script.pop(0)
        if "forbidden" in body["prompt"]:
            return error(400, "moderation_blocked")
        data = request.files["image"].read() if action == "edits" else self.make(body["prompt"])
        if body.get("response_format") == "url":
            self.files[body["prompt"]] = data
            return {
                "created": 1,
                "data": [{"url": f"{request.host_url}files/{body['prompt']}", "revised_prompt": "more"}],
            }
        return {"created": 1, "data": [{"b64_json": base64.b64encode(data).decode()}], "usage": {"total_tokens": 7}}

    def make(self, prompt):
        with self.lock:
            self.billed.append(prompt)
            noise = hashlib.shake_128(str(len(self.billed)).encode()).digest(32 * 32 * 3)
            self.busy += 1
            self.busiest = max(self.busiest, self.busy)
        time.sleep(self.pause)
        with self.lock:
            self.busy -= 1
        Image.frombytes("RGB", (32, 32), noise).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def download(self, name):
        self.links.append(request.headers.get("Authorization"))
        return ("", 503) if len(self.links) == 1 else self.files[name]


@contextmanager
def serving():
    service, app = Service(), Flask(__name__)
    app.post("/v1/images/<action>")(service.answer)
    app.get("/files/<name>")(service.download)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    service.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield service
    finally:
        server.shutdown()
        server.server_close()
