"""Using the console in this process, with its light jobs done on the spot."""

import io
import zipfile
from urllib.parse import urljoin

from bs4 import BeautifulSoup

from tests.support.studies import picture

PASSWORD = "correct horse battery"


def upload(name, content):
    from django.core.files.uploadedfile import SimpleUploadedFile

    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def zipped(method, numbers, name="p{}.png", **others):
    """A zip of the method's `picture` for each of the prompt numbers, and of any other files."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for number in numbers:
            with archive.open(name.format(number), "w") as file:
                picture(method, number).save(file, "PNG")
        for other, content in others.items():
            archive.writestr(other, content)
    return data.getvalue()


def run_jobs(light=True):
    from study.models import Job
    from study.workers.runner import Runner

    runner = Runner(light=light)
    while Job.objects.filter(state="queued", light=light).exists():
        runner.run_batch()


class Researcher:
    """Sees only pages. Without a name they have no account."""

    def __init__(self, name=None, administrator=False):
        from django.contrib.auth.models import User
        from django.test import Client

        self.client = Client()
        if name:
            self.user = User.objects.create_user(name, password=PASSWORD, is_superuser=administrator)
            self.client.force_login(self.user)

    def get(self, path):
        return self._settle(self.client.get(self._url(path), follow=True))

    def post(self, path, **data):
        return self._settle(self.client.post(self._url(path), data, follow=True))

    def press(self, label, **changes):
        """Send the form of the button with that label as a browser would, with some fields changed."""
        (button, *_) = [b for b in self.page.select("main button") if label in (b.text.strip(), b.get("aria-label"))]
        form = button.find_parent("form")
        data = {}
        for field in form.select("input[name], textarea, select"):
            if not field.has_attr("disabled") and (value := _value(field)) is not None:
                data.setdefault(field["name"], []).append(value)
        data |= {button["name"]: button.get("value", "")} if button.has_attr("name") else {}
        data = {name: value for name, value in (data | changes).items() if value is not None}
        return self.post(button.get("formaction") or form.get("action") or self.path, **data)

    def follow(self, label):
        (link, *_) = [link for link in self.page.select("main a") if link.text.strip().startswith(label)]
        return self.get(urljoin(self.path, link["href"]))

    @property
    def text(self):
        return " ".join(self.page.main.get_text(" ").split())

    def cells(self, selector):
        return [" ".join(cell.get_text(" ").split()) for cell in self.page.select(selector)]

    def _url(self, path):
        return path if path.startswith(("/", "http")) else f"/console/{path}"

    def _settle(self, response):
        from study.models import Job

        query = response.request["QUERY_STRING"]
        self.path = response.request["PATH_INFO"] + (f"?{query}" if query else "")
        waiting = set(Job.objects.filter(state="queued", light=True).values_list("kind", flat=True))
        run_jobs()
        if "count-results" in waiting or (waiting and "/jobs/" in self.path):
            return self.get(self.path)
        self.response, self.status = response, response.status_code
        self.content = b"".join(response.streaming_content) if response.streaming else response.content
        if response["Content-Type"].startswith("text/html"):
            self.page = BeautifulSoup(self.content, "html.parser")
        return self


def _value(field):
    if field.name == "textarea":
        return field.text.removeprefix("\n").replace("\n", "\r\n")
    if field.name == "select":
        return (field.select_one("[selected]") or field.option)["value"]
    if field.get("type") in ("checkbox", "radio"):
        return field.get("value", "on") if field.has_attr("checked") else None
    return None if field.get("type") == "file" else field.get("value", "")
