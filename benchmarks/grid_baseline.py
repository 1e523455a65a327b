"""The ImageSelect study as it is usually run: each method on its own, one image at a time, on stock classes."""

import json
from collections.abc import Callable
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


class Baseline:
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

    def draw(self, kind: str, settings: JSON, prompt: Prompt, seed: int) -> Image:
        if kind in ("composable", "structure"):
            return next(self.painter.draw([(plan(kind, settings, prompt), seed)]))[1].image
        side = self.pipeline.unet.config.sample_size
        noise = torch.randn(1, 4, side, side, generator=torch.Generator().manual_seed(seed)).to(self.dtype)
        options: dict[str, Any] = {"num_inference_steps": settings["steps"], "latents": noise}
        if words := explain(kind, settings, prompt).get("tokens"):
            encoded = self.pipeline.tokenizer(prompt.text)
            indices = [encoded.char_to_token(end - 1) for _, end in locate(prompt.text, words)]
            return self.exciter(prompt.text, indices, attn_res=(side // 4, side // 4), **options).images[0]
        return self.pipeline(prompt.text, **options).images[0]

    def scorer(self, name: str) -> Callable[[Prompt, Image], float]:
        return {"tifa": self._tifa, "image-reward": self._reward}[name]

    def _tifa(self, prompt: Prompt, image: Image) -> float:
        right = [self.vqa.answer(image, question)[1] == question["answer"] for question in prompt.questions]
        return sum(right) / len(right)

    @torch.no_grad()
    def _reward(self, prompt: Prompt, image: Image) -> float:
        options = {"padding": "max_length", "truncation": True, "max_length": image_reward.TOKENS}
        tokens = self.bert(prompt.text, return_tensors="pt", **options).to(self.device)
        seen = self.rewarder.vision(image_reward.preprocess(image)[None].to(self.device))[0]
        state = self.rewarder.text(tokens.input_ids, tokens.attention_mask, encoder_hidden_states=seen)[0][:, 0]
        for layer in self.rewarder.head.values():
            state = layer(state)
        return (state.item() - image_reward.MEAN) / image_reward.STD
