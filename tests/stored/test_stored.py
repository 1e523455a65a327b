"""Homes and backups that releases made. `python -m tests.stored.make` adds one."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from benchmarks import stage
from benchmarks.installation import installed
from tests.support.console import PASSWORD
from tests.support.studies import Visitor

HERE = Path(__file__).parent
FIRST_RELEASE, FORMAT_1 = HERE / "0.1.0", HERE / "format-1"
STORED = [FIRST_RELEASE, *sorted(HERE.glob("format-*"))]
each_stored = pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
COUNTS = ("a", "b", "wins", "losses", "ties", "both_bad", "win_rate", "identical_share")


def assert_has_columns(now, before):
    """Later releases may add columns."""
    old, new = (list(csv.DictReader(io.StringIO(text))) for text in (before, now))
    assert len(old) >= 7
    assert [{column: row[column] for column in old[0]} for row in new] == old


def counts(results):
    return [[row[key] for key in COUNTS] for row in results["comparisons"]], results["excluded"], results["missing"]


def logged_in(installation):
    installation.python(
        f"from django.contrib.auth.models import User; User.objects.create_superuser('ada', '', '{PASSWORD}')"
    )
    browser, login = requests.Session(), f"{installation.url}/console/login/"
    browser.get(login)
    browser.post(login, {"username": "ada", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["csrftoken"]})
    return browser


def check_designs(installation, stored, expected):
    installation.run("export", "designs")
    assert_has_columns((installation.folder / "designs.csv").read_text(), (stored / "designs.csv").read_text())
    for answers in ("survey", "practice"):
        assert installation.run("raters", answers, "designs") == expected[answers]
    rater = Visitor(requests.Session(), "designs", installation.url)
    rater.client.cookies.update(expected["cookies"])
    assert rater.hand()["cards"] == expected["cards"]
    card = expected["cards"][0]
    assert all(rater.client.get(installation.url + link).ok for link in (*card["images"], card["reference"]))
    assert rater.send(card["trial"], ["312", "1"]) == "stored"


def check(installation, stored):
    expected = json.loads((stored / ("rater.json" if stored == FIRST_RELEASE else "expected.json")).read_text())
    before = installation.json("results", "trial")
    installation.run("export", "trial")
    assert_has_columns((installation.folder / "trial.csv").read_text(), (stored / "votes.csv").read_text())

    installation.serve()
    if "designs" in expected:
        check_designs(installation, stored, expected["designs"])
    browser = requests.Session()
    browser.cookies.update(expected["cookies"])
    rater = Visitor(browser, base=installation.url)
    rater.open()
    assert (rater.trial, rater.sides()) == (expected["trial"], [tuple(side) for side in expected["sides"]])
    if stored != FIRST_RELEASE:
        assert counts(before) == counts(expected["results"])
        assert rater.image_urls == expected["links"]
        console, study = logged_in(installation), f"{installation.url}/console/studies/trial"
        rulings = re.findall(r"<p>(Reported by 1 rater.*?|Withdrawn|Kept)</p>", console.get(f"{study}/review/").text)
        assert rulings == ["Reported by 1 rater", "Withdrawn", "Kept"]
        assert "Withdrew an image of" in console.get(f"{study}/log/").text
    rater.finish("alpha")
    after = installation.json("results", "trial")
    if stored == FIRST_RELEASE:
        assert [(row["wins"], row["losses"]) for row in after["comparisons"]] == [(6, 3)]
    else:
        assert "DONE" in rater.page
        assert after["votes"] + after["excluded_votes"] >= before["votes"] + before["excluded_votes"] + 5


@each_stored
def test_a_stored_home_opens(tmp_path, stored):
    with installed(tmp_path) as installation:
        shutil.unpack_archive(stored / "home.zip", installation.home)
        check(installation, stored)


@each_stored
def test_a_stored_backup_restores(diptych, stored):
    assert re.search("Restored (1 study|2 studies)", diptych.run("restore", stored / "backup.zip"))
    check(diptych, stored)


# This leaves a database as the release of format 1 had it.
WITHOUT_MIGRATING = """
import pathlib, sys, django
django.setup()
from study.common import database
from study.publish.backup.restoring import restore
database.prepare()
database.migrate = lambda: None
restore(pathlib.Path(sys.argv[1]))
"""
KILLED_WHILE_MIGRATING = """
import os, sys, django
django.setup()
from django.db import connection
from study.common import database
def die_at(execute, statement, *rest):
    if sys.argv[1] in statement:
        os.kill(os.getpid(), 9)
    return execute(statement, *rest)
with connection.execute_wrapper(die_at):
    database.prepare()
"""


def test_a_migration_that_is_killed_loses_nothing(diptych):
    def run(code, argument):
        command = [sys.executable, "-c", code, argument]
        return subprocess.run(command, env=diptych.env | {"DJANGO_SETTINGS_MODULE": "study.settings"}).returncode

    assert run(WITHOUT_MIGRATING, FORMAT_1 / "backup.zip") == 0
    # When the old tables are gone, and when all is done but the record of it.
    for statement in ("INSERT INTO study_trial", 'INSERT INTO "django_migrations"'):
        assert run(KILLED_WHILE_MIGRATING, statement) == -9
        assert stage.query(diptych, "SELECT count(*) FROM study_trial WHERE choice = 'both_bad'") == [(1,)]
    diptych.run("export", "trial")
    assert_has_columns((diptych.folder / "trial.csv").read_text(), (FORMAT_1 / "votes.csv").read_text())
