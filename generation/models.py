"""Loading a diffusers pipeline, and the parts of Stable Diffusion that methods work with."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import diffusers
import torch
import transformers
from PIL.Image import Image
from torch import Tensor

from generation import hub, lora, offloading, revisions
from generation.attention import CrossAttention, cross_attention_layers
from generation.contract import JSON, GenerationError, ModelUnavailable
from generation.devices import best_device, device_name, dtype_for, loading
from generation.families import BATCHING, Family
from generation.kernels import freeze
from generation.language.mentions import Span
from generation.settings import SCHEDULERS, SampleSettings
from generation.weights import whole, whole_network

# These would blank or mark one model's images and not another's.
LEFT_OUT = ("safety_checker", "feature_extractor", "watermarker")
LATENT_DEFAULTS = {"clip_sample": False, "skip_prk_steps": True}
# Pipelines mend these when they load, and a copy of the scheduler would go back to the class's own defaults.
MENDED = ("steps_offset", "clip_sample")
PIXELS_PER_DECODING = 2**20
# Stable Diffusion's 512 px images have 4,096 latent pixels each. Past its caches, a CPU gains nothing from batching.
LATENT_PIXELS_PER_BATCH = {"cuda": 2**16, "mps": 2**13, "cpu": 2**13}
LARGEST_BATCH = 64


class Model:
    """Any text-to-image pipeline."""

    def __init__(self, name: str, pipeline: Any, device: torch.device) -> None:
        self.name, self.pipeline, self.family = name, pipeline, Family(type(pipeline).__name__)
        self.device, self.dtype = device, pipeline.dtype
        self._own_scheduler = pipeline.scheduler
        self.provenance: JSON = {
            "pipeline": self.family.name,
            "device": device_name(device),
            "dtype": str(self.dtype).removeprefix("torch."),
            "versions": {library: version(library) for library in ("diptych", "torch", "diffusers", "transformers")},
        }
        self._place(self._first_offloading())

    def offload_more(self) -> bool:
        """Keep less of the model on the GPU, and say whether that was possible."""
        level = offloading.next_level(self.pipeline, self.device, self.provenance["offloading"])
        if level:
            self._place(level)
        return level is not None

    def batch_size(self, settings: SampleSettings) -> int:
        """How many images to try at once."""
        if self.family.name not in BATCHING:
            return 1
        return self._fitting((settings.width or 1024) * (settings.height or 1024) // 64)

    def _fitting(self, latent_pixels: int) -> int:
        return min(LATENT_PIXELS_PER_BATCH[self.device.type] // latent_pixels or 1, LARGEST_BATCH)

    def _first_offloading(self) -> str:
        return offloading.level_for(self.pipeline, self.device)

    def _place(self, level: str) -> None:
        offloading.place(self.pipeline, self.device, level)
        self.provenance["offloading"] = level

    def scheduler(self, name: str) -> Any:
        """A fresh scheduler: they keep state, so no two runs may share one."""
        own = self._own_scheduler
        kind = type(own) if name == "checkpoint" else getattr(diffusers, SCHEDULERS[name])
        if kind not in (type(own), *own.compatibles):
            raise ModelUnavailable(f'The model "{self.name}" cannot be sampled with the scheduler "{name}".')
        # Where the checkpoint's scheduler has no such option, the library's default would ruin a latent model's images.
        defaults = {key: value for key, value in LATENT_DEFAULTS.items() if key not in own.config}
        return kind.from_config(own.config, **defaults, **{key: own.config[key] for key in MENDED if key in own.config})

    def truncates(self, text: str, limit: int | None = None) -> bool:
        """Whether any of the pipeline's text encoders sees only the start of `text`."""
        parts = [part for name, part in self.pipeline.components.items() if "tokenizer" in name and part]
        tokenizers = [getattr(part, "tokenizer", part) for part in parts]  # FLUX.2's is a processor that holds one.
        limit = limit or self.family.parameters.get("max_sequence_length")
        longest = limit if isinstance(limit, int) else float("inf")
        return any(
            len(one(text=text, verbose=False).input_ids) > min(one.model_max_length, longest) for one in tokenizers
        )

    def require_finite(self, finite: bool) -> None:
        # An overflow would otherwise be stored as a black image.
        if not finite:
            raise GenerationError(
                f'The model "{self.name}" overflowed in {self.provenance["dtype"]}. '
                'Lower the guidance or set precision = "float32".'
            )


