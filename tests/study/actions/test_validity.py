"""The ten rules that keep a study valid, as a rater or a researcher would notice their breach."""

import io
import json
from collections import Counter

import pytest
from django.apps import apps
from django.core import serializers
from django.db.models import ProtectedError
from PIL import Image, PngImagePlugin
from scipy.stats import binomtest

from study.actions import applying, copies, raters, reviews, states
from study.config import studyfile
from study.errors import UserError
from study.media import storage
from study.models import Item, Rater, Trial
from study.queries.caveats import caveats
from study.queries.results import results
from study.queries.votes import votes_frame
from tests.support.studies import picture, write_study


def apply(path):
    return applying.apply(studyfile.read(path)).study


def opened(path):
    study = apply(path)
    states.open_study(study)
    return study


@pytest.fixture
def file(db, tmp_path):
    return write_study(tmp_path)


@pytest.mark.parametrize(("size", "telltale"), [((96, 64), True), ((96, 96), False), ((201, 200), False)])
def test_blind_where_shapes_give_a_method_away_the_paper_is_told(file, size, telltale):
    for number in range(1, 7):
        picture("beta", number, size).save(file.parent / f"beta/p{number}.png")
    replace_in(file, "slug =", 'fit = "pad"\nslug =')
    said = " ".join(caveats(opened(file)))
    assert ("Not fully blind: in alpha vs beta the images differ in shape" in said) == telltale


def test_blind_nothing_tells_the_methods_apart(file, visitor):
    note = PngImagePlugin.PngInfo()
    note.add_text("Software", "alpha-generator")
    for number in range(1, 7):
        picture("alpha", number, (700, 700)).save(file.parent / f"alpha/p{number}.png", pnginfo=note, dpi=(300, 300))
        (file.parent / f"beta/p{number}.png").unlink()
        picture("beta", number, (600, 590)).save(file.parent / f"beta/p{number}.jpg", comment="beta-generator")
    replace_in(file, "slug =", 'fit = "crop"\nslug =')
    study = opened(file)
    rater = visitor().join()
    received, looks = [json.dumps(rater.hand())], set()
    while rater.trial:
        received.append(rater.page + str(rater.response.headers) + str(rater.response.cookies))
        for url in rater.image_urls:
            response = rater.client.get(url)
            image = Image.open(io.BytesIO(response.content))
            headers = {name: value for name, value in response.headers.items() if name != "Content-Length"}
            looks.add((len(url), image.format, image.size, str(image.info), str(image.quantization), str(headers)))
            received.append(response.content.decode("latin-1"))
        rater.answer("left")
    assert len(looks) == 1
    assert "immutable" in headers["Cache-Control"]
    outputs = study.methods.get(name="alpha").outputs
    secrets = ["alpha", "beta", *(output.image.sha256[:12] for output in outputs.all())]
    assert not [secret for secret in secrets if secret in "".join(received)]
    assert storage.read(outputs.get(prompt__key="p1").image.path) == (file.parent / "alpha/p1.png").read_bytes()


def test_shuffled_sides_are_drawn_for_each_trial_and_recorded(make_study, visitor):
    study = make_study(prompts=10)
    on_the_left = {number: Counter() for number in range(1, 11)}
    for _ in range(24):
        rater = visitor().join()
        while rater.trial:
            (method, prompt), _ = rater.sides()
            on_the_left[prompt][method] += 1
            rater.prefer("beta")
    assert sum(len(sides) == 2 for sides in on_the_left.values()) >= 9
    assert binomtest(sum(sides["alpha"] for sides in on_the_left.values()), 240).pvalue > 1e-6
    (comparison,) = results(study).to_dict()["comparisons"]
    assert (comparison["a"], comparison["wins"], comparison["losses"]) == ("alpha", 0, 240)


def test_balanced_across_comparisons_prompts_and_simultaneous_raters(make_study, visitor):
    study = make_study(prompts=12, methods=3, voting={"max_votes_per_rater": 4})
    crowd = [visitor().join() for _ in range(9)]
    for _ in range(4):
        for rater in crowd:
            rater.answer("left")
    assert Counter(Trial.objects.votes().values_list("item", flat=True)) == Counter(
        study.items.values_list("id", flat=True)
    )


def test_balanced_nobody_sees_a_pair_twice_even_in_another_comparison(db, tmp_path, visitor):
    file = write_study(tmp_path, methods=3, compare=[["alpha", "beta"], ["alpha", "gamma"]])
    for number in (1, 2, 3):
        picture("beta", number).save(tmp_path / f"gamma/p{number}.png")
    opened(file)
    rater, seen = visitor().join(), []
    while rater.trial:
        seen.append(frozenset(rater.sides()))
        rater.answer("left")
    assert len(seen) == len(set(seen)) == 9


def test_balanced_abandoned_trials_go_back_into_the_deck(make_study, visitor):
    make_study(prompts=8, voting={"max_votes_per_rater": 4})
    visitor().join().hand()
    abandoned = set(Trial.objects.values_list("item", flat=True))
    visitor().join().finish()
    Rater.objects.update(holds_until=1)
    visitor().join().finish()
    assert set(Rater.objects.latest("id").trials.values_list("item", flat=True)) == abandoned
    assert set(Item.objects.values_list("dealt", flat=True)) == {1}


