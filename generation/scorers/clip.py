"""Scores from models that embed prompt and image in one space: CLIP, SigLIP and PickScore."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from PIL.Image import Image
from transformers import AutoModel

from generation.contract import ModelUnavailable, Prompt, Scored
from generation.scorers.catalog import ClipSettings, PickScoreSettings
from generation.scorers.texts import tokenize
from generation.weights import Source


class Clip:
    """The cosine between the projected embeddings."""

    def __init__(self, settings: ClipSettings | PickScoreSettings) -> None:
        self.source = self.processing = Source.pin(settings.model, settings.revision)
        self.provenance = {"revision": self.source.revision}

    @cached_property
    def parts(self) -> tuple[Any, Any, Any]:
        network = self.source.network(AutoModel)
        if not (hasattr(network, "get_text_features") and hasattr(network, "get_image_features")):
            raise ModelUnavailable(f'"{self.source.model}" is a {type(network).__name__}, not a model like CLIP.')
        return network, self.processing.tokenizer(), self.processing.image_processor()

    @torch.inference_mode()
    def score(self, items: Sequence[tuple[Prompt, Image]]) -> list[Scored]:
        network, _, processor = self.parts
        texts = list(dict.fromkeys(prompt.text for prompt, _ in items))  # Candidates share their prompt.
        tokens, truncated = self._tokenize(texts)
        pixels = processor([image for _, image in items], return_tensors="pt")
        embedded = network(**tokens.to(network.device), **pixels.to(network.device))
        rows = [texts.index(prompt.text) for prompt, _ in items]
        cosines = torch.cosine_similarity(embedded.text_embeds[rows], embedded.image_embeds).tolist()
        return [
            Scored(self._scaled(cosine), {"truncated": truncated[row]})
            for cosine, row in zip(cosines, rows, strict=True)
        ]

    def _tokenize(self, texts: list[str]) -> tuple[Any, list[bool]]:
        network, tokenizer, _ = self.parts
        limit = min(network.config.text_config.max_position_embeddings, tokenizer.model_max_length)
        if not network.config.model_type.startswith("siglip"):
            return tokenize(tokenizer, texts, limit)
        # SigLIP reads its last position, and learnt from lower-case texts that were padded to the full length.
        return tokenize(tokenizer, [text.lower() for text in texts], limit, padding="max_length")

    def _scaled(self, cosine: float) -> float:
        return cosine


class PickScore(Clip):
    """Kirstain et al. 2023: the cosine times the model's temperature. A softmax of such scores is a preference."""

    def __init__(self, settings: PickScoreSettings) -> None:
        super().__init__(settings)
        self.processing = Source.pin(settings.processor_model)
        self.provenance["processor_revision"] = self.processing.revision

    def _scaled(self, cosine: float) -> float:
        return cosine * self.parts[0].logit_scale.exp().item()
