"""VQAScore from a vision-language model that the worker loads."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from PIL.Image import Image
from transformers import AutoModelForImageTextToText

from generation.contract import ModelUnavailable, Prompt, Scored
from generation.devices import best_device, dtype_for
from generation.scorers.catalog import VqaScoreSettings
from generation.scorers.vqascore import ANSWER, is_answer, question
from generation.weights import Source


class Local:
    def __init__(self, settings: VqaScoreSettings) -> None:
        self.settings, self.source = settings, Source.pin(settings.model, settings.revision)
        self.dtype = dtype_for(best_device(), settings.precision, half="bfloat16")
        self.provenance = {"revision": self.source.revision, "dtype": str(self.dtype).removeprefix("torch.")}

    @cached_property
    def parts(self) -> tuple[Any, Any, list[int]]:
        processor = self.source.processor()
        if not getattr(processor, "chat_template", None):
            raise ModelUnavailable(f'"{self.source.model}" is not a chat model that takes images.')
        answers = sorted(index for token, index in processor.tokenizer.get_vocab().items() if is_answer(token))
        if not answers:
            raise ModelUnavailable(f'"{self.source.model}" has no single token for "{ANSWER}".')
        return self.source.network(AutoModelForImageTextToText, self.dtype), processor, answers

    def score(self, items: Sequence[tuple[Prompt, Image]]) -> list[Scored]:
        # One image is hundreds of tokens, so a batch would gain little, and its padding would shift positions.
        return [self._ask(prompt, image) for prompt, image in items]

    @torch.inference_mode()
    def _ask(self, prompt: Prompt, image: Image) -> Scored:
        network, processor, answers = self.parts
        text = question(self.settings, prompt)
        for control in processor.tokenizer.all_special_tokens:  # A prompt that says "<image>" must stay text.
            text = text.replace(control, f"{control[0]} {control[1:]}")
        content = [{"type": "image", "image": image}, {"type": "text", "text": text}]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            enable_thinking=False,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        logits = network(**inputs.to(network.device, self.dtype), logits_to_keep=1, use_cache=False).logits[0, -1]
        return Scored(logits.float().softmax(-1)[answers].sum().item())
