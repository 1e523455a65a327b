"""One safety checker for every image of a study, whichever model drew it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from diffusers.pipelines.stable_diffusion.safety_checker import StableDiffusionSafetyChecker
from PIL.Image import Image
from transformers import CLIPImageProcessorPil

from generation import revisions
from generation.contract import ModelUnavailable
from generation.devices import best_device, loading

BATCH = 16


class Checker:
    def __init__(self, name: str) -> None:
        self.name = name
        revisions.resolve(name)  # Fails at once where a download would retry for minutes.
        with loading(name):
            self.processor = CLIPImageProcessorPil.from_pretrained(name)
            # float32 everywhere: verdicts turn on the third decimal, and must not depend on the worker.
            loaded: Any = StableDiffusionSafetyChecker.from_pretrained(
                name, dtype=torch.float32, weights_only=True, output_loading_info=True
            )
            network, report = loaded
            self.network = network.to(best_device())
        if report["missing_keys"]:
            raise ModelUnavailable(f'The safety checker "{name}" lacks weights, such as {min(report["missing_keys"])}.')

    def flag(self, images: Sequence[Image]) -> list[bool]:
        flags: list[bool] = []
        for start in range(0, len(images), BATCH):
            batch = [image.convert("RGB") for image in images[start : start + BATCH]]
            pixels = self.processor(batch, return_tensors="pt").pixel_values.to(self.network.device)
            # The checker blanks the images that it is handed, so it is handed placeholders.
            flags += self.network(clip_input=pixels, images=np.zeros((len(batch), 1)))[1]
        return flags
