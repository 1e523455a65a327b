import io
import json

import pytest
from huggingface_hub import DatasetCard
from PIL import Image

from study.errors import UserError
from study.models import Candidate, Method, Pool
from study.publish.exports import export
from study.queries.results import results
from tests.support.exports import ALL_CHOICES, everything, vote
from tests.support.studies import identify


def png(image):
    image.save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def test_datasets_opens_every_table_and_decodes_the_images(make_study, visitor, exported, load_dataset, monkeypatch):
    monkeypatch.setattr("study.publish.exports.pictures.BATCH_PIXELS", 5 * 48 * 48)
    monkeypatch.setattr("study.publish.exports.shards.SHARD_BYTES", 1)
    study = make_study(voting=ALL_CHOICES)
    cast = vote(visitor, 2)
    out = exported(study, "hf")
    images = load_dataset(out, "images", split="train")
    shown = {row["id"]: identify(png(row["image"])) for row in images}
    assert len(images) == len(shown) == 12
    assert len(list(out.glob("images/*.parquet"))) == 3
    votes = load_dataset(out, split="train")
    assert [(shown[row["left_image"]], shown[row["right_image"]], row["choice"]) for row in votes] == [
        ((left, prompt), (right, prompt), choice) for left, right, prompt, choice in cast
    ]
    assert list(load_dataset(out, "prompts", split="train")["id"]) == [f"p{number}" for number in range(1, 7)]
    outputs = load_dataset(out, "outputs", split="train")
    assert [shown[row["image"]] for row in outputs] == [(row["method"], int(row["prompt"][1:])) for row in outputs]


@pytest.mark.filterwarnings("ignore:.*deprecated")  # mlcroissant's own use of pandas and rdflib
def test_mlcroissant_validates_and_reads_it(make_study, visitor, exported):
    import mlcroissant

    study = make_study(voting=ALL_CHOICES)
    cast = vote(visitor, 1)
    dataset = mlcroissant.Dataset(exported(study, "hf") / "croissant.json")
    assert not dataset.metadata.issues.errors
    assert [row["votes/choice"].decode() for row in dataset.records("votes")] == [choice for *_, choice in cast]
    images = [row["images/image"] for row in dataset.records("images")]
    assert all(isinstance(image, Image.Image) for image in images)
    assert len({identify(png(image)) for image in images}) == 12
    assert [len(list(dataset.records(table))) for table in ("prompts", "outputs")] == [6, 12]


def test_the_card_gives_protocol_results_and_sources(make_study, visitor, exported):
    study = make_study(question="Which is calmer?", recruitment="Volunteers, unpaid", voting=ALL_CHOICES)
    vote(visitor, 3)
    Pool.objects.update(source="Written by the authors", licence="CC0")
    card = DatasetCard.load(exported(study, "hf") / "README.md")
    assert [config["config_name"] for config in card.data["configs"]] == ["votes", "images", "prompts", "outputs"]
    (found,) = results(study).to_dict()["comparisons"]
    for expected in (
        "18 side-by-side votes by 3 simulated raters on 2 text-to-image methods and 6 prompts",
        f"| alpha | beta | {' | '.join(f'{found[key] / 0.18:.1f}' for key in ('wins', 'ties', 'losses'))} |",
        f"| {found['overall_win_rate']:.1%} |",
        *("Which is calmer?", "Volunteers, unpaid", "“Equally good” or “Both bad”"),
        *("Written by the authors", "CC0", "The votes are simulated"),
    ):
        assert expected in card.text


def test_the_datasets_credit_comes_from_the_study_file_or_is_asked_for(make_study, visitor, tmp_path):
    import mlcroissant

    credit = {"license": "CC-BY-4.0", "url": "https://example.org/votes", "creator": "The Example Lab"}
    notes = {}
    for slug, keys in (("credited", credit), ("bare", {"url": credit["url"]})):
        study = make_study(slug=slug, **keys)
        visitor(slug).join().finish()
        notes[slug] = " ".join(export(study, "hf", tmp_path / f"{slug}-dataset").notes)
    metadata = mlcroissant.Dataset(tmp_path / "credited-dataset" / "croissant.json").metadata
    assert (metadata.license, metadata.url, metadata.creators[0].name) == (
        ["CC-BY-4.0"],
        credit["url"],
        credit["creator"],
    )
    assert DatasetCard.load(tmp_path / "credited-dataset" / "README.md").data["license"] == "cc-by-4.0"
    assert "lacks the license and creator" in notes["bare"] and "lacks" not in notes["credited"]


def test_provenance_goes_out_without_the_researchers_paths(make_study, visitor, exported, load_dataset):
    study = make_study()
    visitor().join().finish()
    made = {"model": "/home/private/models/tuned", "seed": 3, "text": "/imagine a cat", "versions": {"torch": "2.13"}}
    Candidate.objects.update(provenance=made)
    Method.objects.filter(name="alpha").update(
        kind="sample", settings={"model": r"C:\private\tuned"}, revision="abc123"
    )
    Method.objects.filter(name="beta").update(settings={"folder": "../private/run", "description": "Our own method"})
    out = exported(study, "hf")
    assert b"private" not in everything(out)
    assert json.loads(load_dataset(out, "outputs", split="train")[0]["provenance"]) == made | {"model": "tuned"}
    for expected in ("| model | tuned |", "| revision | abc123 |", "2.13", "Our own method"):
        assert expected in (out / "README.md").read_text()


def test_a_study_without_votes_is_refused(make_study, exported):
    with pytest.raises(UserError, match="needs votes"):
        exported(make_study(), "hf")
