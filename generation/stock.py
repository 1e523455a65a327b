"""The image that diffusers itself draws from a recipe, to check ours against on real weights and a real device."""

from typing import Any

import diffusers
import torch
from PIL.Image import Image

from generation import families, lora, models, offloading
from generation.contract import JSON
from generation.devices import best_device
from generation.settings import SCHEDULERS


@torch.no_grad()
def draw(recipe: JSON, seed: int, dtype: str, photo: Image | None = None) -> Image:
    """For a recipe of `sample`. It shares no loading or sampling code with our own path."""
    model, revision, settings = recipe["model"], recipe["revision"], recipe["settings"]
    folder, options = models.download(model, revision)
    pipeline: Any = diffusers.DiffusionPipeline.from_pretrained(folder, dtype=getattr(torch, dtype), **options)
    pipeline.watermark = None
    pipeline.set_progress_bar_config(disable=True)
    if "lora" in recipe:
        lora.merge(pipeline, lora.Lora(**recipe["lora"]))
    if settings["scheduler"] != "checkpoint":
        own = pipeline.scheduler.config
        defaults = {key: own.get(key, value) for key, value in models.LATENT_DEFAULTS.items()}
        pipeline.scheduler = getattr(diffusers, SCHEDULERS[settings["scheduler"]]).from_config(own, **defaults)
    offloading.place(pipeline, best_device(), offloading.level_for(pipeline, best_device()))
    family, generator = families.of(model, revision), torch.Generator().manual_seed(seed)
    arguments = family.arguments(settings)
    if photo:
        arguments[str(family.photo_parameter)] = photo
    if models.StableDiffusion.fits(pipeline):  # In half precision it would draw other noise from the same seed.
        shape = models.latent_shape(pipeline, settings["width"], settings["height"])
        arguments["latents"] = torch.randn(1, *shape, generator=generator).to(pipeline.dtype)
    return pipeline(prompt=recipe["text"], generator=generator, **arguments).images[0]
