"""The denoising loop that every method shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from inspect import signature
from typing import Any, ClassVar, cast

import torch
from PIL.Image import Image
from torch import Tensor

from generation.attention import Conditioning, Context, mixing_matrix
from generation.contract import JSON, Drawn, ModelUnavailable
from generation.models import Model, StableDiffusion

Term = tuple[float, Context]
NOISE = "float32 on the CPU, from one torch.Generator per image"


@dataclass(frozen=True)
class Step:
    """Timestep number `index` of `count`. `predict` runs the UNet at this timestep."""

    index: int
    count: int
    predict: Callable[[Tensor, Conditioning], Tensor]


class Method:
    """Draws one batch. A method changes what guides each step (`terms`), the latents before it (`steer`), or both.

    The recipes of a batch share their model and settings and differ in their prompts.
    """

    model: StableDiffusion
    any_pipeline: ClassVar[bool] = False

    def __init__(self, model: Model, settings: Any, recipes: Sequence[JSON]) -> None:
        if not isinstance(model, StableDiffusion) and not self.any_pipeline:
            raise ModelUnavailable(
                f'The "{recipes[0]["kind"]}" method needs a model built like Stable Diffusion 1 or 2, '
                f'and "{model.name}" ({model.provenance["pipeline"]}) is not.'
            )
        self.model, self.settings, self.recipes = cast(StableDiffusion, model), settings, recipes
        self.encode = cache(lambda text: cast(StableDiffusion, model).encode(text))

    @property
    def guidance(self) -> float:
        # As in diffusers, a scale below 1 means no guidance.
        return max(self.settings.guidance, 1.0)

    def terms(self, recipe: JSON) -> list[Term]:
        """The pairs (wᵢ, cᵢ) in ε = ε(z, ∅) + Σ wᵢ·(ε(z, cᵢ) − ε(z, ∅))."""
        return [(self.guidance, Context.of(self.encode(recipe["text"])))]

    def steer(self, latents: Tensor, step: Step) -> Tensor:
        """The latents, one for each recipe, to take this step from."""
        return latents

    def details(self, recipe: JSON) -> JSON:
        """What goes into the image's provenance, apart from what the loop records."""
        return {"truncated": self.model.truncates(recipe["text"], self.settings.options.get("max_sequence_length"))}

    @torch.no_grad()
    def draw(self, seeds: Sequence[int], check: Callable[[], None]) -> list[Drawn]:
        """One image for each recipe and seed. `check` raises if the work is to stop."""
        model, settings = self.model, self.settings
        scheduler = model.scheduler(settings.scheduler)
        scheduler.set_timesteps(settings.steps, device=model.device)
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        noise = torch.stack([torch.randn(model.latent_shape(settings), generator=one) for one in generators])
        # Latents stay in float32 whatever the weights' type, so that rounding does not build up over the steps.
        latents = noise.to(model.device) * scheduler.init_noise_sigma
        step_options = {"generator": generators} if "generator" in signature(scheduler.step).parameters else {}

        passes = [self._passes(recipe) for recipe in self.recipes]
        conditioning = Conditioning([context for own in passes for _, context in own])
        owners, weights = mixing_matrix([[weight for weight, _ in own] for own in passes], latents)

        def predict(timestep: Tensor, latents: Tensor, conditioning: Conditioning) -> Tensor:
            check()
            scaled = scheduler.scale_model_input(latents, timestep).to(model.dtype)
            return model.unet(scaled, timestep, conditioning).sample.float()

        for index, timestep in enumerate(scheduler.timesteps):
            latents = self.steer(latents, Step(index, len(scheduler.timesteps), partial(predict, timestep)))
            guided = torch.tensordot(weights, predict(timestep, latents[owners], conditioning), dims=1)
            latents = scheduler.step(guided, timestep, latents, **step_options).prev_sample

        shared = {"scheduler": type(scheduler).__name__, "guidance": self.guidance, "cfg_scale": self.guidance}
        shared |= {"steps": settings.steps, "timesteps": len(scheduler.timesteps), "noise": NOISE}
        images = model.decode(latents)
        return [self.drawn(image, recipe, shared) for image, recipe in zip(images, self.recipes, strict=True)]

    def drawn(self, image: Image, recipe: JSON, details: JSON) -> Drawn:
        size = {"width": image.width, "height": image.height}
        return Drawn(image, details=self.model.provenance | size | details | self.details(recipe))

    def _passes(self, recipe: JSON) -> list[Term]:
        """The guided prediction as a weighted sum of UNet passes. Those that weigh nothing are not run."""
        terms = self.terms(recipe)
        unconditional = (1 - sum(weight for weight, _ in terms), Context.of(self.encode(self.settings.negative_prompt)))
        return [(weight, context) for weight, context in (unconditional, *terms) if weight]
