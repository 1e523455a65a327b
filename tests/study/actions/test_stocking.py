"""What raters are shown in every kind of study: twins, samples, grids and references."""

import io
import random
import shutil
import tomllib

import pytest
import tomlkit
from PIL import Image as Pillow

from study.actions import applying, copies, methods, pools, reviews, states
from study.config import studyfile
from study.errors import UserError
from study.media import renditions, storage
from study.models import Image, ImageReport, Output
from study.queries import availability, readiness, shareable, tiles
from tests.support.folders import stored_files
from tests.support.studies import identify, picture, write_study

pytestmark = pytest.mark.django_db

GRID = {"samples": 4, "grid": True}
EDIT = {"photos": "photos", "criteria": {"edit": {"question": "Which edit?", "show_reference": True}}}
RATING = {"criteria": {"fit": {"question": "Does it fit?", "kind": "scale", "labels": ["No", "Yes"]}}}


@pytest.fixture
def apply(tmp_path, media):
    """Writes the files, lets `change` alter them, and applies them."""

    def apply(change=None, **keys):
        keys = {key: value for key, value in ({"prompts": 2, "image_size": 104} | keys).items() if value}
        file = write_study(tmp_path / "trial", **keys)
        if change:
            change(file.parent)
        return applying.apply(studyfile.read(file)).study

    return apply


def opened(study):
    states.open_study(study)
    return study


def fetch(rater, url):
    return Pillow.open(io.BytesIO(rater.client.get(url).content))


def output(method, prompt, sample=0):
    return Output.objects.get(method__name=method, prompt__key=prompt, sample=sample).image


def statuses(study):
    return list(study.items.order_by("prompt__key", "comparison__position", "sample").values_list("status", flat=True))


def test_twins_are_shown_once_and_nobody_sees_the_same_images_twice(apply, visitor):
    chance, looks = random.Random(4), {}

    def share(folder):
        for number in range(1, 13):
            for method in ("alpha", "beta", "gamma", "delta"):
                looks[method, number] = chance.choice(["alpha", "beta", "gamma"][: 2 + number % 2])
                picture(looks[method, number], number).save(folder / method / f"p{number}.png")

    study = opened(apply(share, prompts=12, methods=4, voting={"methods_per_trial": 3}))
    screens = [
        frozenset((looks[method, number], number) for method in group)
        for group in study.arms().values()
        for number in range(1, 13)
    ]
    different = {screen for screen in screens if len(screen) > 1}
    assert {len(screen) for screen in screens} == {1, 2, 3}
    assert statuses(study).count("identical") == sum(len(screen) == 1 for screen in screens)
    seen = []
    visitor().join().work(lambda shown: seen.append(shown) or ["left" if len(shown) == 2 else "1"])
    assert len(seen) == len(different) == study.deck_size
    assert {frozenset(shown) for shown in seen} == different
    assert all(len(set(shown)) == len(shown) for shown in seen)


def test_with_the_prompt_hidden_equal_pairs_of_two_prompts_are_one(apply):
    def repeat(folder):
        for method in ("alpha", "beta"):
            shutil.copy(folder / method / "p1.png", folder / method / "p2.png")

    study = opened(apply(repeat))
    assert study.deck_size == 2
    study = apply(repeat, criteria={"looks": {"question": "Which is prettier?", "show_prompt": False}})
    study.refresh_from_db()
    assert study.deck_size == 1


def test_blind_rated_images_of_a_prompt_have_one_size_and_shape(apply, visitor):
    def sizes(size):
        return lambda folder: picture("beta", 1, size).save(folder / "beta/p1.png")

    with pytest.raises(UserError, match=r"In 1 set the images differ in shape.*p1 \(alpha 48×48, beta 48×96\)"):
        opened(apply(sizes((48, 96)), **RATING))
    opened(apply(sizes((800, 800)), **RATING, image_size=None))
    rater = visitor().join()
    assert [fetch(rater, url).size for card in rater.hand()["cards"] for url in card["images"]] == [(512, 512)] * 4


def test_blind_a_method_that_joins_a_rating_study_after_votes_takes_the_size_of_the_others(apply, visitor):
    def enlarge(folder):
        picture("alpha", 1, (600, 600)).save(folder / "alpha/p1.png")

    keys = RATING | {"prompts": 1, "image_size": None}
    opened(apply(enlarge, methods=1, **keys))
    visitor().join().work(lambda shown: ["2"])
    apply(enlarge, methods=2, **keys)
    rater = visitor().join()
    assert [fetch(rater, url).size for card in rater.hand()["cards"] for url in card["images"]] == [(600, 600)] * 2


