import csv
import errno
import io
import json
import threading
import zipfile

import pyarrow.parquet as pq
import pytest
from django.db import connection
from markdown_it import MarkdownIt
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngInfo

from study.actions import applying, raters, reviews, states
from study.config import studyfile
from study.errors import UserError
from study.inputs.images import match_images
from study.inputs.names import Names
from study.media import storage
from study.models import Image, Method, Output, Prompt, Rater, Trial
from study.publish.exports import FORMATS, export
from study.queries import screening
from study.queries.results import results
from tests.support.exports import everything, files
from tests.support.studies import identify, picture, write_study

HOSTILE = ['=HYPERLINK("x","y")', "<script>alert(1)</script>", 'two\nlines, "quoted" 😀', "+1"]


def image_of(method, prompt):
    return Output.objects.get(method__name=method, prompt__key=prompt).image


def table(folder):
    return [row for path in sorted(folder.glob("*.parquet")) for row in pq.read_table(path).to_pylist()]


def test_the_same_votes_give_the_same_files(make_study, visitor, exported):
    study = make_study()
    visitor().join().finish()
    for format in FORMATS:
        assert files(exported(study, format)) == files(exported(study, format))
    zips = [exported(study, "hf", ".zip") for _ in range(2)]
    assert zips[0].read_bytes() == zips[1].read_bytes()
    with zipfile.ZipFile(zips[0]) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files(exported(study, "hf"))


def test_nothing_private_gets_out(make_study, visitor, exported):
    study = make_study(panel={"completion_code": "PAYCODE"}, voting={"access_code": "DOORCODE"})
    for panel_id in ("PANELKEPT", "PANELEXCLUDED", "PANELGONE", "PANELPREVIEW"):
        rater = visitor().join(f"?PROLIFIC_PID={panel_id}", code="DOORCODE", access_code="DOORCODE").finish()
        assert rater.response.status_code == 200
    kept, excluded, gone, preview = study.raters.order_by("id")
    assert Trial.objects.votes().count() == 24
    raters.exclude(excluded, "MYCOUSIN")
    raters.withdraw(gone)
    Rater.objects.filter(pk=preview.pk).update(preview=True)
    secrets = ["PANEL", "PAYCODE", "DOORCODE", "MYCOUSIN", kept.token, study.salt, gone.pseudonym, preview.pseudonym]
    for format in FORMATS:
        held = everything(exported(study, format))
        assert [secret for secret in secrets if secret.encode() in held] == []
        assert (kept.pseudonym.encode() in held) == (format != "images")


def test_one_person_has_another_pseudonym_in_each_study(make_study, visitor, exported):
    judges = set()
    for slug in ("first", "second"):
        study = make_study(slug=slug, panel={"completion_code": "X"})
        visitor(slug).join("?PROLIFIC_PID=same").answer("left")
        judges.add(json.loads(exported(study, "arena").read_text())["judge"])
    assert len(judges) == 2


def test_images_that_anyone_objected_to_are_held_back(make_study, visitor, exported):
    study = make_study()
    visitor().join().finish()
    reporter = visitor().join()
    method, number = reporter.sides()[0]
    reporter.answer("report_left")
    others = [f"p{other}" for other in range(1, 7) if other != number]
    reported, (withdrawn, flagged, cleared) = image_of(method, f"p{number}"), (image_of("beta", p) for p in others[:3])
    reviews.review(study, withdrawn, withdrawn=True)
    Image.objects.filter(pk__in=[flagged.pk, cleared.pk]).update(unsafe=True)
    reviews.review(study, cleared, withdrawn=False)
    for format in FORMATS:
        held = everything(exported(study, format))
        for image in (reported, withdrawn, flagged):
            assert storage.read(image.path) not in held
            assert image.sha256.encode() not in held
        assert (storage.read(cleared.path) in held) == (format in ("dpo", "hf", "images"))
    assert len(exported(study, "jsonl").read_text().splitlines()) == results(study).to_dict()["votes"] == 6


def test_datasets_show_images_as_raters_saw_them(db, tmp_path, visitor, exported):
    path = write_study(tmp_path / "study", prompts=3, fit="pad")
    (note := PngInfo()).add_text("workflow", "PRIVATE")
    picture("alpha", 1).save(path.parent / "alpha/p1.png", pnginfo=note)
    (exif := Pillow.Exif()).update({274: 6, 315: "PRIVATE"})
    picture("alpha", 2, (60, 30)).save(path.parent / "alpha/p2.png", "JPEG", exif=exif)
    Pillow.new("RGBA", (48, 48)).save(path.parent / "alpha/p3.png")
    study = applying.apply(studyfile.read(path)).study
    states.open_study(study)
    rater = visitor().join()
    while rater.trial:
        rater.answer("left")
    dpo, hub = exported(study, "dpo"), exported(study, "hf")
    assert b"PRIVATE" not in everything(dpo) + everything(hub)
    pairs = {row[f"image_{side}_uid"]: row[f"jpg_{side}"] for row in table(dpo / "data") for side in "01"}
    assert pairs == {row["id"]: row["image"]["bytes"] for row in table(hub / "images")}
    turned, clear = (Pillow.open(io.BytesIO(pairs[image_of("alpha", key).sha256])) for key in ("p2", "p3"))
    assert (turned.size, clear.convert("RGB").getpixel((0, 0))) == ((30, 60), (255, 255, 255))
    assert pairs[image_of("beta", "p1").sha256] == (path.parent / "beta/p1.png").read_bytes()


