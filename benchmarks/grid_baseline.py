"""The ImageSelect study on stock classes: as it is usually run, and as a careful user would script it."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, cast

import torch
from diffusers import StableDiffusionAttendAndExcitePipeline, StableDiffusionPipeline
from PIL.Image import Image
from transformers import BertTokenizer

from benchmarks.tifa import OneCallPerQuestion
from generation.contract import JSON, Prompt
from generation.devices import best_device, dtype_for
from generation.language.mentions import locate
from generation.painter import Painter
from generation.recipes import explain, plan
from generation.scorers import image_reward

Drawing = tuple[Prompt, int]
Item = tuple[Prompt, Image]


class Separate:
    """Each method on its own, one image at a time."""

    shares_candidates = False
    batch = 1

    def __init__(self, model: str, reward: Path) -> None:
        self.device = best_device()
        self.dtype = dtype_for(self.device)
        self.pipeline = StableDiffusionPipeline.from_pretrained(model, dtype=self.dtype).to(self.device)
        parts = {name: part for name, part in self.pipeline.components.items() if name != "image_encoder"}
        self.exciter = cast(Any, StableDiffusionAttendAndExcitePipeline(**parts, requires_safety_checker=False))
        self.pipeline.set_progress_bar_config(disable=True)
        self.exciter.set_progress_bar_config(disable=True)
        self.painter = Painter()  # diffusers has neither Composable nor Structure Diffusion.
        self.vqa = OneCallPerQuestion()
        self.bert = BertTokenizer.from_pretrained(reward)
        weights = torch.load(reward / "ImageReward.pt", weights_only=True)
        config = json.loads((reward / "med_config.json").read_bytes())
        self.rewarder = image_reward.Network.from_checkpoint(weights, config).eval().to(self.device)

    def draw(self, kind: str, settings: JSON, wanted: list[Drawing]) -> list[Image]:
        return [image for some in self._batches(wanted) for image in self._draw(kind, settings, some)]

    @torch.no_grad()
    def score(self, name: str, items: list[Item]) -> list[float]:
        if name == "tifa":
            return [self._tifa(prompt, image) for prompt, image in items]
        return [value for some in self._batches(items) for value in self._reward(some)]

    def _batches(self, items: list[Any]) -> list[list[Any]]:
        return [items[start : start + self.batch] for start in range(0, len(items), self.batch)]

    def _draw(self, kind: str, settings: JSON, wanted: list[Drawing]) -> list[Image]:
        if kind in ("composable", "structure"):
            drawn = dict(self.painter.draw([(plan(kind, settings, prompt), seed) for prompt, seed in wanted]))
            return [drawn[index].image for index in sorted(drawn)]
        if kind == "attend-excite":  # Its pipeline refines the images of a batch one after another anyway.
            return [self._excite(settings, prompt, seed) for prompt, seed in wanted]
        texts, noise = [prompt.text for prompt, _ in wanted], torch.cat([self._noise(seed) for _, seed in wanted])
        return self.pipeline(texts, num_inference_steps=settings["steps"], latents=noise).images

    def _excite(self, settings: JSON, prompt: Prompt, seed: int) -> Image:
        words = explain("attend-excite", settings, prompt)["tokens"]
        if not words:
            return self._draw("sample", settings, [(prompt, seed)])[0]
        encoded, side = self.pipeline.tokenizer(prompt.text), self.pipeline.unet.config.sample_size // 4
        indices = [encoded.char_to_token(end - 1) for _, end in locate(prompt.text, words)]
        options = {"num_inference_steps": settings["steps"], "latents": self._noise(seed)}
        return self.exciter(prompt.text, indices, attn_res=(side, side), **options).images[0]

    def _noise(self, seed: int) -> torch.Tensor:
        side = self.pipeline.unet.config.sample_size
        return torch.randn(1, 4, side, side, generator=torch.Generator().manual_seed(seed)).to(self.dtype)

    def _tifa(self, prompt: Prompt, image: Image) -> float:
        right = [self.vqa.answer(image, question)[1] == question["answer"] for question in prompt.questions]
        return sum(right) / len(right)

    def _reward(self, items: list[Item]) -> list[float]:
        options = {"padding": "max_length", "truncation": True, "max_length": image_reward.TOKENS}
        tokens = self.bert([prompt.text for prompt, _ in items], return_tensors="pt", **options).to(self.device)
        pixels = torch.stack([image_reward.preprocess(image) for _, image in items])
        seen = self.rewarder.vision(pixels.to(self.device))[0]
        state = self.rewarder.text(tokens.input_ids, tokens.attention_mask, encoder_hidden_states=seen)[0][:, 0]
        for layer in self.rewarder.head.values():
            state = layer(state)
        return ((state[:, 0] - image_reward.MEAN) / image_reward.STD).tolist()


class Careful(Separate):
    """Stock pipelines and scorers in batches, with one pool of candidates for plain sampling and both selectors."""

    shares_candidates = True
    batch = 16

    def _tifa(self, prompt: Prompt, image: Image) -> float:
        """Padding changes BLIP's answers, so a batch is one image with those of its questions that are equally long."""
        vqa, by_length = self.vqa, defaultdict(list)
        for question in prompt.questions:
            by_length[len(vqa.tokenizer(question["question"]).input_ids)].append(question)
        pixels, right = vqa.processor(image, return_tensors="pt").pixel_values.to(self.device), 0
        for questions in by_length.values():
            tokens = vqa.tokenizer([one["question"] for one in questions], return_tensors="pt").to(self.device)
            written = vqa.vqa.generate(tokens.input_ids, pixels, tokens.attention_mask, max_length=50)
            answers = zip(vqa.tokenizer.batch_decode(written, skip_special_tokens=True), questions, strict=True)
            right += sum(vqa.choose(free, one["choices"]) == one["answer"] for free, one in answers)
        return right / len(prompt.questions)
