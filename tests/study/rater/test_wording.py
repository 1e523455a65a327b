"""The study's language, and the pictures in its instructions."""

import gettext
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.utils.html import strip_tags
from PIL import Image

from analysis.errors import InputError
from study.actions import copies, dealing, states, studies
from study.config.rules import Rules
from study.errors import UserError
from study.models import Study
from tests.conftest import lacking
from tests.support.studies import identify, picture

ROOT = Path(__file__).parents[3]
TRANSLATED = [code for code in Rules.model_json_schema()["properties"]["language"]["enum"] if code != "en"]


def messages(compiled):
    with compiled.open("rb") as file:
        return {key: text for key, text in gettext.GNUTranslations(file)._catalog.items() if key}


def test_each_catalogue_has_every_message_and_is_compiled_from_its_source(tmp_path):
    if not shutil.which("msgfmt"):
        lacking("gettext is not installed")
    for folder in ("study", "templates/rater"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    update = [sys.executable, "-m", "django", "makemessages", "--all", "--extension=html,py", "--no-location"]
    copy_first = os.environ | {"PYTHONPATH": str(tmp_path)}  # Or the settings may lead it to the checkout's catalogues.
    subprocess.run(update, cwd=tmp_path, env=copy_first, check=True, capture_output=True)
    sources = sorted(tmp_path.glob("study/locale/*/LC_MESSAGES/django.po"))
    assert len(sources) == len(TRANSLATED)
    for source in sources:
        compiling = ["msgfmt", "--check-format", "--statistics", "-o", tmp_path / "fresh.mo", source]
        said = subprocess.run(
            compiling, check=True, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}
        ).stderr
        assert re.fullmatch(r"\d+ translated messages\.\n", said), source
        assert messages(tmp_path / "fresh.mo") == messages(source.with_suffix(".mo")), source


@pytest.mark.parametrize("language", ["zh", "ar"])
@pytest.mark.parametrize("panel", [{}, {"panel": {"votes": 2, "completion_code": "1234"}}], ids=["volunteer", "paid"])
def test_no_english_word_reaches_a_rater(make_study, visitor, monkeypatch, language, panel):
    study = make_study(texts=["1", "2"], language=language, voting={"allow_ties": True, "access_code": "7"}, **panel)
    rater, link = visitor(), "?PROLIFIC_PID=1"
    pages = [rater.open().content.decode(), rater.join(link, code="0").page, rater.join(link, code="7").page]
    pages += [rater.open(path).content.decode() for path in ("withdraw", "afresh", "nowhere", "")]
    with monkeypatch.context() as outage:
        outage.setattr(dealing, "deal", Mock(side_effect=OperationalError))
        pages.append(rater.client.get(rater.url).content.decode())
    states.pause_study(study)
    pages += [rater.answer("left").content.decode(), visitor().open(link + "2").content.decode()]
    states.open_study(study)
    rater.open()
    pages += [rater.finish().page, rater.withdraw().page]
    for page in pages:
        assert f'<html lang="{language}' in page and ('dir="rtl">' in page) == (language == "ar")
        labels = re.findall(r'(?:aria-label|alt|data-done)="([^"]*)"', page)
        text = strip_tags(re.sub(r"<script.*?</script>", "", page)) + " ".join(labels)
        assert set(re.findall("[A-Za-z]{2,}", text)) <= {"Cookie"}


def test_every_language_has_its_own_welcome_and_a_researchers_words_stay_theirs(make_study, visitor):
    study = make_study(title="Skip")
    buttons = set()
    for language in ["en", *TRANSLATED]:
        studies.update_study(study, study.pool, study.rules.model_copy(update={"language": language}))
        page = visitor().open().content.decode()
        assert ">Skip</h1>" in page and ("computer-generated" in page) == (language == "en")
        buttons.add(re.search(r'class="primary">(.*?)<', page)[1])
    assert len(buttons) == 9


def shown_picture(rater):
    rater.open()
    (address,) = [url for url in rater.image_urls if "/pictures/" in url]
    return rater.client.get(address).content


def test_a_picture_follows_its_file_loses_its_metadata_and_is_copied_with_the_study(make_study, visitor, tmp_path):
    keys = {"instructions": "![good](../é.png)"}
    for number in (1, 2):
        exif = Image.Exif()
        exif[0x010E] = "made by gamma"
        picture("gamma", number).save(tmp_path / "é.png", exif=exif)
        study = make_study(**keys)
        data = shown_picture(visitor())
        assert identify(data) == ("gamma", number) and not Image.open(io.BytesIO(data)).getexif()
    (tmp_path / "é.png").unlink()
    states.open_study(copies.copy_study(make_study(**keys), "twin"))
    assert shown_picture(visitor("twin")) == shown_picture(visitor(study.slug).join()) == data


@pytest.mark.parametrize(
    "name, problem",
    [("none.png", "no file at"), ("https://example.org/a.png", "another site"), ("prompts.csv", "not a PNG")],
)
def test_a_picture_that_raters_could_not_be_shown_is_refused(make_study, name, problem):
    with pytest.raises((UserError, InputError), match=problem):
        make_study(consent=f"![]({name})")
    assert not Study.objects.exists()


def test_a_picture_that_the_study_lacks_gives_way_to_its_description(make_study, visitor):
    study = make_study()
    studies.update_study(study, study.pool, study.rules.model_copy(update={"instructions": "![A <b>cat](cat.png)"}))
    page = visitor().open().content.decode()
    assert "<p>A &lt;b&gt;cat</p>" in page and "<img" not in page
