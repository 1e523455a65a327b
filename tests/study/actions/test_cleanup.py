"""Deleted is gone: from storage, from old links and from later backups."""

import os
import subprocess
import sys
import zipfile

import pytest
import tomlkit

from study.actions import applying, candidates, cleanup, copies, images, methods, raters
from study.common import files
from study.config import studyfile
from study.errors import UserError
from study.inputs.sources import Source
from study.models import Image, ImageReport, Pool, Rater
from study.publish.backup.saving import save
from study.publish.exports.destination import new_folder
from study.queries.availability import rendition_paths
from study.queries.shareable import awaiting_review
from tests.support.folders import picture, stored_files, write


def links(study):
    study.refresh_from_db()
    return {f"/i/{path.rpartition('/')[2]}" for path in rendition_paths(study)}


def reapply(folder, change=lambda document: None):
    document = tomlkit.loads((folder / "study.toml").read_text())
    change(document)
    (folder / "study.toml").write_text(tomlkit.dumps(document))
    applying.apply(studyfile.read(folder))


def test_every_change_takes_its_files_with_it(media, make_study, client, tmp_path):
    study = make_study(methods=3, checks={"count": 1, "exclude_after": 1})
    folder, seen = tmp_path / "trial", links(study)
    write(folder / "alpha", {f"p{n}.png": picture(n) for n in range(1, 7)})
    steps = [
        (18, lambda document: None),
        (12, lambda document: document["methods"].pop("gamma")),
        (12, lambda document: document.update(image_size=256)),
    ]
    for left, change in steps:
        reapply(folder, change)
        assert stored_files(media) == {"originals": left, "renditions": left}
        assert seen - links(study)
        seen |= links(study)
        assert {link for link in seen if client.get(link).status_code == 200} == links(study)
    copies.delete_study(study)
    assert not stored_files(media)
    assert not Image.objects.exists() and not Pool.objects.exists()
    save(tmp_path / "backup.zip")
    assert not [name for name in zipfile.ZipFile(tmp_path / "backup.zip").namelist() if name.endswith((".png", ".jpg"))]


def test_what_another_study_uses_stays(media, make_study, client):
    first, second = make_study(), make_study(slug="second", prompts=2)
    copies.delete_study(first)
    assert stored_files(media) == {"originals": 4, "renditions": 4}
    assert {client.get(link).status_code for link in links(second)} == {200}


def test_the_images_of_a_refused_import_go_too(media, make_study, visitor, tmp_path):
    study = make_study()
    visitor().join().answer("left")
    write(tmp_path / "trial" / "alpha", {"p1.png": picture("new")})
    with pytest.raises(UserError, match="has votes"):
        reapply(tmp_path / "trial")
    with pytest.raises(UserError, match="has votes"):
        copies.delete_study(study)
    copies.delete_study(study, with_votes=True)
    assert not stored_files(media)


def test_an_import_that_is_under_way_keeps_its_images(media, make_study):
    data = picture("arriving")
    images.add_files([Source("1.png", len(data), lambda: data)])
    copies.delete_study(make_study())
    assert stored_files(media) == {"originals": 1}


def test_generated_images_wait_for_their_recipe_until_a_study_is_deleted(media, make_study):
    study, data = make_study(methods=3), picture("drawn")
    ((image, _),) = images.add_files([Source("1.png", len(data), lambda: data)])
    stored = candidates.register({"recipe": (image, {"seed": 1})})["recipe"]
    method = study.methods.get(name="gamma")
    candidates.attach([(method.pk, study.pool.prompts.first().pk, 1, stored)])
    methods.remove_method(method)
    assert stored_files(media)["originals"] == 13
    copies.delete_study(study)
    assert not stored_files(media)


def test_old_files_without_a_row_go_and_fresh_ones_wait(media, make_study):
    make_study()
    old = ["originals/ab/left.png", "renditions/ab/left.jpg"]
    write(media, dict.fromkeys([*old, "renditions/ab/being-made.jpg"], "x"))
    for path in (path for path in media.rglob("*.*") if path.name != "being-made.jpg"):
        os.utime(path, (0, 0))
    cleanup.drop_orphans()
    assert stored_files(media) == {"originals": 12, "renditions": 13}


KILLED = """
import os, pathlib, sys
from study.common.files import whole_file
with whole_file(pathlib.Path(sys.argv[1])):
    os._exit(9)
"""


def test_partial_files_go_once_their_writer_has_died(media, make_study, tmp_path):
    for folder in (media / "originals" / "ab", tmp_path):
        subprocess.run([sys.executable, "-c", KILLED, folder / "file"])
    write(tmp_path, {".0123456789abcdef.partial/a.png": "an earlier release's", ".mine.partial": "a user's"})
    assert len(list(tmp_path.rglob(".*.partial"))) == 4
    with files.whole_file(media / "originals" / "ab" / "live"), new_folder(tmp_path / "out"):
        make_study()
    assert [path.name for path in tmp_path.rglob(".*.partial")] == [".mine.partial"]


def test_a_withdrawn_raters_report_stays_without_them(make_study, visitor):
    study = make_study()
    visitor().join().answer("report_left")
    raters.withdraw(Rater.objects.get())
    assert ImageReport.objects.get().rater is None
    assert list(awaiting_review(study).values()) == [1]
