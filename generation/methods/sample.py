"""Plain sampling with classifier-free guidance, from any diffusers pipeline that takes a text and at most a photo."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np
import torch
from diffusers.utils import numpy_to_pil

from generation import families
from generation.contract import JSON, Drawn
from generation.denoising import Method
from generation.models import StableDiffusion


class Sample(Method):
    any_pipeline = True

    def draw(self, seeds: Sequence[int], check: Callable[[], None]) -> list[Drawn]:
        if isinstance(self.model, StableDiffusion):
            return super().draw(seeds, check)
        pipeline, settings = self.model.pipeline, self.settings
        options = self.model.family.arguments(dict(settings))
        pipeline.scheduler = self.model.scheduler(settings.scheduler)
        # Pipelines differ in their step callbacks, but each step calls one of their networks.
        with ExitStack() as hooks:
            for part in pipeline.components.values():
                if isinstance(part, torch.nn.Module):
                    hooks.enter_context(part.register_forward_pre_hook(lambda *_: check()))
            pixels = pipeline(**options | self._inputs(seeds, options), output_type="np").images
        self.model.require_finite(bool(np.isfinite(pixels).all()))
        details = {"scheduler": type(pipeline.scheduler).__name__, "steps": settings.steps}
        details |= families.acting_guidance(pipeline, settings.guidance, options)
        details["noise"] = "by the pipeline, from one torch.Generator on the CPU"
        images = numpy_to_pil(pixels)
        return [self.drawn(image, recipe, details) for image, recipe in zip(images, self.recipes, strict=True)]

    def _inputs(self, seeds: Sequence[int], options: JSON) -> JSON:
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        if len(seeds) == 1:
            (recipe,) = self.recipes
            photo = {str(self.model.family.photo_parameter): recipe["photo"]} if "photo" in recipe else {}
            return {"prompt": recipe["text"], "generator": generators[0], **photo}
        inputs = {"prompt": [recipe["text"] for recipe in self.recipes], "generator": generators}
        if "negative_prompt" in options:
            inputs["negative_prompt"] = [options["negative_prompt"]] * len(seeds)
        return inputs
