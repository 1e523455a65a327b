import json
import shutil

import accelerate
import pytest
import torch
from PIL import Image

from generation import families, offloading
from generation.contract import GenerationError, ModelUnavailable, Prompt
from generation.painter import Painter
from generation.recipes import photo_digest, plan

TEXTS = ["a red car", "a dog and a red car, at night"]
SMALL = {"width": 16, "height": 16}
PHOTO = Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 20).convert("RGB")
# What the model's card passes, and what then acts: on the model's own scale and on the classifier-free one.
CARDS = {
    "sdxl": ({"guidance_scale": 5}, 5, 5),
    "sd3": ({"guidance_scale": 4.5}, 4.5, 4.5),
    "flux-dev": ({"guidance_scale": 3.5}, 3.5, 1),
    "flux-schnell": ({"guidance_scale": 3.5}, 1, 1),
    "flux2-dev": ({"guidance_scale": 4}, 4, 1),
    "klein": ({"guidance_scale": 4}, 1, 1),
    "klein-base": ({"guidance_scale": 4}, 4, 4),
    "qwen-image": ({"true_cfg_scale": 3, "negative_prompt": " "}, 3, 3),
    "z-image": ({"guidance_scale": 1}, 1, 2),
}


def called(pipeline, text=TEXTS[0], seed=0, **options):
    generator = torch.Generator().manual_seed(seed)
    return pipeline(prompt=text, num_inference_steps=2, generator=generator, **options).images[0]


def request(model, text=TEXTS[0], seed=0, photo=None, **settings):
    return plan("sample", {"model": model, "steps": 2, "guidance": 3, **settings}, Prompt(text, reference=photo)), seed


@pytest.mark.parametrize("family", CARDS)
def test_a_batch_matches_the_stock_pipeline_called_as_the_card_says(tiny, stock, paint, gap, family):
    (card, acted, cfg_scale), model = CARDS[family], tiny(family)
    parameter, guidance = next(iter(card.items()))
    drawn = paint([request(model, text, seed, guidance=guidance, **SMALL) for seed, text in enumerate(TEXTS)])
    for seed, text in enumerate(TEXTS):
        expected = called(stock(model), text, seed, **card, **SMALL)
        assert gap(drawn[seed].image, expected) <= 1
    assert (drawn[1].details["guidance"], drawn[1].details["cfg_scale"]) == (acted, cfg_scale)
    unguided = called(stock(model), TEXTS[1], 1, **card | {parameter: 0}, **SMALL)
    assert (gap(expected, unguided) > 0) == ((acted, cfg_scale) != (1, 1))
    assert drawn[0].details["pipeline"] in families.BATCHING


def test_newer_pipelines_draw_in_one_batch(tiny):
    painter, rows = Painter(), []
    requests = [request(tiny("flux-dev"), seed=seed, **SMALL) for seed in range(5)]
    next(painter.draw(requests[:1]))
    (model,) = painter._loaded.values()
    model.pipeline.transformer.register_forward_hook(lambda _, __, output: rows.append(len(output[0])))
    list(painter.draw(requests))
    assert rows == [5, 5]


@pytest.mark.parametrize(
    ("family", "given", "message"),
    [
        ("flux-schnell", {}, "Set steps and guidance for .* steps = 28 and guidance = 3.5"),
        ("qwen-image", {"steps": 8}, "Set guidance for .* steps = 50 and guidance = 4.0"),
        ("sdxl", {"guidance": 0}, "Set steps for"),
    ],
)
def test_only_stable_diffusion_1_and_2_have_default_steps_and_guidance(tiny, family, given, message):
    with pytest.raises(ModelUnavailable, match=message):
        plan("sample", {"model": tiny(family), **given}, Prompt("a dog"))


def test_the_recipe_of_a_stored_image_is_unchanged(sd14):
    recipe = plan("sample", {"model": sd14}, Prompt("a dog", reference=PHOTO, id="p1"))
    settings = {"steps": 50, "guidance": 7.5, "width": None, "height": None, "negative_prompt": ""}
    settings |= {"scheduler": "checkpoint", "precision": "auto"}
    assert recipe == {
        "kind": "sample",
        "model": sd14,
        "revision": recipe["revision"],
        "settings": settings,
        "text": "a dog",
    }


