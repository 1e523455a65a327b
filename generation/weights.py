"""Load transformers models at a pinned revision, whole or not at all."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn
from transformers import AutoImageProcessor, AutoProcessor, AutoTokenizer, PreTrainedTokenizerBase

from generation import hub, revisions
from generation.devices import best_device, loading
from generation.kernels import freeze


@dataclass(frozen=True)
class Source:
    """A hub id or folder, with the exact revision that will be loaded from it."""

    model: str
    revision: str

    @classmethod
    def pin(cls, model: str, revision: str | None = None) -> Self:
        return cls(model, revisions.resolve(model, revision))

    def file(self, name: str) -> Path:
        return revisions.file(self.model, self.revision, name)

    def load(self, kind: Any, **options: Any) -> Any:
        """A configuration, a tokenizer or a processor."""
        return self._call(partial(whole, kind), **options)

    def tokenizer(self, kind: Any = AutoTokenizer) -> Any:
        return self.load(kind)

    def image_processor(self) -> Any:
        # torchvision resizes slightly differently, and a score should not depend on whether it is installed.
        return self.load(AutoImageProcessor, backend="pil")

    def processor(self) -> Any:
        """A tokenizer and an image processor in one."""
        return self.load(AutoProcessor, image_processor=self.image_processor())

    def network(self, kind: Any, dtype: torch.dtype | str = torch.float32, unused: tuple[str, ...] = ()) -> Any:
        """A model, ready to run. Scores rank near-equal images, so single precision is the default on a GPU too."""
        network = self._call(partial(whole_network, kind), dtype=dtype, unused=unused)
        with loading(self.model):
            return ready(network)

    def _call(self, loader: Any, **options: Any) -> Any:
        with loading(self.model):
            folder = revisions.unchanged_folder(self.model, self.revision)
            if folder:
                return loader(folder, **options)
            if Path(self.model).exists():  # transformers would load that, and we would record the Hub's commit.
                raise ValueError("a folder in the working directory has its name. Rename that, or give its full path")
            return hub.fetch(loader, self.model, self.revision, **options)


def whole(kind: Any, place: str | Path, **options: Any) -> Any:
    """`kind.from_pretrained`, which would otherwise offer on the terminal to run a checkpoint's code."""
    loaded = kind.from_pretrained(place, trust_remote_code=False, **options)
    # Without its files, transformers makes a tokenizer that reads every word as unknown. T5's still has a space.
    if isinstance(loaded, PreTrainedTokenizerBase) and len(loaded.get_vocab().keys() - loaded.all_special_tokens) <= 1:
        raise ValueError("its tokenizer has no vocabulary")
    return loaded


def whole_network(kind: Any, place: str | Path, unused: tuple[str, ...] = (), **options: Any) -> Any:
    """Like `whole`, for a network, whose missing weights transformers would fill with random numbers."""
    if options.get("local_files_only"):  # With peft installed, the Auto classes would still ask the Hub for an adapter.
        options["adapter_kwargs"] = {"local_files_only": True}
    network, report = whole(kind, place, weights_only=True, output_loading_info=True, **options)
    missing = sorted(key for key in report["missing_keys"] if not key.startswith(unused))
    if missing:
        raise ValueError(f"it lacks {len(missing)} of the weights of a {type(network).__name__}, such as {missing[0]}")
    return network


def ready(network: nn.Module) -> Any:
    """Move a network to the best device and set it up for inference."""
    network = network.to(best_device())
    freeze(network)
    return network
