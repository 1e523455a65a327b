"""Load transformers models at a pinned revision, whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from huggingface_hub import hf_hub_download
from torch import nn
from transformers import AutoImageProcessor, AutoTokenizer

from generation.contract import ModelUnavailable
from generation.devices import best_device, loading
from generation.kernels import freeze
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
        """Whatever `kind.from_pretrained` returns."""
        with loading(self.model):
            return kind.from_pretrained(self.model, revision=self.revision, **options)

    def tokenizer(self, kind: Any = AutoTokenizer) -> Any:
        tokenizer = self.load(kind)
        # Without its files, transformers makes a tokenizer that reads every word as unknown.
        if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
            raise ModelUnavailable(f'The model "{self.model}" has no tokenizer files.')
        return tokenizer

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
    network = network.to(best_device())
    freeze(network)
    return network