def test_sample_n_meets_sample_n_and_a_lacking_one_can_follow_after_votes(apply, visitor):
    keys = {"voting": {"samples": 3}}
    study = opened(apply(lambda folder: (folder / "beta/p2_2.png").unlink(), **keys))
    assert availability.missing(study) == {"alpha": {}, "beta": {"absent": 1}}
    assert "beta has 5 of 6 images, at 3 a prompt (1 absent)." in [found.text for found in readiness.findings(study)]
    for item in study.items.all():
        shown = [slot.image for slot in item.slots.order_by("slot")]
        assert shown == [output(method, item.prompt.key, item.sample) for method in ("alpha", "beta")]
    assert study.deck_size == 5
    visitor().join().answer("left")
    assert statuses(apply(**keys)) == ["live"] * 6
    with pytest.raises(UserError, match="images of “beta” for prompt p1 cannot change"):
        apply(lambda folder: (folder / "beta/p1_0.png").unlink(), **keys)


def test_balanced_every_prompt_is_dealt_before_any_second_sample(apply, visitor):
    opened(apply(prompts=16, voting={"samples": 3, "max_votes_per_rater": 8}, image_size=64))
    prompts = [card["prompt"] for _ in range(2) for card in visitor().join().hand()["cards"]]
    assert len(set(prompts)) == len(prompts) == 16


def test_the_methods_of_a_rating_study_are_dealt_the_same_prompts(apply, visitor):
    opened(apply(prompts=30, voting={"max_votes_per_rater": 10}, image_size=64, **RATING))
    seen = []
    visitor().join().work(lambda shown: seen.extend(shown) or ["1"])
    assert len(seen) == 10 and len({prompt for _, prompt in seen}) == 5


def test_the_number_of_samples_can_change_before_votes(apply, visitor, media):
    study = opened(apply(voting={"samples": 3}))
    rater = visitor().join()
    (card, *_) = rater.hand()["cards"]
    file = media.parent / "trial/study.toml"
    for voting, items in (("samples = 2", 4), ("samples = 3\ngrid = true", 2), ("samples = 1", 2)):
        text = file.read_text()
        file.write_text(text.replace("samples = 3", voting))
        applying.apply(studyfile.read(file))
        file.write_text(text)
        assert statuses(study) == ["live"] * items
        assert stored_files(media)["renditions"] == 2 * items
    assert (Output.objects.count(), Image.objects.count()) == (4, 12)
    assert rater.send(card["trial"], "left") == "gone"
    study.refresh_from_db()
    assert any("raise voting.samples" in found.text for found in readiness.findings(study))


def test_blind_grids_have_one_size_and_show_the_samples_in_reading_order(apply, visitor):
    def enlarge(folder):
        for sample in range(4):
            picture("beta", 1, sample=sample).resize((600, 600), 0).save(folder / f"beta/p1_{sample}.png")

    opened(apply(enlarge, prompts=1, voting=GRID))
    rater = visitor().join()
    ((first, second),) = [[fetch(rater, url) for url in card["images"]] for card in rater.hand()["cards"]]
    assert first.size == second.size == (104, 104) and first.info == second.info
    for grid in (first, second):
        corners = [grid.getpixel((x + 3, y + 3))[2] for y in (0, 56) for x in (0, 56)]
        assert corners == pytest.approx([22, 40, 80, 120], abs=6)
        assert grid.getpixel((52, 20)) == pytest.approx(renditions.SURROUND, abs=6)


def test_a_grid_needs_all_its_samples_in_one_shape(apply):
    with pytest.raises(UserError, match=r"prompt p1 \(alpha 48×48, beta 48×48, beta 48×96\)"):
        opened(apply(lambda folder: picture("beta", 1, (48, 96)).save(folder / "beta/p1_3.png"), voting=GRID))
    with pytest.raises(UserError, match="No prompt has all 4 usable images for a grid from both methods"):
        opened(apply(lambda folder: [path.unlink() for path in folder.glob("beta/*_3.png")], voting=GRID))


