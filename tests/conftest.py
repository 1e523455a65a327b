"""Fixtures for the whole suite. It runs on SQLite, or with --postgres on a private PostgreSQL server."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
import pytest
from django.db import connection
from django.db.transaction import Atomic
from hypothesis import settings as hypothesis

from benchmarks.installation import installed, is_setting
from benchmarks.services import NotInstalled, Postgres, Redis
from generation.contract import ModelUnavailable
from generation.revisions import resolve
from tests.support.studies import Visitor, write_study

hypothesis.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.load_profile("quick")

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Run on a private PostgreSQL server instead of SQLite.")


def pytest_configure(config):
    """No test may touch the developer's own home, database or broker."""
    from django.conf import settings

    if settings.configured:
        raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE: the suite makes a home of its own.")
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        return  # This process only hands out tests. Each of those that run them makes its own.
    for name in [name for name in os.environ if is_setting(name)]:
        del os.environ[name]
    stack = ExitStack()
    config.add_cleanup(stack.close)
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="diptych-tests-"))
    os.environ.update(DIPTYCH_HOME=home, DJANGO_SETTINGS_MODULE="study.settings")
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop running in the main thread.
    config.postgres = stack.enter_context(Postgres()) if config.getoption("--postgres") else None
    if config.postgres:
        os.environ["DATABASE_URL"] = config.postgres.new_database()
    else:
        settings.DATABASES["default"]["TEST"] = {"NAME": f"{home}/test.sqlite3"}  # A file, so that threads share it.
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    django.setup()


def lacking(reason):
    """CI installs every program that tests need, so there a missing one is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that checks on real input read."""
    if not os.environ.get("DIPTYCH_TEST_DATA"):
        pytest.skip("DIPTYCH_TEST_DATA does not name a folder of real data")
    return Path(os.environ["DIPTYCH_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def hub():
    """Returns a hub id, or skips the test if the hub is out of reach. A name unknown to the hub is a failure."""

    def available(model):
        try:
            resolve(model)
        except ModelUnavailable as error:
            if getattr(getattr(error.__cause__, "response", None), "status_code", None) in (401, 404):
                raise
            pytest.skip(f"the Hugging Face Hub cannot be reached for {model}")
        return model

    return available


def _service(kind):
    try:
        server = kind()
    except NotInstalled as error:
        lacking(str(error))
    with server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    yield from _service(Postgres)


@pytest.fixture
def redis():
    yield from _service(Redis)


@pytest.fixture
def s3(monkeypatch):
    """With credentials of its own, so that nothing looks for the developer's or for a cloud's."""
    from tests.support.s3 import LocalS3

    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    local = LocalS3()
    yield local
    local.stop()


@pytest.fixture
def diptych(tmp_path, pytestconfig):
    """A fresh installation, on the suite's kind of database, whose commands run as real processes."""
    variables = {"DATABASE_URL": pytestconfig.postgres.new_database()} if pytestconfig.postgres else {}
    with installed(tmp_path / "installation", **variables) as installation:
        yield installation


@pytest.fixture
def in_processes(monkeypatch):
    """Even a few images are shared among processes."""
    from study.common import parallel

    monkeypatch.setattr(parallel, "WORTH_A_PROCESS", 1)
    monkeypatch.setattr(parallel, "BATCH", 2)
    monkeypatch.setattr(parallel, "cores", lambda: 2)


@pytest.fixture(autouse=True)
def commit_callbacks(monkeypatch):
    """`db` wraps a test in a transaction that never commits. Run what follows a commit all the same."""
    leave = Atomic.__exit__

    def leave_and_follow_up(block, kind, *error):
        leave(block, kind, *error)
        if kind is None and all(outer._from_testcase for outer in connection.atomic_blocks):
            callbacks, connection.run_on_commit = connection.run_on_commit, []
            for _, callback, _ in callbacks:
                callback()

    monkeypatch.setattr(Atomic, "__exit__", leave_and_follow_up)


@pytest.fixture
def make_study(db, tmp_path):
    """Apply, and by default open, a study of imported images in this process. Takes write_study's keywords."""
    from study.actions import applying, states
    from study.config import studyfile

    def make(*, opened=True, slug="trial", **keys):
        study = applying.apply(studyfile.read(write_study(tmp_path / slug, slug=slug, **keys))).study
        if opened:
            states.open_study(study)
        return study

    return make


@pytest.fixture
def visitor(db):
    """Makes simulated raters, each with a browser of their own."""
    from django.test import Client

    return lambda slug="trial", **defaults: Visitor(Client(enforce_csrf_checks=True, **defaults), slug)


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, because Playwright's event loop rules out asyncio.run elsewhere."""
    from playwright.sync_api import sync_playwright

    if not (program := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)):
        lacking("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def new_page(browser):
    """Opens a page in a fresh profile, at a desktop's size or a phone's. A script error fails the test."""
    contexts, errors = [], []

    def make(phone=False, **options):
        contexts.append(browser.new_context(**(PHONE if phone else DESKTOP), **options))
        contexts[-1].on("weberror", lambda error: errors.append(error.error))
        contexts[-1].on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        return contexts[-1].new_page()

    yield make
    for context in contexts:
        context.close()
    assert not errors
