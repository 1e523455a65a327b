"""How pipelines differ in what they take and what `guidance` means to them. Stable Diffusion is told without torch."""

import inspect
import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from generation import revisions
from generation.contract import JSON, ModelUnavailable
from generation.devices import loading

STABLE_DIFFUSION_DEFAULTS = {"steps": 50, "guidance": 7.5}
FEW_STEP_SCHEDULERS = ("LCMScheduler", "TCDScheduler")
# These compute cond + g·(cond − uncond), so their 0 is the others' 1.
GUIDING_FROM_ZERO = ("ZImage", "Krea2")
NEEDING_A_PHOTO = ("Edit", "Img2Img", "Pix2Pix", "Control", "Upscale")
# Tests show that these give each image of a batch what it would get alone. Not every pipeline does.
BATCHING = (
    "StableDiffusionXLPipeline",
    "StableDiffusion3Pipeline",
    "FluxPipeline",
    "Flux2Pipeline",
    "Flux2KleinPipeline",
    "QwenImagePipeline",
    "ZImagePipeline",
)


class MissingSettings(ModelUnavailable):
    """The model needs settings that only the researcher can give."""


@dataclass(frozen=True)
class Family:
    """A pipeline's class, by its name."""

    name: str

    @property
    def stable_diffusion(self) -> bool:
        return self.name == "StableDiffusionPipeline"

    @property
    def parameters(self) -> JSON:
        """What a call takes, with the defaults."""
        return _parameters(self.name)

    @property
    def guidance_parameter(self) -> str:
        """The one that the model's card sets. Qwen-Image has a `guidance_scale` too, and ignores it."""
        return "true_cfg_scale" if self.name.startswith("QwenImage") else "guidance_scale"

    @property
    def photo_parameter(self) -> str | None:
        if self.stable_diffusion:
            return None
        return next((name for name in ("image", "control_image") if name in self.parameters), None)

    def arguments(self, settings: JSON) -> JSON:
        """A method's settings in the pipeline's own words."""
        options = settings.get("options", {})
        if self.guidance_parameter in options:
            raise ModelUnavailable(f"For a {self.name}, {self.guidance_parameter} is set by guidance.")
        found = {"num_inference_steps": settings["steps"], self.guidance_parameter: settings["guidance"]}
        found |= {name: settings[name] for name in ("width", "height", "negative_prompt") if settings[name]} | options
        unknown = found.keys() - self.parameters.keys()
        if unknown:
            raise ModelUnavailable(f"A {self.name} takes no {' or '.join(sorted(unknown))}.")
        if "guidance_schedule" in self.parameters:
            found["guidance_schedule"] = None  # Its default would stand against a constant scale.
        if found.get("true_cfg_scale", 1) > 1:
            found.setdefault("negative_prompt", " ")  # As on Qwen-Image's card. Without one, nothing guides.
        elif "true_cfg_scale" in self.parameters and settings["negative_prompt"]:
            raise ModelUnavailable(f"With these settings, a {self.name} would ignore the negative_prompt.")
        return found

    @property
    def needs_photo(self) -> bool:
        return self.photo_parameter is not None and any(sign in self.name for sign in NEEDING_A_PHOTO)


@cache
def of(model: str, revision: str) -> Family:
    return Family(str(_index(model, revision).get("_class_name")))


def scheduler_of(model: str, revision: str) -> str | None:
    return _index(model, revision).get("scheduler", [None])[-1]


def steps_and_guidance(model: str, revision: str, given: JSON) -> JSON:
    """Those in `given`, where only Stable Diffusion 1 and 2 may leave them out."""
    unset = [name for name in STABLE_DIFFUSION_DEFAULTS if given[name] is None]
    family = of(model, revision)
    if unset and (not family.stable_diffusion or scheduler_of(model, revision) in FEW_STEP_SCHEDULERS):
        own = {"steps": "num_inference_steps", "guidance": family.guidance_parameter}
        defaults = [f"{ours} = {family.parameters.get(theirs)}" for ours, theirs in own.items()]
        raise MissingSettings(
            f'Set {" and ".join(unset)} for "{model}", as its model card gives them. {family.name} itself has '
            f"{' and '.join(defaults)}, but a distilled checkpoint needs other values."
        )
    return {
        name: STABLE_DIFFUSION_DEFAULTS[name] if name in unset else given[name] for name in STABLE_DIFFUSION_DEFAULTS
    }


@cache
def corrections(model: str, revision: str) -> tuple[str, ...]:
    """Where version 0.1.0 drew other pixels from the same settings. In a recipe, this keeps those images apart."""
    family = of(model, revision)
    if family.guidance_parameter != "guidance_scale":
        return (family.guidance_parameter,)
    if not family.stable_diffusion:
        return ()
    with loading(model):
        config = json.loads(revisions.file(model, revision, "scheduler/scheduler_config.json").read_bytes())
    mended = ["steps_offset"]
    if str(scheduler_of(model, revision)).startswith(("DDIM", "DDPM")):
        mended.append("clip_sample")
    return tuple(name for name in mended if name not in config)


def acting_guidance(pipeline: Any, guidance: float, options: JSON) -> JSON:
    """For the record: `guidance` on the model's own scale, and the classifier-free scale, on which 1 is none."""
    family = Family(type(pipeline).__name__)
    if family.name.startswith(GUIDING_FROM_ZERO):
        return {"guidance": guidance, "cfg_scale": guidance + 1}
    network = getattr(pipeline, "transformer", None) or getattr(pipeline, "unet", None)
    config = getattr(network, "config", {})
    flux = family.name.startswith("Flux")
    second = max(options.get("true_cfg_scale", 1.0), 1.0) if flux and "negative_prompt" in options else 1.0
    if family.name == "Flux2KleinPipeline":
        scale = 1.0 if pipeline.config.is_distilled else max(guidance, 1.0)
    elif (flux and config.get("guidance_embeds")) or config.get("time_cond_proj_dim"):
        return {
            "guidance": guidance,
            "cfg_scale": second,
        }  # It is an input of the network, which has learnt its effect.
    elif flux:
        return {"guidance": 1.0, "cfg_scale": second}
    else:
        scale = max(guidance, 1.0)
    return {"guidance": scale, "cfg_scale": scale}


_index = cache(revisions.pipeline_index)


@cache
def _parameters(name: str) -> JSON:
    with loading(name):
        import diffusers

        signature = inspect.signature(getattr(diffusers, name).__call__)
    return {key: parameter.default for key, parameter in signature.parameters.items()}
