import pytest
import torch
from diffusers import DiffusionPipeline
from safetensors.torch import save_file

from generation.contract import ModelUnavailable, Prompt
from generation.recipes import pin, plan

SMALL = {"width": 16, "height": 16}


def save_lora(pipeline, part, path, seed=0):
    generator, weights = torch.Generator().manual_seed(seed), {}
    for name, layer in getattr(pipeline, part).named_modules():
        if name.endswith(("to_q", "to_v")):
            weights[f"{part}.{name}.lora_A.weight"] = torch.randn(2, layer.in_features, generator=generator)
            weights[f"{part}.{name}.lora_B.weight"] = torch.randn(layer.out_features, 2, generator=generator)
    save_file(weights, path)
    return str(path)


@pytest.mark.parametrize("part", ["unet", "transformer"])
def test_a_lora_matches_the_stock_pipeline_and_leaves_the_base_model_alone(sd14, tiny, draw, gap, tmp_path, part):
    model, settings = sd14 if part == "unet" else tiny("flux-dev"), {"guidance": 3} | SMALL
    pipeline = DiffusionPipeline.from_pretrained(model)
    before = draw("sample", model, "a dog", **settings).image
    path = save_lora(pipeline, part, tmp_path / "pytorch_lora_weights.safetensors")
    ours = draw(
        "sample", model, "a dog", lora=path if part == "unet" else str(tmp_path), lora_scale=0.5, **settings
    ).image
    pipeline.load_lora_weights(path, adapter_name="own")
    pipeline.set_adapters("own", 0.5)
    generator = torch.Generator().manual_seed(0)
    assert (
        gap(ours, pipeline("a dog", num_inference_steps=3, guidance_scale=3, generator=generator, **SMALL)[0][0]) <= 1
    )
    assert gap(ours, before) > 3
    assert gap(draw("sample", model, "a dog", **settings).image, before) == 0


def test_a_lora_for_another_model_is_refused(sd14, tiny, stock, draw, tmp_path):
    path = save_lora(stock(tiny("flux-dev")), "transformer", tmp_path / "flux.safetensors")
    with pytest.raises(ModelUnavailable, match="none of its weights fit"):
        draw("sample", sd14, "a dog", lora=path)


def test_a_lora_that_is_trained_further_is_another_recipe_and_not_the_pinned_method(sd14, stock, tmp_path):
    settings = {"model": sd14, "lora": save_lora(stock(sd14), "unet", tmp_path / "own.safetensors")}
    pinned, recipe = pin("sample", settings), plan("sample", settings, Prompt("a dog"))
    assert pin("sample", settings, pinned) == pinned
    save_lora(stock(sd14), "unet", tmp_path / "own.safetensors", seed=1)
    assert plan("sample", settings, Prompt("a dog")) != recipe
    with pytest.raises(ModelUnavailable, match="have revision"):
        pin("sample", settings, pinned)
