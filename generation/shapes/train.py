"""Train the demonstration model from nothing: `python -m generation.shapes.train`."""

import argparse
import json
import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderTiny, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from generation.shapes import FOLDER, scenes

WIDTH = 64
TOKENS = 32


def make_tokenizer(words: Iterable[str], length: int, pad: str = "<|endoftext|>") -> CLIPTokenizer:
    """A CLIP tokenizer that has one token for each of `words` and spells out all other text byte by byte."""
    alphabet = sorted(ByteLevel.alphabet())
    merges: dict[Any, None] = {}
    for word in words:
        # Every merge grows a word's ending, so that merges for different words never compete.
        for start in reversed(range(len(word) - 1)):
            merges[word[start], f"{word[start + 1 :]}</w>"] = None
    tokens = [*alphabet, *(f"{byte}</w>" for byte in alphabet), *map("".join, merges)]
    vocab = {token: index for index, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    return CLIPTokenizer(vocab=vocab, merges=[*merges], model_max_length=length, pad_token=pad)


def make_text_encoder(tokenizer: CLIPTokenizer, width: int) -> CLIPTextModel:
    config = {
        "vocab_size": len(tokenizer),
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": tokenizer.model_max_length,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    return CLIPTextModel(CLIPTextConfig(**config))


def make_pipeline() -> Any:
    tokenizer = make_tokenizer(["and", *scenes.COLOURS, *scenes.SHAPES], TOKENS)
    vae = AutoencoderTiny(
        encoder_block_out_channels=(16, 16, 16),
        decoder_block_out_channels=(16, 16, 16),
        num_encoder_blocks=(1, 1, 1),
        num_decoder_blocks=(1, 1, 1),
    )
    unet = UNet2DConditionModel(
        sample_size=scenes.SIZE // 4,
        block_out_channels=(32, 64, 64),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=WIDTH,
        attention_head_dim=4,
        norm_num_groups=8,
        use_linear_projection=True,
    )
    scheduler = DDIMScheduler(
        beta_schedule="squaredcos_cap_v2",
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )
    text_encoder = make_text_encoder(tokenizer, WIDTH)
    return StableDiffusionPipeline(
        vae, text_encoder, tokenizer, unet, scheduler, None, None, requires_safety_checker=False
    )


def make_data(count: int, rng: random.Random) -> tuple[Tensor, list[str]]:
    images, captions = [], []
    for _ in range(count):
        figures = scenes.choose(rng.choices((1, 2, 3), (1, 2, 9))[0], rng)
        images.append(np.asarray(scenes.render(figures, rng)))
        # Like real captions, some leave things out. Composing one-shape prompts would be a contradiction otherwise.
        mentioned = figures[: rng.randint(1, 2)] if rng.random() < 0.2 else figures
        captions.append("" if rng.random() < 0.1 else scenes.caption(mentioned))
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2), captions


def optimise(
    name: str, parameters: list[torch.nn.Parameter], loss: Callable[[], Tensor], steps: int, rate: float
) -> None:
    optimiser = torch.optim.AdamW(parameters, rate, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.03, cycle_momentum=False)
    for step in range(steps):
        with torch.autocast("cpu", torch.bfloat16):
            value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % 100 == 0:
            print(f"{name} {step}/{steps}: loss {value.item():.4f}", flush=True)


def train_autoencoder(vae: Any, images: Tensor, steps: int) -> Tensor:
    """Fit the autoencoder and return the images' latents, standardised per channel."""
    standardise = torch.nn.BatchNorm2d(vae.config.latent_channels, affine=False, momentum=0.02)

    def loss() -> Tensor:
        top, left = torch.randint(scenes.SIZE // 2 + 1, (2,)).tolist()
        crops = images[torch.randint(len(images), (16,)), :, top : top + 32, left : left + 32] / 127.5 - 1
        latents = standardise(vae.encoder(crops).float())
        decoded = vae.decoder(latents + 0.1 * torch.randn_like(latents)).float()
        return F.l1_loss(decoded, crops) + F.mse_loss(decoded, crops)

    optimise("autoencoder", list(vae.parameters()), loss, steps, 3e-3)
    with torch.no_grad():
        # A pipeline has no place for the standardisation, so it becomes part of the encoder's last convolution.
        last = vae.encoder.layers[-1]
        fused = torch.nn.utils.fuse_conv_bn_eval(last.eval(), standardise.eval())
        last.load_state_dict(fused.state_dict())
        return torch.cat([vae.encoder(batch / 127.5 - 1) for batch in images.split(32)])


def train_denoiser(pipeline: Any, latents: Tensor, captions: list[str], steps: int) -> None:
    unet, encoder, scheduler = pipeline.unet, pipeline.text_encoder, pipeline.scheduler
    ids = pipeline.tokenizer(captions, padding="max_length", return_tensors="pt").input_ids

    def loss() -> Tensor:
        rows = torch.randint(len(latents), (32,))
        clean, noise = latents[rows], torch.randn(len(rows), *latents.shape[1:])
        # Layout and colour are settled while noise is high, so those timesteps get most of the training.
        t = (torch.rand(len(rows)) ** 0.6 * scheduler.config.num_train_timesteps).long()
        predicted = unet(scheduler.add_noise(clean, noise, t), t, encoder(ids[rows])[0]).sample
        return F.mse_loss(predicted.float(), scheduler.get_velocity(clean, noise, t))

    optimise("denoiser", [*unet.parameters(), *encoder.parameters()], loss, steps, 1.5e-3)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--scenes", type=int, default=16_000)
    parser.add_argument("--autoencoder-steps", type=int, default=4_000)
    parser.add_argument("--denoiser-steps", type=int, default=6_000)
    options = parser.parse_args(arguments)
    torch.manual_seed(0)
    pipeline = make_pipeline()
    images, captions = make_data(options.scenes, random.Random(0))
    latents = train_autoencoder(pipeline.vae, images, options.autoencoder_steps)
    train_denoiser(pipeline, latents, captions, options.denoiser_steps)
    pipeline.save_pretrained(options.out)
    # AutoencoderTiny saves a key that it warns about on loading.
    path = options.out / "vae" / "config.json"
    config = {key: value for key, value in json.loads(path.read_text()).items() if key != "block_out_channels"}
    path.write_text(json.dumps(config, indent=2) + "\n")


if __name__ == "__main__":
    main()
