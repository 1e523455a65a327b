import json
import shutil
import threading
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations import AddField, Migration
from django.db.migrations.loader import MigrationLoader
from django.db.models import IntegerField
from django.utils import timezone

from study.actions import throttle
from study.errors import UserError
from study.media import storage
from study.models import Candidate, Image, Study, Throttle, Trial, Worker
from study.publish.backup.restoring import restore
from study.publish.backup.saving import save

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def backup(make_study, visitor, tmp_path):
    """A backup of a study with six votes. The database has since gained a seventh."""
    make_study()
    visitor().join().finish()
    save(tmp_path / "backup.zip")
    visitor().join().answer("left")
    return tmp_path / "backup.zip"


def rows():
    models = [model for model in apps.get_models(include_auto_created=True) if model is not Throttle]
    return {model._meta.label: list(model._base_manager.order_by("pk").values()) for model in models}


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def first(members, folder):
    return next(name for name in members if name.startswith(folder))


def in_manifest(**fields):
    return lambda members: members.update({"manifest.json": json.dumps(json.loads(members["manifest.json"]) | fields)})


def test_every_row_and_file_comes_back(make_study, visitor, tmp_path):
    make_study()
    visitor().join().finish()
    User.objects.create_user("researcher", password="a long password").user_permissions.add(
        apps.get_model("auth.Permission").objects.first()
    )
    Candidate.objects.update(provenance={"text": 'é "\\ \n😀', "scale": 7.5, "seeds": [2**40, None], "none": {}})
    throttle.allow("join", "192.0.2.1", 5)
    before, original = rows(), Image.objects.first().path
    data = storage.read(original)
    save(path := tmp_path / "backup.zip")
    assert path.stat().st_mode & 0o077 == 0

    default_storage.delete(original)
    visitor().join().finish()
    restore(path, overwrite=True)
    assert rows() == before
    assert storage.read(original) == data
    assert not Throttle.objects.exists()
    visitor().join().finish()
    assert Trial.objects.votes().count() == 12


def test_data_is_overwritten_only_when_asked_and_nothing_runs(backup):
    with pytest.raises(UserError, match="--force"):
        restore(backup)
    worker = Worker.objects.create(name="busy", light=True, seen_at=timezone.now())
    with pytest.raises(UserError, match="Stop the site"):
        restore(backup, overwrite=True)
    assert Trial.objects.votes().count() == 7
    worker.seen_at -= timedelta(minutes=1)
    worker.save()
    restore(backup, overwrite=True)
    assert Trial.objects.votes().count() == 6


def test_a_bad_archive_changes_nothing(backup):
    whole, before = backup.read_bytes(), rows()
    changes = [
        (in_manifest(format=2), "backup format 2, from a newer release"),
        (in_manifest(migrations=[["study", "9999_future"]]), r"newer release.*study\.9999_future"),
        (lambda members: members.pop("manifest.json"), "not a Diptych backup"),
        (lambda members: members.pop(first(members, "originals")), "files are missing"),
        (lambda members: members.update({first(members, "originals"): b"other"}), "has changed"),
        (lambda members: members.update({"originals/../../secret-key": b"x"}), "it holds originals/../../secret-key"),
        (lambda members: members.update({"tables/study_trial.jsonl": b""}), "study_trial has 0 of its 6 rows"),
        (lambda m: m.update({"tables/study_pool.jsonl": b"[[99" + m["tables/study_pool.jsonl"][2:]}), "do not fit"),
    ]
    for change, message in changes:
        backup.write_bytes(whole)
        with pytest.raises(UserError, match=message):
            restore(rewritten(backup, change), overwrite=True)
        assert rows() == before
    for damaged in (whole[: len(whole) // 2], whole.replace(b"JFIF", b"JFIX")):
        backup.write_bytes(damaged)
        with pytest.raises(UserError, match="is damaged"):
            restore(backup, overwrite=True)
    assert rows() == before


def test_a_backup_that_was_unpacked_and_zipped_again_restores(backup, tmp_path):
    shutil.unpack_archive(backup, tmp_path / "unpacked")
    restore(Path(shutil.make_archive(tmp_path / "again", "zip", tmp_path / "unpacked")), overwrite=True)
    assert Trial.objects.votes().count() == 6


def test_another_zip_is_refused_at_its_first_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "images.zip", "w") as archive:
        archive.writestr("1.png", bytes(10**6))
    path.write_bytes(path.read_bytes()[:1000])  # Reading on would meet the cut, and say so instead.
    with pytest.raises(UserError, match=r"not a Diptych backup \(it holds 1\.png"):
        restore(path)


def test_a_later_release_migrates_what_it_restores(backup, monkeypatch):
    load_disk = MigrationLoader.load_disk

    def with_one_more(loader):
        load_disk(loader)
        later = Migration("9999_later", "study")
        later.dependencies = [max(key for key in loader.disk_migrations if key[0] == "study")]
        later.operations = [AddField("trial", "later", IntegerField(default=5))]
        loader.disk_migrations["study", later.name] = later

    try:
        with monkeypatch.context() as patch:
            patch.setattr(MigrationLoader, "load_disk", with_one_more)
            restore(backup, overwrite=True)
        with connection.cursor() as cursor:
            cursor.execute("SELECT later FROM study_trial")
            assert cursor.fetchall() == [(5,)] * 6
    finally:
        restore(backup, overwrite=True)


def test_a_backup_during_voting_shows_one_instant(make_study, visitor, tmp_path):
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA journal_mode=WAL")  # As in a real home.
    make_study()
    visitor().join().finish()
    before = rows()
    voting = threading.Thread(target=lambda: (visitor().join().finish(), connection.close()))

    def progress(task, done, total):
        if not voting.ident:
            voting.start()
            voting.join()

    save(tmp_path / "backup.zip", progress)
    assert Trial.objects.votes().count() == 12
    restore(tmp_path / "backup.zip", overwrite=True)
    assert rows() == before


def test_lost_images_are_reported_and_the_votes_still_saved(backup):
    gone, changed = (image.path for image in Image.objects.order_by("sha256")[:2])
    default_storage.delete(gone)
    storage.write(changed, b"other")
    assert save(backup).lost == [gone, changed]
    Trial.objects.all().delete()
    restore(backup, overwrite=True)
    assert (Study.objects.count(), Trial.objects.votes().count()) == (1, 7)
