"""Stable Diffusion's architecture with random weights, which take as long to run as trained ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel

from generation.shapes.train import make_tokenizer


@dataclass(frozen=True)
class Size:
    latent_side: int
    unet: tuple[int, ...]
    vae: tuple[int, ...]
    text_width: int
    text_layers: int
    groups: int


SIZES = {
    "small": Size(16, (64, 128, 256, 256), (32, 64, 128, 128), 192, 4, 32),
    "full": Size(64, (320, 640, 1280, 1280), (128, 256, 512, 512), 768, 12, 32),
}


def stable_diffusion(size: Size, words: Iterable[str]) -> Any:
    """Version 1.4's blocks and scheduler. The tokenizer knows `words`, so that prompts have their real length."""
    torch.manual_seed(0)
    tokenizer = make_tokenizer(words, 77)
    text = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=size.text_width,
        intermediate_size=4 * size.text_width,
        num_hidden_layers=size.text_layers,
        num_attention_heads=12,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    unet = UNet2DConditionModel(
        size.latent_side, block_out_channels=size.unet, cross_attention_dim=size.text_width, norm_num_groups=size.groups
    )
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=size.vae,
        layers_per_block=2,
        norm_num_groups=size.groups,
    )
    scheduler = PNDMScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", skip_prk_steps=True, steps_offset=1
    )
    return StableDiffusionPipeline(
        vae, CLIPTextModel(text), tokenizer, unet, scheduler, None, None, requires_safety_checker=False
    )
