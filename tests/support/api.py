"""Calling the API in this process, and a served site with an account."""

import hashlib
import io
import re
from contextlib import contextmanager
from pathlib import Path

from django.test import Client
from PIL.PngImagePlugin import PngInfo

from benchmarks.installation import installed
from tests.support.studies import picture

PROMPTS = {f"p{number}": f"scene number {number}" for number in range(1, 5)}


def pictures(method):
    return {key: picture(method, int(key[1:])) for key in PROMPTS}


def first_study():
    """The first example of docs/api.md, after lines that bring what its prose asks for: `pictures` of two methods."""
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    example = re.search(r"```python\n(.*?)```", manual, re.S)[1]
    assert len(example.splitlines()) <= 10
    colours = [{key: image.getpixel((0, 0)) for key, image in pictures(each).items()} for each in ("alpha", "beta")]
    dicts = f"({{key: Image.new('RGB', (48, 48), colour) for key, colour in one.items()}} for one in {colours})"
    return f"from PIL import Image\nprompts = {PROMPTS}\nbefore, after = {dicts}\n{example}"


def png(image, **texts):
    info, file = PngInfo(), io.BytesIO()
    for key, text in texts.items():
        info.add_text(key, text)
    image.save(file, "PNG", pnginfo=info)
    return file.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Caller:
    """A new account with a token."""

    def __init__(self, name):
        from django.contrib.auth.models import User

        from study.actions import tokens

        self.user = User.objects.create_user(name)
        self.token = tokens.create(self.user, "tests")
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {self.token}"})

    def send(self, method, path, body=None):
        if isinstance(body, list):  # Files.
            return self.client.post(f"/api{path}", {"files": [io.BytesIO(data) for data in body]})
        send = getattr(self.client, method.lower())
        return send(f"/api{path}") if body is None else send(f"/api{path}", body, content_type="application/json")

    def call(self, method, path, body=None):
        response = self.send(method, path, body)
        assert response.status_code < 300, response.content.decode()
        return response.json() if response.content else None

    def refused(self, method, path, body=None, status=400):
        response = self.send(method, path, body)
        assert response.status_code == status, response.content.decode()
        return response.json()["detail"]

    def create(self, slug="trial", methods=("alpha", "beta"), **keys):
        prompts = [{"id": key, "text": text} for key, text in PROMPTS.items()]
        self.call("POST", "/studies", {"slug": slug, "prompts": prompts, "simulated": True} | keys)
        for method in methods:
            hashes = self.call("POST", "/images", [png(image) for image in pictures(method).values()])["hashes"]
            images = {key: [each] for key, each in zip(PROMPTS, hashes, strict=True)}
            self.call("POST", f"/studies/{slug}/images", {"method": method, "images": images})
        return self.call("GET", f"/studies/{slug}")


def run_jobs():
    """As the background process would."""
    from study.workers.runner import Runner

    runner = Runner(light=True)
    while runner.run_batch():
        pass


def make_token(installation):
    code = "from django.contrib.auth.models import User; from study.actions import tokens\n"
    return installation.python(code + "print(tokens.create(User.objects.create_user('researcher'), 'tests'))").strip()


@contextmanager
def served(folder, config):
    """An installation that serves on 127.0.0.1, with its account's `token`."""
    variables = {"DATABASE_URL": config.postgres.new_database()} if config.postgres else {}
    with installed(folder, **variables) as site:
        site.token = make_token(site)
        site.serve("serve", "--workers", 1)
        yield site
