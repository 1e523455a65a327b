"""Load transformers models at a pinned revision, whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from transformers import AutoImageProcessor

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

    def image_processor(self) -> Any:
        # torchvision resizes slightly differently, and a score should not depend on whether it is installed.
        return self.load(AutoImageProcessor, backend="pil")

    def network(self, kind: Any, dtype: torch.dtype | str = torch.float32, unused: tuple[str, ...] = ()) -> Any:
        """A model, ready to run. Scores rank near-equal images, so single precision is the default on a GPU too."""
        network, report = self.load(kind, dtype=dtype, output_loading_info=True)
        # transformers fills gaps with random numbers.
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
            raise ModelUnavailable(
                f'The model "{self.model}" is not a {type(network).__name__}: '
                f"it lacks {len(missing)} of the weights, such as {missing[0]}."
            )
        with loading(self.model):
            return ready(network)


@contextmanager
def needing_torchvision(metric: str) -> Iterator[None]:
    """Like `loading`, for the networks whose libraries only the `metrics` extra installs."""
    with loading(metric):
        try:
            yield
        except ModuleNotFoundError as error:
            raise ModelUnavailable(f'{metric} needs torchvision: `pip install "diptych[metrics]"`.') from error


def ready(network: nn.Module) -> Any:
    """Move a network to the best device and set it up for inference."""
    device = best_device()
    network = network.to(device).eval().requires_grad_(False)
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if device.type == "cpu" and x86 and torch.backends.mkldnn.is_available():
        for layer in network.modules():
            if type(layer) is nn.Linear and layer.weight.dtype == torch.float32:
                layer.__class__ = OneDnnLinear
    return network


class OneDnnLinear(nn.Linear):
    """A linear layer on the oneDNN kernel that torch.compile uses, without the wait for a compiler.

    Plain layers go through MKL, which leaves half the speed of an AMD processor unused. Packing the weights as well
    would gain little more, for seconds of loading and a second copy of the model.
    """

    def forward(self, input: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")
