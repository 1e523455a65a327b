"""Load transformers models at a pinned revision, whole or not at all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from generation.contract import ModelUnavailable
from generation.devices import best_device, loading
from generation.revisions import folder_of, resolve


@dataclass(frozen=True)
class Source:
    """A hub id or folder, with the exact revision that will be loaded from it."""

    model: str
    revision: str

    @classmethod
    def pin(cls, model: str, revision: str | None = None) -> Self:
        return cls(model, resolve(model, revision))

    def file(self, name: str) -> Path:
        with loading(self.model):
            folder = folder_of(self.model)
            return folder / name if folder else Path(hf_hub_download(self.model, name, revision=self.revision))

    def load(self, kind: Any, **options: Any) -> Any:
        """A tokenizer, image processor, configuration or model of the class `kind`."""
        with loading(self.model):
            return kind.from_pretrained(self.model, revision=self.revision, **options)

    def network(self, kind: Any, dtype: torch.dtype | str = torch.float32) -> Any:
        """A model, ready to run. Scores rank near-equal images, so single precision is the default on a GPU too."""
        network, report = self.load(kind, dtype=dtype, output_loading_info=True)
        # transformers fills gaps with random numbers. We read no pooler, and many checkpoints leave it out.
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise ModelUnavailable(
                f'The model "{self.model}" is not a {type(network).__name__}: '
                f"it lacks {len(missing)} of the weights, such as {missing[0]}."
            )
        with loading(self.model):
            return ready(network)


def ready(network: nn.Module) -> Any:
    """Move a network to the best device and set it up for inference."""
    device = best_device()
    network = network.to(device).eval().requires_grad_(False)
    if device.type == "cpu" and torch.backends.mkldnn.is_available() and _has_avx():
        for parent in list(network.modules()):
            for name, child in list(parent.named_children()):
                if type(child) is nn.Linear and child.weight.dtype == torch.float32:
                    setattr(parent, name, PackedLinear(child))
    return network


def _has_avx() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


class PackedLinear(nn.Module):
    """A linear layer on the oneDNN kernel that torch.compile would choose, without the wait for a compiler.

    Plain layers go through MKL, which leaves half the speed of an AMD processor unused.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight)

    def forward(self, states: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(states, self.packed, self.bias, "none", [], "")
