"""Attention checks have a plain right answer in every kind of study."""

import io
from collections import Counter

import pytest
from PIL import Image, ImageStat

from study.actions import applying, copies, reviews, states
from study.config import studyfile
from study.models import Output
from study.queries import screening, tiles
from tests.support.folders import stored_files
from tests.support.studies import picture, write_study

pytestmark = pytest.mark.django_db

CHECKS = {"count": 2, "every": 2, "exclude_after": 2}
SCALE = {"question": "How good?", "kind": "scale", "labels": ["Bad", "Fair", "Good"]}
HIDDEN = {"question": "Which is prettier?", "show_prompt": False}
DESIGNS = {
    "best of four": {"methods": 4, "voting": {"methods_per_trial": 4}},
    "ranking": {"methods": 3, "voting": {"methods_per_trial": 3}, "criteria": {"a": {"question": "?", "kind": "rank"}}},
    "rating": {"criteria": {"a": SCALE}},
    "hidden prompt": {"criteria": {"a": HIDDEN}},
    "two criteria": {"criteria": {"a": HIDDEN, "b": {"question": "Which fits?", "kind": "graded"}}},
    "reference": {"photos": "photos", "criteria": {"a": {"question": "Which?", "show_reference": True}}},
    "grid": {"voting": {"samples": 2, "grid": True}},
    "grid, hidden prompt": {"voting": {"samples": 2, "grid": True}, "criteria": {"a": HIDDEN}},
}
ONLY_MISMATCHED = ("best of four", "ranking", "grid")


def is_right(rater, url, prompt):
    """As a person sees it: the picture is clean and, where a prompt is shown, of that prompt."""
    image = Image.open(io.BytesIO(rater.client.get(url).content))
    patch = ImageStat.Stat(image.crop((12, 12, 24, 24)))
    return max(patch.stddev) < 3 and (not prompt or round((patch.mean[2] - 10) / 12) == int(prompt.split()[-1]))


def choices(study, right, *, careful):
    """`right` says of each place whether its image is."""
    places = sorted(range(len(right)), key=lambda place: right[place] != careful)
    by_kind = {
        "scale": "3" if right[0] == careful else "1",
        "rank": "".join(str(place + 1) for place in places),
    }
    chosen = ("left", "right")[places[0]] if len(right) == 2 else str(places[0] + 1)
    return [by_kind.get(each.kind, chosen) for each in study.rules.asked]


def take_part(study, rater, *, careful):
    cards = rater.hand()["cards"]
    for card in cards:
        right = [is_right(rater, url, card["prompt"]) for url in card["images"]]
        assert rater.send(card["trial"], choices(study, right, careful=careful)) == "stored"
    return cards


@pytest.mark.parametrize("design", DESIGNS)
def test_those_who_look_pass_and_those_who_do_not_are_excluded(make_study, visitor, media, design):
    study = make_study(prompts=5, image_size=64, checks=CHECKS, **DESIGNS[design])
    cards = take_part(study, visitor().join(), careful=True) + take_part(study, visitor().join(), careful=False)
    assert sorted(screening.check_tallies(study).values()) == [(2, 0), (2, 2)]
    assert len({(len(card["images"]), bool(card["reference"]), card["width"], card["height"]) for card in cards}) == 1
    rater = visitor()
    is_clean = all(is_right(rater, url, "") for card in cards for url in card["images"])
    assert is_clean == (design in ONLY_MISMATCHED)

    check = study.items.checks().filter(status="live").first()
    source = tiles.images_in(check, check.slots.count() - 1)[-1]
    reviews.review(study, Output.objects.filter(image=source)[0].image, withdrawn=True)
    assert not study.items.filter(tiles.showing([source]), status="live").exists()
    copies.delete_study(study, with_votes=True)
    assert not stored_files(media)


def test_a_replaced_image_is_gone_from_the_checks_that_spoilt_it(make_study, media, tmp_path):
    study = make_study(prompts=2, methods=1, image_size=64, checks=CHECKS, **DESIGNS["rating"])
    old = Output.objects.get(prompt__key="p1").image
    paths = [old.path, old.tiles.get().item.slots.get().image.path]
    picture("beta", 1).save(tmp_path / "trial/alpha/p1.png")
    applying.apply(studyfile.read(tmp_path / "trial"))
    assert not any((media / path).exists() for path in paths)
    assert study.items.checks().filter(status="live").count() == 2


def test_supplied_checks_follow_the_kind_of_study_and_its_photos(db, visitor, tmp_path):
    def apply(**keys):
        pairs = [{"prompt": "p1", "good": "good.png", "bad": f"bad{number}.png"} for number in (8, 9)]
        file = write_study(tmp_path, image_size=64, checks=CHECKS | {"pairs": pairs}, photos="photos", **keys)
        for name, number in (("good", 1), ("bad8", 8), ("bad9", 9)):
            picture("delta", number).save(tmp_path / f"{name}.png")
        study = applying.apply(studyfile.read(file)).study
        states.open_study(study)
        return study

    def forms(study):
        return Counter((item.slots.count(), item.reference_id) for item in study.items.checks().filter(status="live"))

    assert forms(apply(**DESIGNS["ranking"])) == {(2, None): 2}
    beside = {"criteria": {"a": SCALE | {"show_reference": True}}}
    apply(**beside)
    picture("iota", 1).save(tmp_path / "photos/p1.png")
    study = apply(**beside)
    assert forms(study) == {(1, study.pool.prompts.get(key="p1").reference_id): 4}
    take_part(study, visitor().join(), careful=True)
    take_part(study, visitor().join(), careful=False)
    assert sorted(screening.check_tallies(study).values()) == [(2, 0), (2, 2)]
    assert forms(apply(**beside)) == forms(study)
