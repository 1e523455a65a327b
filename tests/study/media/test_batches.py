"""Files that are stored in bulk are on disk before a row points at them."""

import os

import pytest

from study.common import files
from study.inputs.sources import Source
from study.media import batches, importing, originals, renditions, storage
from study.models import Image, Item
from tests.support.folders import picture

pytestmark = pytest.mark.skipif(not files.CAN_SYNC_DISK, reason="elsewhere each file is synced by itself")


@pytest.fixture
def fsyncs(monkeypatch):
    calls, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append(descriptor) or fsync(descriptor))
    return calls


def test_each_batch_is_synced_once_and_before_its_rows(make_study, monkeypatch, settings, tmp_path, fsyncs):
    media, synced, sync_disks = tmp_path / "media", [], files.sync_disks
    local = settings.STORAGES["default"] | {"OPTIONS": {"location": media}}
    settings.STORAGES = settings.STORAGES | {"default": local}

    def note(folders):
        sync_disks(folders)
        synced.append((Image.objects.count(), Item.objects.count()))

    monkeypatch.setattr(batches, "MANY", 2)
    monkeypatch.setattr(batches, "BATCH", 4)
    monkeypatch.setattr(files, "sync_disks", note)
    study = make_study(prompts=6, image_size=64)
    assert synced == [(0, 0), (4, 0), (6, 0), (10, 0), *[(12, 0)] * 3]
    assert not fsyncs and study.deck_size == len(list(media.glob("renditions/*/*"))) / 2 == 6


def test_a_file_that_is_there_already_is_never_replaced_by_one_that_could_be_lost(fsyncs):
    with files.syncing_later():
        storage.write("uploads/twice", b"first")
        assert not fsyncs
        storage.write("uploads/twice", b"second")
    assert len(fsyncs) == 2 and storage.read("uploads/twice") == b"second"


def test_half_a_copy_from_before_a_power_cut_is_not_used():
    data = picture("cut short")
    (prepared,) = renditions.prepared_paths(originals.hash_of(data))
    storage.write(prepared, b"\xff\xd8")
    stored = importing.store(64, (Source("a.png", len(data), lambda: data), False))
    renditions.make(renditions.Order(stored.sha256, "png", renditions.path("ab"), (64, 64), ""))
    assert originals.picture(renditions.path("ab")).size == (64, 64)