def test_identical_pairs_are_counted_and_not_shown(file, visitor):
    for number in (1, 2):  # The same pixels in another file.
        picture("alpha", number).save(file.parent / f"beta/p{number}.png", compress_level=0)
    study = opened(file)
    visitor().join().finish("alpha")
    assert set(votes_frame(study)["prompt"]) == {"p3", "p4", "p5", "p6"}
    (comparison,) = results(study).to_dict()["comparisons"]
    assert comparison["win_rate"] == 1
    assert comparison["identical_share"] == pytest.approx(1 / 3)
    assert comparison["overall_win_rate"] == pytest.approx(2 / 3 + 1 / 6)


def test_missing_images_leave_the_deck_and_are_reported(file, visitor):
    (file.parent / "beta/p3.png").unlink()
    Image.new("RGB", (48, 48)).save(file.parent / "alpha/p2.png")
    study = opened(file)
    rater = visitor().join()
    rater.hand()
    reviews.review(study, study.methods.get(name="beta").outputs.get(prompt__key="p1").image, withdrawn=True)
    rater.open()
    rater.finish()
    assert set(votes_frame(study)["prompt"]) == {"p4", "p5", "p6"}
    assert results(study).to_dict()["missing"] == {"alpha": {"blank": 1}, "beta": {"withdrawn": 1, "absent": 1}}


def test_once_and_for_good_a_vote_sent_again_changes_nothing(make_study, visitor):
    study = make_study()
    rater = visitor().join()
    assert rater.send(rater.trial, "left", ms=700) == "stored"
    stored = list(Trial.objects.values())
    assert [rater.send(rater.trial, choice, ms=5) for choice in ("left", "right", "skip")] == ["stored"] * 3
    states.close_study(study)
    assert rater.send(rater.trial, "right") == "stored"
    assert list(Trial.objects.values()) == stored
    assert votes_frame(study).select("choice", "response_ms").rows() == [("left", 700)]


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "change",
    [
        lambda file: replace_in(file, "slug =", 'question = "Which is prettier?"\nslug ='),
        lambda file: replace_in(file, "slug =", "checks = {count = 2, exclude_after = 1}\nslug ="),
        lambda file: replace_in(file, "slug =", 'compare = [["beta", "alpha"]]\nslug ='),
        lambda file: replace_in(file, "methods.beta", "methods.other"),
        lambda file: replace_in(file.parent / "prompts.csv", "number 4", "number: 4"),
        lambda file: replace_in(file.parent / "prompts.csv", '\np6,"scene number 6",even', ""),
        lambda file: picture("gamma", 2).save(file.parent / "beta/p2.png"),
    ],
    ids=["question", "exclusion rule", "comparison", "method", "prompt text", "prompt removed", "image"],
)
@pytest.mark.parametrize("voted", [False, True])
def test_frozen_from_the_first_vote_and_not_before(file, visitor, change, voted):
    study = opened(file)
    rater = visitor().join()
    if voted:
        rater.answer("left")
    before = everything_stored(but=("image", "candidate"))
    change(file)
    if voted:
        with pytest.raises(UserError, match="has votes"):
            apply(file)
    else:
        apply(file)
        rater.open()
        assert rater.finish().trial is None
        assert results(study).to_dict()["votes"] == study.pool.prompts.count()
    assert (everything_stored(but=("image", "candidate")) == before) == voted


def test_frozen_studies_can_grow_and_lose_nothing_by_accident(file, visitor):
    study = opened(file)
    rater = visitor().join().finish()
    apply(write_study(file.parent, prompts=8, methods=3))
    rater.open()
    rater.finish()
    assert results(study).to_dict()["votes"] == 24
    with pytest.raises(UserError, match="has votes"):
        copies.delete_study(study)
    with pytest.raises(ProtectedError):
        study.pool.prompts.first().delete()
    raters.exclude(Rater.objects.get(), "testing")
    assert (results(study).to_dict()["votes"], results(study).to_dict()["excluded"]) == (0, {"raters": 1, "votes": 24})
    raters.restore(Rater.objects.get())
    assert results(study).to_dict()["votes"] == 24


def everything_stored(but=()):
    models = [model for model in apps.get_models() if model._meta.model_name not in but]
    return serializers.serialize("json", [row for model in models for row in model.objects.order_by("pk")])


def test_anonymous_no_address_or_user_agent_is_kept_and_no_panel_id_reaches_the_votes(make_study, visitor, capfd):
    study = make_study(panel={"completion_code": "DONE"})
    rater = visitor(REMOTE_ADDR="203.0.113.77", HTTP_USER_AGENT="Telltale/9").join("?PROLIFIC_PID=person5f3a").finish()
    rater.open("no-such-page")
    kept = everything_stored() + "".join(capfd.readouterr())
    assert "203.0.113" not in kept and "Telltale" not in kept
    assert results(study).to_dict()["votes"] == 6
    assert "person5f3a" not in votes_frame(study).write_csv() + json.dumps(results(study).to_dict())
