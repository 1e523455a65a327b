import io
import math

import pytest
from PIL import Image

from study.actions import raters
from study.errors import UserError
from tests.support.exports import ALL_CHOICES, vote
from tests.support.studies import identify


def preferred_first(row):
    """As diffusers' train_diffusion_dpo.py takes a row: it swaps the images only where label_0 is 0."""
    return (row["jpg_1"], row["jpg_0"]) if row["label_0"] == 0 else (row["jpg_0"], row["jpg_1"])


def test_the_preferred_image_is_the_one_that_the_rater_chose(make_study, visitor, exported, load_dataset, monkeypatch):
    monkeypatch.setattr("study.publish.exports.pictures.BATCH_ROWS", 7)
    monkeypatch.setattr("study.publish.exports.shards.SHARD_BYTES", 1)
    study = make_study(methods=3, voting=ALL_CHOICES)
    cast = vote(visitor, 4)[:-18]
    raters.exclude(study.raters.latest("id"), "careless")
    out = exported(study, "dpo")
    dataset = load_dataset(out)
    rows = [*dataset["train"], *dataset["validation"]]

    chosen = [
        ((left, prompt), (right, prompt)) if choice == "left" else ((right, prompt), (left, prompt))
        for left, right, prompt, choice in cast
        if choice in ("left", "right")
    ]
    assert len(chosen) < len(cast)
    assert sorted(tuple(map(identify, preferred_first(row))) for row in rows) == sorted(chosen)
    assert {row["label_0"] for row in rows} == {0.0, 1.0}
    for row in rows:
        assert [identify(row[f"jpg_{side}"]) for side in "01"] == [
            (row[f"model_{side}"], int(row["caption"].split()[-1])) for side in "01"
        ]
        assert row["label_0"] + row["label_1"] == 1
        assert row["best_image_uid"] == row[f"image_{int(row['label_1'])}_uid"]
    assert [dataset["train"].features[name].dtype for name in ("jpg_0", "label_0")] == ["binary", "float64"]
    assert len(list(out.glob("data/train-*.parquet"))) > 1


def test_no_text_is_in_both_splits(make_study, visitor, exported, load_dataset):
    study = make_study(texts=[f"text {number % 16}" for number in range(32)])
    visitor().join().finish()
    dataset = load_dataset(exported(study, "dpo"))
    train, validation = set(dataset["train"]["caption"]), set(dataset["validation"]["caption"])
    assert (len(train), len(validation), train & validation) == (14, 2, set())


def test_attention_checks_are_left_out(make_study, visitor, exported, load_dataset):
    study = make_study(prompts=8, checks={"count": 2, "exclude_after": 2}, voting={"max_votes_per_rater": 8})
    rater, checks = visitor().join(), 0
    while rater.trial:
        (_, left), (_, right) = rater.sides()
        checks += left != right
        rater.answer("left" if f"scene number {left}<" in rater.page else "right")
    assert checks == 2
    assert sum(load_dataset(exported(study, "dpo")).num_rows.values()) == 6


def test_only_ties_is_an_error_that_says_so(make_study, visitor, exported):
    study = make_study(voting=ALL_CHOICES)
    visitor().join().answer("tie")
    with pytest.raises(UserError, match="Left out: 1 vote for a tie"):
        exported(study, "dpo")


def test_dpo_steps_on_the_small_model_learn_the_preference(make_study, visitor, exported, load_dataset):
    import copy

    import numpy as np
    import torch
    from diffusers import DiffusionPipeline

    from generation import revisions

    study = make_study(prompts=4)
    visitor().join().finish("beta")
    rows = list(load_dataset(exported(study, "dpo"), split="train"))
    model = "diptych/shapes"
    pipeline = DiffusionPipeline.from_pretrained(revisions.folder_of(model))
    side = pipeline.unet.config.sample_size * pipeline.vae_scale_factor
    winners, losers = zip(*map(preferred_first, rows), strict=True)
    pictures = [Image.open(io.BytesIO(data)).convert("RGB").resize((side, side)) for data in winners + losers]
    torch.manual_seed(0)
    with torch.no_grad():
        encoded = pipeline.vae.encode(torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 127.5 - 1)
        latents = (encoded.latent_dist.sample() if "latent_dist" in encoded else encoded.latents).float()
        latents *= pipeline.vae.config.scaling_factor
        text = pipeline.encode_prompt([row["caption"] for row in rows] * 2, "cpu", 1, False)[0]
    noise = torch.randn_like(latents[: len(rows)]).repeat(2, 1, 1, 1)
    times = torch.full([len(latents)], 500)
    noisy = pipeline.scheduler.add_noise(latents, noise, times)
    predicts_noise = pipeline.scheduler.config.prediction_type == "epsilon"
    target = noise if predicts_noise else pipeline.scheduler.get_velocity(latents, noise, times)

    def gap(unet):
        won, lost = (unet(noisy, times, text).sample - target).square().mean([1, 2, 3]).chunk(2)
        return won - lost

    reference = gap(copy.deepcopy(pipeline.unet)).detach()
    optimiser, losses = torch.optim.AdamW(pipeline.unet.parameters(), lr=1e-5), []
    for _ in range(4):
        loss = -torch.nn.functional.logsigmoid(500 * (reference - gap(pipeline.unet))).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert {identify(data)[0] for data in winners} == {"beta"}
    assert losses[0] == pytest.approx(math.log(2), abs=1e-3)
    assert losses[-1] < losses[0] - 0.01
