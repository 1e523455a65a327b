"""LoRA weights, pinned like a model and merged into its pipeline."""

from typing import Any, NamedTuple

from generation import revisions
from generation.devices import loading

USUAL_FILE = "pytorch_lora_weights.safetensors"


class Lora(NamedTuple):
    model: str
    revision: str
    file: str
    scale: float


def merge(pipeline: Any, lora: Lora) -> None:
    """Merged weights cost nothing at each step, and leave the layers as our own attention code expects them."""
    from safetensors.torch import load_file

    path = revisions.unchanged_folder(lora.model, lora.revision)
    if path is None or path.is_dir():
        path = revisions.file(lora.model, lora.revision, lora.file)
    with loading(lora.model):
        pipeline.load_lora_weights(load_file(path))
        # diffusers only warns about a file that is meant for another model.
        if not any(pipeline.get_list_adapters().values()):
            raise ValueError(f"none of its weights fit a {type(pipeline).__name__}")
        pipeline.fuse_lora(lora_scale=lora.scale, safe_fusing=True)
        pipeline.unload_lora_weights()