def test_an_image_that_may_not_be_shown_is_in_no_grid(apply):
    study = apply(lambda folder: Pillow.new("RGB", (48, 48)).save(folder / "beta/p1_2.png"), voting=GRID, prompts=3)
    assert [item.prompt.key for item in opened(study).items.order_by("prompt")] == ["p2", "p3"]
    Image.objects.update(unsafe=False)
    flagged = output("alpha", "p2", 3)
    Image.objects.filter(pk=flagged.pk).update(unsafe=True)
    assert shareable.shareable_grids(study).count() == 3
    study = apply(voting=GRID, prompts=3, safety_check=True)
    assert statuses(study) == ["withheld", "live"]  # The first prompt's new image has not been screened.
    assert availability.missing(study) == {"alpha": {"flagged": 1}, "beta": {"unscreened": 1}}
    reviews.review(study, flagged, withdrawn=False)
    assert statuses(study) == ["live", "live"]


def test_reports_and_rulings_on_a_grid_reach_the_images_inside(apply, visitor):
    study = opened(apply(voting=GRID, prompts=1, methods=3))
    rater, other = visitor().join(), visitor().join()
    (card, *_), held = rater.hand()["cards"], other.hand()["cards"]
    red = fetch(rater, card["images"][0]).getpixel((24, 24))[0]
    method = ("alpha", "beta", "gamma")[round((red - 40) / 50)]
    inside = [output(method, "p1", sample) for sample in range(4)]
    assert rater.send(card["trial"], "report_left") == "stored"
    assert set(shareable.awaiting_review(study)) == {image.pk for image in inside}
    assert shareable.shareable_grids(study).count() == 2
    (rest,) = rater.hand()["cards"]
    assert card["images"][0] not in rest["images"]

    reviews.review(study, inside[2], withdrawn=True)
    assert sorted(statuses(study)) == ["live", "withheld", "withheld"]
    assert sorted(other.send(each["trial"], "left") for each in held) == ["gone", "gone", "stored"]
    grid = study.items.of_methods(study.methods.filter(name=method))[0].slots.get(method__name=method).image
    reviews.review(study, grid, withdrawn=False)
    assert statuses(study) == ["live"] * 3 and not ImageReport.objects.filter(reviewed=False).exists()
    assert shareable.shareable_grids(study).count() == 3


def test_a_grid_that_another_study_imports_is_an_ordinary_image_there(apply, tmp_path):
    grid = opened(apply(voting=GRID)).items.first().slots.first().image
    file = write_study(tmp_path / "other", slug="other", prompts=1, image_size=64)
    (file.parent / "alpha/p1.png").write_bytes(storage.read(grid.path))
    other = opened(applying.apply(studyfile.read(file)).study)
    reviews.review(other, grid, withdrawn=True)
    assert statuses(other) == ["withheld"]


def test_deleted_is_gone_also_from_grids(apply, visitor, media):
    study = opened(apply(voting=GRID))
    rater = visitor().join()
    before = {card["prompt"]: card["images"] for card in rater.hand()["cards"]}["scene number 1"]
    old = [output("beta", "p1", 3).path, study.items.get(prompt__key="p1").slots.get(slot=1).image.path]
    apply(lambda folder: picture("gamma", 1).save(folder / "beta/p1_3.png"), voting=GRID)
    assert not any((media / path).exists() for path in old)
    assert [rater.client.get(url).status_code for url in before] == [404, 404]
    assert (stored_files(media)["originals"], stored_files(media)["renditions"]) == (16 + 4, 4)
    copies.delete_study(study)
    assert not stored_files(media)


def test_a_reference_is_shown_whole_and_frozen_by_votes(apply, visitor, media):
    def photo(method):
        return lambda folder: picture(method, 1, (30, 90)).save(folder / "photos/p1.png")

    def references(rater):
        return {card["prompt"]: card["reference"] for card in rater.hand()["cards"]}

    study = opened(apply(photo("gamma"), **EDIT))
    rater = visitor().join()
    first = references(rater)["scene number 1"]
    assert fetch(rater, first).size == (35, 104) and identify(rater.client.get(first).content) == ("gamma", 1)
    apply(photo("delta"), **EDIT)
    second = references(rater)["scene number 1"]
    assert rater.client.get(first).status_code == 404 and identify(rater.client.get(second).content) == ("delta", 1)
    assert stored_files(media) == {"originals": 6, "renditions": 6}
    study.refresh_from_db()
    assert all(storage.read(path) for path in availability.rendition_paths(study))
    assert len(availability.rendition_paths(study)) == 6

    rater.work(lambda shown: ["left"], most=1)
    with pytest.raises(UserError, match="the reference of prompt p1 cannot be changed"):
        apply(photo("gamma"), **EDIT)
    with pytest.raises(UserError, match="the reference of prompt p1 cannot be changed"):
        pools.edit_prompt(study.pool.prompts.get(key="p1"), reference_id=None)
    assert identify(rater.client.get(second).content) == ("delta", 1)
    reviews.review(study, study.pool.prompts.get(key="p1").reference, withdrawn=True)
    assert statuses(study) == ["withheld", "live"] and shareable.shareable_references(study).count() == 1
    copies.delete_study(study, with_votes=True)
    assert not stored_files(media)