def test_unguided_qwen_images_in_the_cache_are_not_taken_for_guided_ones(tiny):
    assert request(tiny("qwen-image"))[0]["corrections"] == ["true_cfg_scale"]
    assert "corrections" not in request(tiny("flux-dev"))[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("missing", ["steps_offset", "clip_sample"])
def test_an_old_scheduler_file_gives_the_stock_pipelines_pixels(sd21, stock, paint, gap, tmp_path, missing):
    model = shutil.copytree(sd21, tmp_path / "model")
    path = model / "scheduler" / "scheduler_config.json"
    path.write_text(json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != missing}))
    asked = request(str(model))
    assert gap(paint([asked])[0].image, called(stock(str(model)), guidance_scale=3)) <= 1
    assert asked[0]["corrections"] == [missing]


def test_a_negative_prompt_acts_on_flux_only_with_its_second_scale(tiny, stock, paint, gap):
    model, negative = tiny("flux-dev"), {"negative_prompt": "dog"} | SMALL
    with pytest.raises(ModelUnavailable, match="ignore the negative_prompt"):
        paint([request(model, **negative)])
    (drawn,) = paint([request(model, options={"true_cfg_scale": 6}, **negative)])
    assert gap(drawn.image, called(stock(model), guidance_scale=3, true_cfg_scale=6, **negative)) == 0
    assert (drawn.details["guidance"], drawn.details["cfg_scale"]) == (3, 6)


@pytest.mark.parametrize(("family", "settings"), [("pix2pix", {}), ("klein", SMALL)])
def test_a_pipeline_that_takes_an_image_gets_each_prompts_own_photo(tiny, stock, gap, family, settings):
    photos = {photo_digest(photo): photo for photo in (PHOTO, PHOTO.rotate(90))}
    requests = [request(tiny(family), photo=photo, **settings) for photo in photos.values()]
    first, second = (drawn.image for _, drawn in Painter().draw(requests, photos=photos))
    assert gap(second, called(stock(tiny(family)), image=PHOTO.rotate(90), guidance_scale=3, **settings)) == 0
    assert gap(first, second) > 0


def test_a_photo_can_be_withheld_but_not_from_an_editor(tiny):
    assert request(tiny("klein"), photo=PHOTO, use_reference=False) == request(tiny("klein"))
    with pytest.raises(GenerationError, match="draws from a reference photo"):
        request(tiny("pix2pix"))


@pytest.fixture
def card(monkeypatch):
    """Let the CPU play a GPU with so many bytes free. diffusers would call it "cpu:0", which accelerate cannot use."""
    offload = accelerate.cpu_offload
    monkeypatch.setattr(
        accelerate, "cpu_offload", lambda part, device, **options: offload(part, device.type, **options)
    )
    return lambda free: monkeypatch.setattr(offloading, "free_bytes", lambda device: free)


@pytest.mark.parametrize(("room", "level"), [(10**8, "none"), (0.99, "networks"), (0.01, "layers")])
def test_a_model_too_large_for_the_card_is_offloaded(tiny, stock, gap, card, room, level):
    pipeline = stock(tiny("flux-dev"))
    size = sum(
        w.nbytes for part in pipeline.components.values() if hasattr(part, "parameters") for w in part.parameters()
    )
    card(offloading.WORKING_BYTES + room * size)
    ((_, drawn),) = Painter().draw([request(tiny("flux-dev"), **SMALL)])
    assert drawn.details["offloading"] == level
    assert gap(drawn.image, called(pipeline, guidance_scale=3, **SMALL)) == 0


def test_running_out_of_memory_on_one_image_offloads_more(tiny, card):
    card(10**12)
    painter, asked = Painter(), [request(tiny("flux-dev"), **SMALL)]
    next(painter.draw(asked))
    (model,) = painter._loaded.values()

    def limit(*_):
        if model.provenance["offloading"] != "layers":
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.pipeline.transformer.register_forward_pre_hook(limit)
    assert next(painter.draw(asked))[1].details["offloading"] == "layers"
