"""Store a small home and its backup, which every later release must still open.

python -m tests.stored.make FOLDER [CHECKOUT]

Run it when a release changes the stored format, and never make an existing folder again. It uses only commands and
pages, so the checkout of any release can be the one that stores the data. All votes are simulated.
"""

import json
import re
import shutil
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from benchmarks.console import log_in
from benchmarks.installation import installed
from tests.stored import make_designs
from tests.support.studies import Visitor, write_study

RULES = {
    "image_size": 64,
    "voting": {"allow_ties": True, "allow_both_bad": True, "max_votes_per_rater": 12},
    "checks": {"count": 2, "exclude_after": 2},
    "panel": {"completion_code": "DONE"},
}


def main(out, source):
    out.mkdir()
    with TemporaryDirectory() as folder, installed(Path(folder), PYTHONPATH=str(source.resolve())) as diptych:
        file = write_study(Path(folder, "study"), prompts=6, methods=3, **RULES)
        shutil.copy(file.parent / "alpha/p1.png", file.parent / "gamma/p1.png")  # An identical pair.
        (file.parent / "beta/p6.png").unlink()  # A missing image.
        diptych.serve("run", file)
        expected = _use(diptych) | {"designs": make_designs.add(diptych)}
        diptych.close()
        tidying = (f"{model}.objects.all().delete()" for model in ("Worker", "Throttle", "Invitation", "Session"))
        diptych.python("; ".join(["from django.contrib.sessions.models import Session", *tidying]))
        diptych.run("backup", out / "backup.zip")
        _pack(diptych.home, out / "home.zip")
        expected["results"] = diptych.json("results", "trial")
        diptych.run("export", "trial", "--out", out / "votes.csv")
        diptych.run("export", make_designs.SLUG, "--out", out / "designs.csv")
        (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


def _use(diptych):
    """Leave a trial in every state, a rater of every standing, and images with every ruling."""

    def join(panel_id):
        return Visitor(requests.Session(), base=diptych.url).join(f"?PROLIFIC_PID={panel_id}")

    careful = join("careful")
    for choice in ("tie", "both_bad", "skip", "broken"):
        careful.answer(choice)
    _finish_attentively(careful)
    _finish_attentively(join("dismissed"))
    diptych.run("raters", "exclude", "trial", "dismissed", "--reason", "a colleague")
    careless = join("careless")
    while careless.trial:
        careless.answer("tie")
    leaving = join("leaving")
    leaving.answer("left")
    leaving.withdraw()

    console, review = log_in(diptych), f"{diptych.url}/console/studies/trial/review/"
    for ruling in ("keep", "withdraw", None):
        join(f"reports-{ruling}").answer("report_left")
        waiting = re.search(r'name="withdraw" value="(\d+)"', console.get(review).text)[1]
        if ruling:
            console.post(review, {ruling: waiting, "csrfmiddlewaretoken": console.cookies["csrftoken"]})

    halfway = join("halfway")
    halfway.prefer("alpha")
    cookies = {cookie.name: cookie.value for cookie in halfway.client.cookies if cookie.path.startswith("/s/")}
    return {"cookies": cookies, "trial": halfway.trial, "links": halfway.image_urls, "sides": halfway.sides()}


def _finish_attentively(rater):
    while rater.trial:
        sides = rater.sides()
        if sides[0][1] == sides[1][1]:
            rater.prefer("alpha")
        else:
            rater.answer("left" if f"scene number {sides[0][1]}<" in rater.page else "right")


def _pack(home, path):
    with closing(sqlite3.connect(home / "diptych.sqlite3")) as database:
        database.execute("VACUUM")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in [home / "diptych.sqlite3", *sorted((home / "media").rglob("*.*"))]:
            archive.write(file, file.relative_to(home))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2] if len(sys.argv) > 2 else "."))
