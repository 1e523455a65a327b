"""Setting up, migrating and reading the database."""

import sqlite3
import stat
import threading
from contextlib import closing

import pytest
from django.core.management import call_command
from django.db import connection

from benchmarks.installation import installed
from study.common import database
from study.models import Pool


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_first_runs_at_the_same_time_make_one_private_home(diptych):
    runs = [diptych.start("status") for _ in range(3)]
    assert [run.wait(120) for run in runs] == [0, 0, 0]
    assert stat.S_IMODE(diptych.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((diptych.home / "secret-key").stat().st_mode) == 0o600


def test_an_embedded_database_is_copied_before_it_is_migrated(tmp_path):
    with installed(tmp_path) as diptych:
        diptych.python("Pool.objects.create(name='kept')")
        assert not list(diptych.home.glob("*before-migration*"))
        with closing(sqlite3.connect(diptych.home / "diptych.sqlite3")) as stored:
            assert stored.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            stored.executescript("DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'")
        assert diptych.json("prompts", "list") == [{"name": "kept", "prompts": 0}]
        (copy,) = diptych.home.glob("*before-migration*.sqlite3")
        with closing(sqlite3.connect(copy)) as before:
            assert before.execute("SELECT name FROM study_pool").fetchall() == [("kept",)]
            assert not before.execute("SELECT 1 FROM sqlite_master WHERE name = 'django_session'").fetchall()


def test_a_database_from_a_newer_release_is_refused(diptych):
    diptych.python(
        "from django.db.migrations.recorder import MigrationRecorder as R\n"
        "R.Migration.objects.create(app='study', name='9999_future')"
    )
    done = diptych.attempt("status")
    assert done.returncode == 1 and "newer release" in done.stderr


@pytest.mark.django_db(transaction=True)
def test_a_consistent_read_sees_one_instant_and_holds_up_no_writer():
    def write():
        Pool.objects.create(name="later")
        connection.close()

    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA journal_mode=WAL")
    with database.consistent_read():
        assert Pool.objects.count() == 0
        writer = threading.Thread(target=write)
        writer.start(), writer.join(20)
        assert not writer.is_alive()
        assert Pool.objects.count() == 0
    assert Pool.objects.count() == 1


@pytest.mark.django_db(transaction=True)
def test_postgresql_knows_the_size_of_large_tables_straight_after_migrating():
    if connection.vendor != "postgresql":
        pytest.skip("SQLite keeps no statistics")
    with database.changing_tables(), connection.cursor() as cursor:
        Pool.objects.bulk_create(Pool(name=str(number)) for number in range(1500))
        database.migrate()
        cursor.execute("SELECT reltuples FROM pg_class WHERE relname = 'study_pool'")
        assert cursor.fetchone() == (1500,)
