import pytest

WORDS = ["red", "blue", "green", "car", "dog", "cat", "and", "the", "door", "on"]
SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}


def save_stable_diffusion(folder, version):
    """Random weights in the layout of 1.4 (PNDM, ε) or 2.1 (DDIM, v-prediction, linear projections, `!` padding)."""
    import diffusers
    import torch

    from generation.shapes.train import make_text_encoder, make_tokenizer

    torch.manual_seed(0)
    two = version == "2.1"
    tokenizer = make_tokenizer(WORDS, 24, pad="!" if two else "<|endoftext|>")
    unet = diffusers.UNet2DConditionModel(
        sample_size=12,
        block_out_channels=(8, 8, 16, 16),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
        norm_num_groups=2,
        use_linear_projection=two,
        upcast_attention=two,
    )
    # Random weights hardly listen to the text, which would hide mistakes in conditioning.
    for name, weight in unet.named_parameters():
        if name.endswith(("attn2.to_q.weight", "attn2.to_v.weight", "proj_out.weight")):
            weight.data *= 5
        elif name.startswith("up_blocks.3") and name.endswith("conv_shortcut.weight"):
            weight.data[:, 8:] = 0  # The skip connections that lead around every cross-attention layer.
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        block_out_channels=(8, 8),
        norm_num_groups=2,
    )
    if two:
        scheduler = diffusers.DDIMScheduler(**SCHEDULE, prediction_type="v_prediction", clip_sample=False)
    else:
        scheduler = diffusers.PNDMScheduler(**SCHEDULE, skip_prk_steps=True)
    parts = vae, make_text_encoder(tokenizer, 16), tokenizer, unet, scheduler, None, None
    diffusers.StableDiffusionPipeline(*parts, requires_safety_checker=False).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def sd14(tmp_path_factory):
    return save_stable_diffusion(tmp_path_factory.mktemp("sd14"), "1.4")


@pytest.fixture(scope="session")
def sd21(tmp_path_factory):
    return save_stable_diffusion(tmp_path_factory.mktemp("sd21"), "2.1")


@pytest.fixture(params=["sd14", "sd21"])
def sd(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny pipeline, by the name of its family."""
    from functools import cache

    from tests.support import pipelines

    return cache(lambda family: pipelines.save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def stock():
    """Load a folder as diffusers would, with none of our changes."""
    from functools import cache

    from diffusers import DiffusionPipeline

    return cache(DiffusionPipeline.from_pretrained)


@pytest.fixture(scope="session")
def paint():
    """Draw requests and return the results in their order."""
    from generation.painter import Painter

    painter = Painter()
    return lambda requests: [drawn for _, drawn in sorted(painter.draw(requests), key=lambda pair: pair[0])]


@pytest.fixture(scope="session")
def draw(paint):
    from generation.contract import Prompt
    from generation.recipes import plan

    def draw(kind, model, text, seed=0, overrides=None, **settings):
        recipe = plan(kind, {"model": model, "steps": 3, **settings}, Prompt(text, overrides=overrides or {}))
        return paint([(recipe, seed)])[0]

    return draw


@pytest.fixture(scope="session")
def gap():
    """The largest difference between two images, in levels out of 255. Rounding alone gives at most 1."""
    import numpy as np

    return lambda a, b: np.abs(np.asarray(a, dtype=int) - np.asarray(b, dtype=int)).max()
