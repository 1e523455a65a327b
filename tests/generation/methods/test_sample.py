import shutil

import diffusers
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

from generation.contract import Cancelled, ModelUnavailable, Prompt
from generation.painter import Painter
from generation.recipes import plan
from generation.settings import SCHEDULERS

TEXT = "A red car and a blue dog."


def reference(pipeline, seed=0, **options):
    generator = torch.Generator().manual_seed(seed)
    return pipeline(TEXT, num_inference_steps=3, generator=generator, **{"guidance_scale": 7.5} | options).images[0]


@pytest.mark.parametrize("guidance", [7.5, 1, 0])
def test_matches_the_diffusers_pipeline(sd, stock, draw, gap, guidance):
    ours = draw("sample", sd, TEXT, seed=7, guidance=guidance).image
    assert gap(ours, reference(stock(sd), 7, guidance_scale=guidance)) <= 1
    assert gap(ours, reference(stock(sd), 8, guidance_scale=guidance)) > 20


def test_size_and_negative_prompt_match_the_diffusers_pipeline(sd14, stock, draw, gap):
    options = {"width": 40, "height": 16, "negative_prompt": "green cat"}
    assert gap(draw("sample", sd14, TEXT, **options).image, reference(stock(sd14), **options)) <= 1


@pytest.mark.parametrize("name", SCHEDULERS)
def test_each_scheduler_matches_the_diffusers_pipeline(sd14, stock, draw, gap, name):
    scheduler = getattr(diffusers, SCHEDULERS[name]).from_config(stock(sd14).scheduler.config)
    pipeline = diffusers.StableDiffusionPipeline(**stock(sd14).components | {"scheduler": scheduler})
    drawn = draw("sample", sd14, TEXT, scheduler=name)
    assert drawn.details["scheduler"] == SCHEDULERS[name]
    assert gap(drawn.image, reference(pipeline)) <= 1


def test_provenance_gives_the_effective_settings(sd14, draw):
    details = draw("sample", sd14, TEXT).details
    expected = {"scheduler": "PNDMScheduler", "steps": 3, "timesteps": 4, "width": 24, "height": 24, "guidance": 7.5}
    assert details.items() >= expected.items()
    assert details["versions"]["diffusers"] == diffusers.__version__


@pytest.mark.parametrize(("words", "truncated"), [(22, False), (23, True)])
def test_truncation_is_recorded(sd14, draw, words, truncated):
    assert draw("sample", sd14, "dog " * words, steps=1).details["truncated"] is truncated


def test_other_pipelines_record_truncation(tiny, draw):
    short, long = (draw("sample", tiny("sdxl"), "dog " * words, steps=1, guidance=1).details for words in (22, 23))
    assert (short["pipeline"], short["truncated"], long["truncated"]) == ("StableDiffusionXLPipeline", False, True)


def test_other_pipelines_stop_between_steps(tiny):
    answers = iter([False] * 5)
    recipe = plan("sample", {"model": tiny("sdxl"), "steps": 50, "guidance": 5}, Prompt(TEXT))
    with pytest.raises(Cancelled):
        next(Painter().draw([(recipe, 0)], cancelled=lambda: next(answers, True)))


def test_other_methods_refuse_other_pipelines(tiny, draw):
    with pytest.raises(ModelUnavailable, match="built like Stable Diffusion 1 or 2"):
        draw("composable", tiny("sdxl"), TEXT, guidance=5)


def test_a_t5_tokenizer_without_its_vocabulary_is_refused(tiny, draw, tmp_path):
    copy = shutil.copytree(tiny("flux-dev"), tmp_path / "model")
    (copy / "tokenizer_2" / "tokenizer.json").unlink()
    with pytest.raises(ModelUnavailable, match="no vocabulary"):
        draw("sample", str(copy), TEXT, guidance=1)


def test_an_image_encoder_that_lacks_weights_is_refused(sd21, stock, draw, tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    encoder = CLIPVisionModelWithProjection(CLIPVisionConfig(**sizes))
    diffusers.StableDiffusionPipeline(**stock(sd21).components | {"image_encoder": encoder}).save_pretrained(tmp_path)
    path = tmp_path / "image_encoder" / "model.safetensors"
    save_file({name: value for name, value in load_file(path).items() if "norm1" not in name}, path)
    with pytest.raises(ModelUnavailable, match="lacks 2 of the weights"):
        draw("sample", str(tmp_path), TEXT)
