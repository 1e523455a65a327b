"""Each pair is sized for itself, and shapes that would tell the methods apart keep a study from opening."""

import io

import pytest
import tomlkit
from PIL import Image

from study.actions import applying, states
from study.config import studyfile
from study.errors import UserError
from study.media import renditions, storage
from study.queries import canvas
from tests.support.folders import picture, stored_files, write

pytestmark = pytest.mark.django_db

SQUARE, PORTRAIT, LANDSCAPE, BANNER = (64, 64), (40, 80), (80, 40), (2000, 400)


@pytest.fixture
def apply(tmp_path):
    def apply(sizes, **keys):
        """`sizes` holds each method's, prompt by prompt."""
        for method, each in sizes.items():
            write(tmp_path / method, {f"p{n}.png": picture(f"{method}{n}", size) for n, size in enumerate(each, 1)})
        rows = [f"p{n},text {n}" for n in range(1, len(sizes["a"]) + 1)]
        methods = {name: {"kind": "import", "folder": name} for name in sizes}
        document = {"slug": "s", "prompts": "p.csv", "methods": methods} | keys
        write(tmp_path, {"p.csv": "\n".join(["id,prompt", *rows]), "study.toml": tomlkit.dumps(document)})
        return applying.apply(studyfile.read(tmp_path)).study

    return apply


def shown(study):
    """By prompt id, each image's size and whether it has a grey border."""
    study.refresh_from_db()
    found = {}
    for item in study.items.filter(status="live").exclude(comparison=None).order_by("id"):
        for slot in item.slots.order_by("slot"):
            data = storage.read(renditions.path_of(study.salt, slot.image_id, item.width, item.height))
            image = Image.open(io.BytesIO(data))
            corner, centre = image.getpixel((0, 0)), image.getpixel((image.width // 2, image.height // 2))
            found.setdefault(item.prompt.key, []).append((image.size, corner != centre))
    return found


def test_each_pair_has_the_size_of_its_own_smaller_image(apply):
    study = apply({"a": [BANNER, PORTRAIT, (900, 900), (600, 603)], "b": [BANNER, PORTRAIT, (700, 700), (600, 600)]})
    states.open_study(study)
    sizes = {"p1": (1024, 205), "p2": (256, 512), "p3": (700, 700), "p4": (600, 600)}
    assert shown(study) == {key: [(size, False)] * 2 for key, size in sizes.items()}
    assert canvas.telltale(study) == []
    assert "was 40×80 to 900×900 pixels for a; 40×80 to 2000×400 pixels for b." in canvas.native_sizes(study)


MIXED = {"a": [SQUARE, PORTRAIT, PORTRAIT], "b": [SQUARE, SQUARE, LANDSCAPE]}


def test_pairs_that_differ_in_shape_are_listed_until_the_study_says_how_to_fit_them(apply, media):
    study = apply(MIXED)
    with pytest.raises(UserError, match=r"prompt p2 \(a 40×80, b 64×64\) and prompt p3 .*fit = \"crop\""):
        states.open_study(study)
    states.open_study(apply(MIXED, fit="crop"))
    assert shown(study) == {
        "p1": [((512, 512), False)] * 2,
        "p2": [((362, 512), False)] * 2,
        "p3": [((512, 512), False)] * 2,
    }
    assert canvas.telltale(study) == []
    assert (
        canvas.shown_sizes(study)
        == "362×512 or 512×512 pixels (the images of 2 pairs cropped at the centre to one shape)"
    )
    apply(MIXED, fit="pad")
    assert [[border for _, border in pair] for pair in shown(study).values()] == [
        [False, False],
        [True, False],
        [True, True],
    ]
    assert "grey borders tell the methods apart" in canvas.telltale(study)[0]
    assert stored_files(media) == {"originals": 6, "renditions": 6}


def test_leaving_those_prompts_out_is_enough(apply):
    apply(MIXED)
    study = apply({method: sizes[:1] for method, sizes in MIXED.items()})
    states.open_study(study)
    assert study.deck_size == 1


def test_a_later_method_of_another_shape_waits_and_voted_pairs_stay(apply, visitor):
    sizes = {"a": [SQUARE] * 2, "b": [SQUARE] * 2}
    study = apply(sizes)
    states.open_study(study)
    visitor("s").join().answer("left")
    before = shown(study)
    sizes["c"] = [PORTRAIT] * 2
    assert shown(apply(sizes)) == before
    assert canvas.telltale(study) == ["Left out, because the images differ in shape: 4 pairs."]
    after = shown(apply(sizes, fit="crop"))
    assert after == {key: pair + [((362, 512), False)] * 4 for key, pair in before.items()}


def test_what_raters_have_voted_under_stays_when_the_key_changes(apply, visitor):
    study = apply(MIXED, fit="pad")
    states.open_study(study)
    visitor("s").join().answer("left")
    before = shown(study)
    for keys in ({}, {"fit": "crop"}):
        states.pause_study(apply(MIXED, **keys))
        states.open_study(study)
        assert shown(study) == before
    states.pause_study(apply(MIXED | {"c": [LANDSCAPE] * 3}, fit="crop"))
    with pytest.raises(UserError, match='Set fit = "pad", under which raters have voted'):
        states.open_study(study)


def test_an_import_and_its_opening_decode_each_image_once(apply, monkeypatch):
    study = apply({"a": [SQUARE], "b": [SQUARE]})
    monkeypatch.setattr("study.media.originals.picture", None)
    states.open_study(study)
    assert shown(study) == {"p1": [((512, 512), False)] * 2}
