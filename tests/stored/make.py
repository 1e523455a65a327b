"""Store a small home and its backup for this release, which every later release must still open.

python -m tests.stored.make

Run it when releasing. Never make an earlier release's folder again.
"""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from benchmarks.installation import installed
from tests.support.studies import Visitor, write_study


def main():
    out = Path(__file__).parent / version("diptych")
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    with TemporaryDirectory() as folder, installed(Path(folder)) as diptych:
        diptych.serve("run", write_study(Path(folder, "study"), prompts=3, image_size=64))
        Visitor(requests.Session(), base=diptych.url).join().finish("beta")
        Visitor(requests.Session(), base=diptych.url).join().finish("alpha")
        halfway = Visitor(browser := requests.Session(), base=diptych.url).join()
        halfway.prefer("alpha")
        expected = {"cookies": browser.cookies.get_dict(path="/s/trial/"), "trial": halfway.trial}
        expected["sides"] = halfway.sides()
        diptych.close()
        diptych.python(
            "Worker.objects.all().delete(); Throttle.objects.all().delete(); Invitation.objects.all().delete()"
        )
        diptych.run("backup", out / "backup.zip")
        diptych.run("export", "trial", "--out", out / "votes.csv")
        (out / "rater.json").write_text(json.dumps(expected) + "\n")
        _pack(diptych.home, out / "home.zip")


def _pack(home, path):
    with closing(sqlite3.connect(home / "diptych.sqlite3")) as database:
        database.execute("VACUUM")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in [home / "diptych.sqlite3", *sorted((home / "media").rglob("*.*"))]:
            archive.write(file, file.relative_to(home))


if __name__ == "__main__":
    main()
