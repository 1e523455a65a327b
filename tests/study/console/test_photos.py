"""Reference photos and samples, uploaded and shown in the console."""

import pytest

from study.actions import sharing, states, studies
from study.config.rules import Rules
from study.models import Prompt, Role
from tests.support.console import upload, zipped
from tests.support.studies import identify

EDIT = {"edit": {"question": "Better edit?", "show_reference": True}}
GALLERY = "studies/trial/gallery/"


@pytest.fixture
def study(own_study):
    study = own_study(opened=False, prompts=3)
    studies.update_study(study, study.pool, Rules(criteria=EDIT))
    return study


def send(person, numbers, name="p{}.png", method="kappa", **others):
    return person.post("studies/trial/photos/", photos=upload("photos.zip", zipped(method, numbers, name, **others)))


def pictures(person, selector):
    return [identify(person.client.get(image["src"]).content) for image in person.page.select(selector)]


def test_photos_are_checked_beside_their_prompts_before_they_are_stored(study, ada):
    assert "2 of 3 prompts matched" in send(ada, [1, 3]).text and not Prompt.objects.exclude(reference=None)
    assert ada.cells("figcaption") == ["scene number 1 p1.png", "scene number 3 p3.png"]
    assert "Imported 2 reference photos" in ada.press("Import the photos").text
    send(ada, [2]).press("Import the photos")
    assert pictures(ada.get(GALLERY), "td > .tile img") == [("kappa", 1), ("kappa", 2), ("kappa", 3)]
    assert [prompt.category for prompt in study.pool.prompts.all()] == ["odd", "even", "odd"]
    assert "3 of 3 prompts have one" in ada.get("studies/trial/methods/").text


def test_one_photo_serves_several_prompts(study, ada):
    listing = "file_name,prompt\ncat.png,scene number 1\ncat.png,scene number 3\n"
    send(ada, [7], "cat.png", **{"metadata.csv": listing}).press("Import the photos")
    assert pictures(ada.get(GALLERY), "td > .tile img") == [("kappa", 7), ("kappa", 7)]


def test_a_photo_goes_to_another_prompt_only_when_that_is_asked_for(study, ada):
    send(ada, [1]).press("Import the photos")
    assert "belongs to another text" in send(ada, [1], "p2.png").press("Import the photos").text
    send(ada, [1], "p2.png").press("Import the photos", moved="on")
    assert pictures(ada.get(GALLERY), "td > .tile img") == [("kappa", 1), ("kappa", 1)]


def test_two_photos_for_a_prompt_and_an_edit_meanwhile_are_refused(study, ada):
    assert "until you say which is right" in send(ada, [1, 2], "p1/{}.png").text
    assert "2 photos for prompt “p1”" in ada.press("Match again", **{"naming-0-name_pattern": "{id}/*"}).text
    assert "Import the photos" not in ada.text
    waiting = send(ada, [1, 2]).path
    ada.get(f"pools/{study.pool_id}/prompts/{study.pool.prompts.first().pk}/").press("Save", text="something else")
    assert "prompts have changed since" in ada.get(waiting).press("Import the photos").text
    assert not Prompt.objects.exclude(reference=None)


def test_a_photo_with_votes_stays_but_can_be_withdrawn(study, ada, visitor):
    send(ada, [1, 2, 3]).press("Import the photos")
    states.open_study(study)
    visitor().join().work(lambda shown: ["left"])
    assert "has votes" in send(ada, [1], method="iota").press("Import the photos").text
    ada.get(GALLERY).follow("scene number 1").press("Withdraw the photo")
    assert pictures(ada, "figure img")[0] == ("kappa", 1) and study.items.filter(status="live").count() == 2
    assert "scene number 1 reference photo Withdrawn" in ada.get("studies/trial/review/").text
    assert ada.press("Keep") and study.items.filter(status="live").count() == 3


def test_photos_take_the_right_to_edit_every_study_of_the_pool(study, ada, researcher):
    eve = researcher("eve")
    sharing.share(study, eve.user, Role.EDITOR, by=ada.user)
    send(eve, [1])
    ada.post("studies/trial/copy/", slug="private")
    assert eve.press("Import the photos").status == 403 and send(eve, [1]).status == 403


def test_every_sample_is_shown_counted_and_withdrawn_alone(own_study, ada):
    study = own_study(opened=False, prompts=2, voting={"samples": 2, "grid": True})
    assert pictures(ada.get(GALLERY), "tbody tr:first-child img") == [("alpha", 1)] * 2 + [("beta", 1)] * 2
    assert ada.follow("scene number 1").cells("form h2, form h3") == [
        *("Sample 1", "alpha", "beta", "Sample 2", "alpha", "beta")
    ]
    ada.press("Withdraw")
    ada.post("studies/trial/methods/upload/", zips=upload("gamma.zip", zipped("gamma", [1]))).press("Import the images")
    assert ada.get("studies/trial/methods/").cells("tbody td:last-child") == [
        *("3 of 4 1 withdrawn", "4 of 4", "1 of 4 3 absent")
    ]
    assert len(ada.follow("gamma").cells("tbody tr")) == 2 and study.reviews.count() == 1