class StableDiffusion(Model):
    """A pipeline with the architecture of Stable Diffusion 1 or 2, which the shared loop can drive."""

    def __init__(self, name: str, pipeline: Any, device: torch.device) -> None:
        super().__init__(name, pipeline, device)
        self.unet, self.vae, self.tokenizer = pipeline.unet, pipeline.vae, pipeline.tokenizer
        for network in (self.unet, self.vae, pipeline.text_encoder):
            freeze(network)
        if self.device.type != "mps":
            self.unet.to(memory_format=torch.channels_last)
            self.vae.to(memory_format=torch.channels_last)
        for layer in cross_attention_layers(self.unet):
            layer.set_processor(cast(Any, CrossAttention()))

    @staticmethod
    def fits(pipeline: Any) -> bool:
        return (
            type(pipeline).__name__ == "StableDiffusionPipeline"
            and pipeline.unet.config.time_cond_proj_dim is None
            and not getattr(pipeline.text_encoder.config, "use_attention_mask", False)
        )

    def offload_more(self) -> bool:
        return False

    def batch_size(self, settings: SampleSettings) -> int:
        _, height, width = self.latent_shape(settings)
        return self._fitting(height * width)

    def _first_offloading(self) -> str:
        return "none"  # The shared loop reaches into the networks, which take 2 GB in half precision.

    def latent_shape(self, settings: SampleSettings) -> tuple[int, int, int]:
        return latent_shape(self.pipeline, settings.width, settings.height)

    def encode(self, text: str) -> Tensor:
        """The text encoder's output, one row for each token position."""
        ids = self.tokenizer(text, padding="max_length", truncation=True, return_tensors="pt").input_ids
        return self.pipeline.text_encoder(ids.to(self.device))[0][0]

    def token_rows(self, text: str, spans: list[Span]) -> list[range | None]:
        """The rows of `encode(text)` that each span of characters covers, or None if truncation cut into it."""
        offsets = self.tokenizer(text, return_offsets_mapping=True, verbose=False).offset_mapping
        covered = [[row for row, (a, b) in enumerate(offsets) if a < end and b > start] for start, end in spans]
        end_token = self.tokenizer.model_max_length - 1
        return [range(rows[0], rows[-1] + 1) if rows and rows[-1] < end_token else None for rows in covered]

    def decode(self, latents: Tensor) -> list[Image]:
        pixels_each = latents[0, 0].numel() * self.pipeline.vae_scale_factor**2
        batches = (
            (latents / self.vae.config.scaling_factor).to(self.dtype).split(PIXELS_PER_DECODING // pixels_each or 1)
        )
        pixels = torch.cat([self.vae.decode(batch).sample for batch in batches]).float()
        self.require_finite(bool(latents.isfinite().all() and pixels.isfinite().all()))
        return self.pipeline.image_processor.postprocess(pixels)


def latent_shape(pipeline: Any, width: int | None, height: int | None) -> tuple[int, int, int]:
    own, scale = pipeline.unet.config.sample_size, pipeline.vae_scale_factor
    rows, columns = (own, own) if isinstance(own, int) else own
    return pipeline.unet.config.in_channels, height // scale if height else rows, width // scale if width else columns


def download(name: str, revision: str) -> tuple[Path, JSON]:
    """A pipeline's folder, and the options that load it without pickles, safety checker or watermark."""
    index = revisions.pipeline_index(name, revision)
    options: JSON = {"use_safetensors": True} | {part: None for part in LEFT_OUT if part in index}
    with loading(name):
        folder = revisions.unchanged_folder(name, revision) or Path(
            hub.fetch(diffusers.DiffusionPipeline.download, name, revision, **options)
        )
    if "requires_safety_checker" in index:
        options["requires_safety_checker"] = False
    return folder, options


def load(name: str, revision: str, precision: str, weights: lora.Lora | None = None) -> Model:
    index = revisions.pipeline_index(name, revision)
    device = best_device()
    family = Family(index["_class_name"])
    if "prompt" not in family.parameters or "mask_image" in family.parameters:
        raise ModelUnavailable(f'The model "{name}" is a {family.name}, which needs more than a text and a photo.')
    if precision == "auto" and "transformer" in index and device.type == "cuda":
        precision = "bfloat16"  # Diffusion transformers are trained in it, and many overflow in float16.
    folder, options = download(name, revision)
    with loading(name):
        dtype = dtype_for(device, precision)
        options |= dict(_transformers_parts(folder, index, dtype))
        pipeline = diffusers.DiffusionPipeline.from_pretrained(folder, dtype=dtype, **options)
    if weights:
        lora.merge(pipeline, weights)
    pipeline.watermark = None
    pipeline.set_progress_bar_config(disable=True)
    with loading(name):
        return (StableDiffusion if StableDiffusion.fits(pipeline) else Model)(name, pipeline, device)


def _transformers_parts(folder: Path, index: JSON, dtype: torch.dtype) -> Iterator[tuple[str, Any]]:
    """Loaded apart from the pipeline, which would let transformers make up missing weights and vocabularies."""
    for part, entry in index.items():
        match entry:
            case ["transformers", name] if part not in LEFT_OUT and hasattr(transformers, name):
                kind, place = getattr(transformers, name), folder / part if (folder / part).is_dir() else folder
                if issubclass(kind, transformers.PreTrainedModel):
                    yield part, whole_network(kind, place, dtype=dtype, use_safetensors=True)
                else:
                    yield part, whole(kind, place)
