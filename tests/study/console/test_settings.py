"""The Settings page beside other tabs, other people and raters."""

import io
import tomllib

import pytest

from study.actions import sharing
from study.models import Illustration, Role, Study
from tests.support.console import upload
from tests.support.studies import identify, picture

SETTINGS = "studies/trial/settings/"
PANEL = {"completion_code": "PAYCODE", "completion_url": "https://panel.example/?token=CREDITCODE"}


def rules():
    return Study.objects.get().rules


def agree(person, button, **fields):
    return person.press(button, **{person.page.select_one("[name*=confirm_]")["name"]: "on"}, **fields)


def png(name, number=1):
    data = io.BytesIO()
    picture("gamma", number).save(data, "PNG")
    return upload(name, data.getvalue())


def test_a_form_from_an_older_tab_reverts_nothing(ada, own_study, make_study):
    own_study()
    ada.get(SETTINGS)
    make_study(consent="Newer words", panel=PANEL)
    for _ in range(2):
        assert "changed after you opened this page" in ada.press("Save", **{"rules-title": "Mine"}).text
    assert ada.page.select_one("[name=rules-title]")["value"] == "Mine"
    assert (rules().consent, rules().panel.completion_code) == ("Newer words", "PAYCODE") and rules().title != "Mine"
    assert "Changed title." in ada.follow("load the current settings").press("Save", **{"rules-title": "Mine"}).text
    assert rules().consent == "Newer words"


@pytest.mark.parametrize("change", [{"rules-question": "Which?"}, {"voting-allow_ties": "on"}, {"checks-on": "on"}])
def test_a_form_from_before_the_first_vote_cannot_change_what_is_now_locked(ada, own_study, visitor, change):
    own_study()
    before = rules()
    ada.get(SETTINGS)
    visitor().join().answer("left")
    assert "has votes" in ada.press("Save", **change, **{"rules-title": "Mine"}).text
    assert "Nothing was saved" in ada.text and rules() == before


@pytest.mark.parametrize(
    "change, warning",
    [
        ({"rules-safety_check": "on"}, "no image until it has been screened"),
        ({"voting-closes_at": "2020-01-01T00:00:00"}, "close at once, because its closing date has passed"),
        ({"voting-target_votes": "1"}, "close at once, because it has reached its target"),
    ],
)
def test_a_change_that_would_stop_an_open_study_is_asked_about_first(ada, own_study, visitor, change, warning):
    own_study()
    if "voting-target_votes" in change:
        visitor().join().answer("left")
    before = rules()
    ada.get(SETTINGS).press("Save", **change)
    assert warning in ada.press("Save").text and rules() == before and visitor().join().trial
    assert "Changed" in agree(ada, "Save").text and rules() != before


def test_an_uploaded_study_file_is_asked_about_too(ada, own_study):
    own_study()
    text = ada.get("studies/trial/study.toml").content.decode().replace("[voting]", "[voting]\ncloses_at = 2020-01-01")
    assert "close at once" in ada.post("studies/trial/file/", file=upload("study.toml", text)).text
    assert Study.objects.get().state == "open"
    agree(ada, "Apply the file", file=upload("study.toml", text))
    assert Study.objects.get().state == "closed"


def test_viewers_get_no_code(ada, researcher, own_study):
    study, eve = own_study(panel=PANEL, voting={"access_code": "DOORCODE"}), researcher("eve")
    sharing.share(study, eve.user, Role.VIEWER, by=ada.user)
    for path in ("settings/", "study.toml"):
        assert ada.get(f"studies/trial/{path}").content.count(b"CODE") == 3
    for path in ("", "settings/", "log/", "sharing/", "raters/", "study.toml"):
        assert eve.get(f"studies/trial/{path}").status == 200 and b"CODE" not in eve.content, path
    assert tomllib.loads(eve.content.decode())["panel"]["parameter"] == "PROLIFIC_PID"


@pytest.mark.parametrize(
    "field, value, problem",
    [
        ("panel-completion_url", "panel.example", "starts with https://"),
        ("panel-parameter", "?id=", "a name such as PROLIFIC_PID"),
    ],
)
def test_a_wrong_value_is_explained_in_words(ada, own_study, field, value, problem):
    own_study(panel=PANEL)
    ada.get(SETTINGS).press("Save", **{field: value})
    assert problem in " ".join(ada.cells(".error")) and "^" not in ada.text


def test_example_pictures_are_uploaded_shown_and_removed(ada, own_study, visitor):
    own_study()
    wording = {"rules-instructions": "![A kite](kite.png)"}
    assert "no picture called “kite.png”" in ada.get(SETTINGS).press("Save", **wording).text
    assert "another site" in ada.press("Save", **{"rules-instructions": "![](https://example.org/a.png)"}).text
    ada.follow("Example pictures").press("Upload", pictures=[png("kite.png"), upload("notes.png", "text")])
    assert "notes.png is not a PNG" in ada.text and not Illustration.objects.exists()
    ada.press("Upload", pictures=[png("kite.png", 7)])
    assert ada.page.select_one(".copy input")["value"] == "![Example](<kite.png>)"
    ada.get(SETTINGS).press("Save", **wording)
    rater = visitor()
    rater.open()
    (address,) = rater.image_urls
    assert identify(rater.images()[0]) == ("gamma", 7)
    assert "lacks these pictures" in ada.get(f"{SETTINGS}pictures/").press("Remove kite.png").text
    assert rater.client.get(address).status_code == 404 and b"A kite" in rater.open().content
