import diffusers
import pytest
import torch
from transformers import CLIPTextModelWithProjection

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


@pytest.fixture(scope="module")
def sdxl(sd21, stock, tmp_path_factory):
    """A pipeline that the shared loop cannot drive."""
    base, folder = stock(sd21), tmp_path_factory.mktemp("sdxl")
    extras = {"addition_embed_type": "text_time", "addition_time_embed_dim": 4, "cross_attention_dim": 32}
    config = {key: value for key, value in base.unet.config.items() if not key.startswith("_")}
    width = 6 * 4 + base.text_encoder.config.projection_dim
    unet = diffusers.UNet2DConditionModel(**config | extras | {"projection_class_embeddings_input_dim": width})
    second = CLIPTextModelWithProjection(base.text_encoder.config)
    parts = base.vae, base.text_encoder, second, base.tokenizer, base.tokenizer, unet, base.scheduler
    diffusers.StableDiffusionXLPipeline(*parts).save_pretrained(folder)
    return str(folder)


def test_other_pipelines_are_called_as_they_are(sdxl, stock, draw, gap):
    drawn = draw("sample", sdxl, TEXT, seed=3)
    assert gap(drawn.image, reference(stock(sdxl), 3)) <= 1
    assert (drawn.details["pipeline"], drawn.details["truncated"]) == ("StableDiffusionXLPipeline", False)
    assert draw("sample", sdxl, "dog " * 30, steps=1).details["truncated"]


def test_other_pipelines_stop_between_steps(sdxl):
    answers = iter([False] * 5)
    with pytest.raises(Cancelled):
        next(
            Painter().draw([(plan("sample", {"model": sdxl}, Prompt(TEXT)), 0)], cancelled=lambda: next(answers, True))
        )


def test_other_methods_refuse_other_pipelines(sdxl, draw):
    with pytest.raises(ModelUnavailable, match="built like Stable Diffusion 1 or 2"):
        draw("composable", sdxl, TEXT)