def test_users_text_stays_text(make_study, visitor, exported):
    markup = "<img src=x> [a](b) | `c` &lt;\n# d"
    study = make_study(texts=HOSTILE, title=markup, question=markup, instructions=markup)
    visitor().join().finish()
    Method.objects.filter(name="alpha").update(name="@<b>|/..")
    Prompt.objects.filter(key="p1").update(key="=1/0", category="-x")

    for path in (exported(study, "csv"), *exported(study, "images").glob("*/metadata.csv")):
        cells = [cell for row in csv.reader(io.StringIO(path.read_text())) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
        assert {f"'{HOSTILE[0]}", HOSTILE[1], HOSTILE[2], f"'{HOSTILE[3]}"} <= set(cells)
    lines = exported(study, "jsonl").read_bytes().splitlines()
    assert {json.loads(line)["prompt_text"] for line in lines} == set(HOSTILE)
    assert "=1/0" in {json.loads(line)["question_id"] for line in exported(study, "arena").read_bytes().splitlines()}
    assert {row["caption"] for row in table(exported(study, "dpo") / "data")} == set(HOSTILE)
    hub = exported(study, "hf")
    assert [row["text"] for row in table(hub / "prompts")] == HOSTILE
    page = MarkdownIt("commonmark").enable("table").render((hub / "README.md").read_text())
    assert page.count("&lt;img src=x&gt; [a](b) | `c` &amp;lt; # d") == 3
    assert ">@&lt;b&gt;|/..</td>" in page


def test_outputs_import_again(make_study, exported):
    study = make_study(opened=False)
    for old, new in {"p1": "0", "p2": "1", "p3": "Cat", "p4": "cat", "p5": "../a/b", "p6": "Dog"}.items():
        Prompt.objects.filter(key=old).update(key=new)
    reviews.review(study, image_of("beta", "0"), withdrawn=True)
    out, pool = exported(study, "images"), dict(study.pool.prompts.values_list("key", "text"))
    assert sorted(path.name for path in out.iterdir()) == ["alpha", "beta"]
    assert {"0.png", "cat.png", "Dog.png"} < set(files(out / "alpha"))
    assert len({name.lower() for name in files(out / "alpha")}) == 7
    for method, missing in (("alpha", []), ("beta", ["0"])):
        matching = match_images(out / method, Names(pool))
        assert (matching.missing, matching.left_over) == (missing, [])
        for key, (image,) in matching.matched.items():
            assert identify(image.read()) == (method, int(pool[key].split()[-1]))


@pytest.mark.parametrize(("format", "name"), [("csv", "a.csv"), ("dpo", "a"), ("hf", "a.zip"), ("images", "a")])
def test_a_failure_leaves_nothing_behind(make_study, visitor, tmp_path, format, name):
    study = make_study()
    visitor().join().finish()
    (folder := tmp_path / "out").mkdir()
    (folder / "a.csv").write_text("an earlier export")

    def disk_full(task, done, total):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        export(study, format, folder / name, disk_full)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a.csv": "an earlier export"}


def test_a_folder_with_files_is_never_replaced(make_study, tmp_path):
    study = make_study()
    for format, message in {"images": "not an empty folder", "csv": "is a folder", "xls": "no format “xls”"}.items():
        with pytest.raises(UserError, match=message):
            export(study, format, tmp_path)
    (tmp_path / "empty").mkdir()
    assert export(study, "images", tmp_path / "empty").count == 12


def test_an_export_during_voting_shows_one_instant(transactional_db, make_study, visitor, tmp_path, monkeypatch):
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA journal_mode=WAL")  # As in a real home.
    study = make_study()
    visitor().join().finish()
    export(study, "hf", tmp_path / "before")

    def meanwhile():
        visitor().join().finish()
        raters.exclude(study.raters.earliest("id"), "careless")
        reviews.review(study, image_of("alpha", "p1"), withdrawn=True)
        connection.close()

    def interrupted(study, exclusions=screening.exclusions):
        monkeypatch.undo()
        (thread := threading.Thread(target=meanwhile)).start()
        thread.join()
        return exclusions(study)

    def progress(task, done, total):
        assert not connection.in_atomic_block

    monkeypatch.setattr(screening, "exclusions", interrupted)
    export(study, "hf", tmp_path / "during", progress)
    assert Trial.objects.votes().count() == 12
    assert files(tmp_path / "during") == files(tmp_path / "before")
