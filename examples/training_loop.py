"""Train the bundled model further, send each checkpoint's images to a study, and read back its win rate.

python examples/training_loop.py [URL]

Without a URL it uses this machine's home. With one, DIPTYCH_TOKEN must hold a token of that site.
"""

import random
import sys

import torch
from diffusers import StableDiffusionPipeline
from PIL.Image import Image

import diptych
from generation.shapes import FOLDER, prompts, train


def draw(pipeline: StableDiffusionPipeline, texts: dict[str, str]) -> dict[str, Image]:
    """With the same seeds every time, so that checkpoints differ only in their weights."""
    seeds = [torch.Generator().manual_seed(number) for number in range(len(texts))]
    images = pipeline(list(texts.values()), num_inference_steps=10, guidance_scale=3, generator=seeds).images
    return dict(zip(texts, images, strict=True))


def main(url: str | None = None, checkpoints: int = 3, steps: int = 50, size: int = 24) -> None:
    torch.manual_seed(0)
    pipeline = StableDiffusionPipeline.from_pretrained(FOLDER)
    pipeline.set_progress_bar_config(disable=True)
    scenes, captions = train.make_data(10 * size, random.Random(1))
    with torch.no_grad():
        latents = pipeline.vae.encoder(scenes / 127.5 - 1)

    texts = {f"p{number}": prompt.text for number, prompt in enumerate(prompts.sample(size), 1)}
    study = diptych.connect(url).create_study("training", prompts=texts, baseline="start")
    study.add_images("start", draw(pipeline, texts))
    for checkpoint in range(1, checkpoints + 1):
        train.train_denoiser(pipeline, latents, captions, steps)
        study.add_images(f"step-{checkpoint * steps}", draw(pipeline, texts))  # It joins the running study.
        if study.state == "draft":
            study.open()
            print(f"Raters go to {study.link}")
        for row in study.results()["comparisons"]:
            if row["win_rate"] is not None:
                low, high = row["overall_ci"]
                print(f"{row['a']} wins {row['overall_win_rate']:.0%} ({low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main(*sys.argv[1:2])
