"""Homes and backups that releases made. `python -m tests.stored.make` adds the current one's."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import requests

from benchmarks.installation import installed
from tests.support.studies import Visitor

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/home.zip"))


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def check(installation, release):
    assert "Wrote 7 votes to trial.csv" in installation.run("export", "trial")
    before, now = rows(release / "votes.csv"), rows(installation.folder / "trial.csv")
    assert len(before) == 7
    assert [{column: row[column] for column in before[0]} for row in now] == before

    installation.serve()
    stored = json.loads((release / "rater.json").read_text())
    (browser := requests.Session()).cookies.update(stored["cookies"])
    (rater := Visitor(browser, base=installation.url)).open()
    assert (rater.trial, rater.sides()) == (stored["trial"], [tuple(side) for side in stored["sides"]])
    rater.finish("alpha")
    (found,) = installation.json("results", "trial")["comparisons"]
    assert (found["wins"], found["losses"]) == (6, 3)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_home_opens(tmp_path, release):
    with installed(tmp_path) as installation:
        shutil.unpack_archive(release / "home.zip", installation.home)
        check(installation, release)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_backup_restores(diptych, release):
    assert "Restored 1 study, 3 raters and 6 images" in diptych.run("restore", release / "backup.zip")
    check(diptych, release)