def test_a_prompt_without_its_reference_waits_for_one(apply, visitor):
    def photo(folder):
        picture("kappa", 3).save(folder / "photos/p3.png")

    study = opened(apply(**EDIT))
    visitor().join().answer("left")
    states.pause_study(apply(prompts=3, **EDIT))
    assert (len(statuses(study)), availability.without_reference(study)) == (2, 1)
    with pytest.raises(UserError, match="“edit” shows a reference photo, and there is none for 1 prompt: p3"):
        opened(study)
    assert statuses(opened(apply(photo, prompts=3, **EDIT))) == ["live"] * 3


def test_asking_for_the_reference_later_leaves_no_item_without_it(apply):
    study = opened(apply(photos="photos"))
    assert not study.items.exclude(reference=None).exists()
    apply(**EDIT)
    assert statuses(study) == ["live"] * 2 and not study.items.filter(reference=None).exists()


def test_a_retired_comparison_keeps_its_items_and_gets_no_more(apply, visitor):
    study = opened(apply(methods=3, baseline="alpha"))
    visitor().join().finish()
    methods.set_retired(study, ("beta", "alpha"), True)
    study = apply(methods=3, baseline="alpha", prompts=3, retired=[["beta", "alpha"]])
    study.refresh_from_db()
    assert [each.items.count() for each in study.comparisons.order_by("-retired")] == [2, 3]
    assert study.deck_size == 3
    methods.set_retired(study, ("beta", "alpha"), False)
    study.refresh_from_db()
    assert study.deck_size == 6


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_the_files_are_those_of_the_deck_and_show_the_outputs(apply, media, seed):
    chance, folder = random.Random(seed), media.parent / "trial"
    checks = {"count": 1, "exclude_after": 1}
    study = opened(apply(voting={"samples": 3}, methods=3, image_size=64, checks=checks, photos="photos"))
    document = tomllib.loads((folder / "study.toml").read_text())
    for step in range(8):
        change = chance.choice(["design", "design", "image", "photo", "ruling"])
        if change == "design":
            samples, arms = chance.randint(1, 3), chance.randint(1, 3)
            shown = {"show_prompt": chance.random() < 0.7, "show_reference": chance.random() < 0.5}
            document["criteria"] = {"a": (RATING["criteria"]["fit"] if arms == 1 else {"question": "?"}) | shown}
            grid = samples > 1 and chance.random() < 0.6
            document["voting"] = {"samples": samples, "methods_per_trial": arms, "grid": grid}
        elif change == "ruling":
            reviews.review(study, output("alpha", chance.choice(["p1", "p2"])), withdrawn=chance.random() < 0.6)
        else:
            name = "photos/p2.png" if change == "photo" else f"beta/p1_{chance.randrange(3)}.png"
            picture("iota", 100 + step).save(folder / name)
        (folder / "study.toml").write_text(tomlkit.dumps(document))
        study = applying.apply(studyfile.read(folder)).study
        study.refresh_from_db()

        files = {str(path.relative_to(media)) for path in media.glob("[or]*/*/*")}
        originals, live = {image.path for image in Image.objects.all()}, study.items.filter(status="live")
        assert originals | availability.paths_of(study.salt, live) <= files
        assert files <= originals | availability.rendition_paths(study)
        assert not Image.objects.filter(candidates__draws=None, slots=None).exclude(
            id__in=study.pool.prompts.values("reference")
        )
        voting = study.rules.voting
        assert not live.filter(tiles.showing(study.reviews.filter(withdrawn=True).values("image")))
        assert live.exclude(comparison=None).exists()
        for item in live.exclude(comparison=None):
            assert item.reference_id == (item.prompt.reference_id if study.rules.shows_reference else None)
            assert item.slots.count() == voting.methods_per_trial
            for slot in item.slots.all():
                numbers = range(voting.samples) if voting.grid else [item.sample]
                wanted = [output(slot.method.name, item.prompt.key, number).pk for number in numbers]
                assert tiles.images_in(item, slot.slot) == wanted
