"""Exports, the report, the review queue and earlier downloads agree on which images may be shared."""

import base64
import io
import re
import zipfile

import pytest

from study.actions import scores
from study.models import Image
from tests.support.console import Researcher
from tests.support.studies import Visitor, identify

ALL = {(method, prompt) for method in ("alpha", "beta") for prompt in (1, 2)}


@pytest.fixture
def ada(make_study, visitor):
    make_study(prompts=2)
    visitor().join().finish()
    return Researcher("ada", administrator=True)


def downloaded(ada, button):
    ada.get("studies/trial/downloads/").press(button).follow("Download")
    archive = zipfile.ZipFile(io.BytesIO(ada.content))
    return {name: archive.read(name) for name in archive.namelist()}


def exported(ada):
    return {identify(data) for name, data in downloaded(ada, "Export images").items() if name.endswith(".png")}


def in_the_report(ada):
    (figure,) = [data for name, data in downloaded(ada, "Make the report").items() if name.endswith("examples.svg")]
    return {identify(base64.b64decode(data)) for data in re.findall(rb'data:image/png;base64,([^"]+)"', figure)}


def waiting(ada):
    cards = ada.get("studies/trial/review/").page.select("figure")
    sources = [card.img["src"] for card in cards if re.search("Reported|Flagged", card.figcaption.text)]
    return {identify(ada.get(source).content) for source in sources}


def report(rater, image=None):
    """Report that image, or else the first one."""
    while image and image not in rater.sides():
        rater.answer("skip")
    image = image or rater.sides()[0]
    rater.answer("report_left" if rater.sides()[0] == image else "report_right")
    return image


def test_a_reported_image_is_in_no_export_and_no_figure_until_it_is_kept(ada, visitor):
    image = report(visitor().join())
    assert (waiting(ada), exported(ada)) == ({image}, ALL - {image})
    assert in_the_report(ada) == {other for other in ALL if other[1] != image[1]}
    ada.get("studies/trial/review/").press("Keep")
    assert (waiting(ada), exported(ada), in_the_report(ada)) == (set(), ALL, ALL)


def test_a_report_in_a_preview_reaches_the_queue(ada):
    ada.post("studies/trial/preview/")
    previewer = Visitor(ada.client)
    previewer.open()
    if not previewer.trial:
        previewer.join()
    image = report(previewer)
    assert (waiting(ada), exported(ada)) == ({image}, ALL - {image})


def test_a_new_report_on_a_kept_image_is_shown_and_holds_it_back_again(ada, visitor):
    image = report(visitor().join())
    ada.get("studies/trial/review/").press("Keep")
    report(visitor().join(), image)
    assert "Reported by 1 rater after it was kept" in ada.get("studies/trial/review/").text
    assert (waiting(ada), exported(ada)) == ({image}, ALL - {image})
    ada.get("studies/trial/review/").press("Keep")
    assert (waiting(ada), exported(ada)) == (set(), ALL)


def test_an_image_that_another_studys_safety_check_flagged_reaches_the_queue(ada):
    scores.store_safety({Image.objects.earliest("id").pk: True})
    (image,) = waiting(ada)
    assert exported(ada) == ALL - {image}


def test_a_download_that_was_made_before_a_report_is_refused(ada, visitor):
    made = ada.get("studies/trial/downloads/").press("Export images").path
    assert ada.get(f"{made}file").content.startswith(b"PK")
    report(visitor().join())
    assert "out of date" in ada.get(f"{made}file").text
