"""Attend-and-Excite (Chefer et al. 2023): nudge the latents until every target word is attended to somewhere."""

import math
from contextlib import suppress
from functools import cached_property
from itertools import compress

import torch
import torch.nn.functional as F
from diffusers.models.attention_processor import Attention
from torch import Tensor

from generation.attention import Conditioning, Context, cross_attention_layers
from generation.contract import JSON, ModelUnavailable
from generation.denoising import Method, Step
from generation.language.mentions import locate

# The authors call this a Gaussian with σ = 0.5, but their formula works out as exp(−x²).
SMOOTHING = torch.tensor([-1.0, 0.0, -1.0]).softmax(0)


class AttendExcite(Method):
    def steer(self, latents: Tensor, step: Step) -> Tensor:
        rows = [row for row, targets in enumerate(self._targets) if targets]
        latents = latents.clone()
        threshold = {one.step: one.attention for one in self.settings.thresholds}.get(step.index)
        if threshold and rows:
            self._refine(latents, rows, step, 1 - threshold)
        if step.index < self.settings.excite_steps and rows:
            _, latents[rows] = self._update(latents, rows, step)
        return latents

    def details(self, recipe: JSON) -> JSON:
        lost = [token for token, rows in zip(recipe["tokens"], self._token_rows(recipe), strict=True) if not rows]
        return super().details(recipe) | {"lost_to_truncation": lost}

    def _refine(self, latents: Tensor, rows: list[int], step: Step, goal: float) -> None:
        """Update each image that misses the goal until the loss from before an update meets it."""
        for count in range(self.settings.max_refinements):
            losses, updated = self._update(latents, rows, step)
            missed = (losses > goal).tolist()
            for row, latent, misses in zip(rows, updated, missed, strict=True):
                if misses or count:
                    latents[row] = latent
            rows = list(compress(rows, missed))
            if not rows:
                return

    def _update(self, latents: Tensor, rows: list[int], step: Step) -> tuple[Tensor, Tensor]:
        """For the images in `rows`: L(z), and z − α·∇L(z)."""
        alpha = self.settings.step_size * math.sqrt(1 - 0.5 * step.index / max(step.count - 1, 1))
        probe = Probe([Context.of(self.encode(self.recipes[row]["text"])) for row in rows], self._layers)
        z = latents[rows].requires_grad_()
        with torch.enable_grad():
            with suppress(Probed):
                step.predict(z, probe)
            size = [math.ceil(side / self.settings.map_reduction) for side in z.shape[2:]]
            maps = probe.mean().unflatten(1, size)
            losses = torch.stack([self._loss(own, row) for own, row in zip(maps, rows, strict=True)])
            (gradient,) = torch.autograd.grad(losses.sum(), z)
        return losses.detach(), z.detach() - alpha * gradient

    def _loss(self, maps: Tensor, row: int) -> Tensor:
        """1 minus the peak attention on the most neglected target. `maps` is height × width × tokens."""
        shares = (100 * maps[..., 1 : self._ends[row]]).softmax(-1)
        targets = shares[..., [token - 1 for token in self._targets[row]]].permute(2, 0, 1)[:, None]
        kernel = torch.outer(SMOOTHING, SMOOTHING).to(maps)[None, None]
        smooth = F.conv2d(F.pad(targets, (1, 1, 1, 1), mode="reflect"), kernel)
        return (1 - smooth.flatten(1).max(1).values.min()).relu()

    def _token_rows(self, recipe: JSON) -> list[range | None]:
        return self.model.token_rows(recipe["text"], locate(recipe["text"], recipe["tokens"]))

    @cached_property
    def _targets(self) -> list[list[int]]:
        """Each image's target positions: the last sub-token of each word."""
        return [[rows[-1] for rows in self._token_rows(recipe) if rows] for recipe in self.recipes]

    @cached_property
    def _ends(self) -> list[int]:
        """Where each image's maps are cut: at the last position, or, for Stable Diffusion 2, at the end token."""
        tokenizer = self.model.tokenizer
        padding = "max_length" if tokenizer.pad_token == tokenizer.eos_token else False
        return [len(tokenizer(one["text"], padding=padding, truncation=True).input_ids) - 1 for one in self.recipes]

    @cached_property
    def _layers(self) -> list[Attention]:
        """The cross-attention layers whose maps have the chosen size. Each level of the UNet halves the sides."""
        unet, level = self.model.unet, self.settings.map_reduction.bit_length() - 1
        blocks = [*unet.down_blocks[level : level + 1], *unet.up_blocks[::-1][level : level + 1]]
        if level == len(unet.down_blocks) - 1:
            blocks.append(unet.mid_block)
        layers = [layer for block in blocks for layer in cross_attention_layers(block)]
        if not layers:
            raise ModelUnavailable(
                f'The model "{self.model.name}" has no cross-attention at map_reduction = {2**level}.'
            )
        return layers


class Probed(Exception):
    """The last map has been read, so the rest of the UNet need not run."""


class Probe(Conditioning):
    """Keeps the attention maps of `layers`. All other layers stay on fused attention."""

    def __init__(self, contexts: list[Context], layers: list[Attention]) -> None:
        super().__init__(contexts)
        self.layers = layers
        self.maps: list[Tensor] = []

    def attend(self, layer: Attention, queries: Tensor) -> Tensor:
        if layer not in self.layers:
            return super().attend(layer, queries)
        keys, values = self.projected(layer)
        self.maps.append((queries.float() @ keys.float().mT * layer.scale).softmax(-1))
        if len(self.maps) == len(self.layers):
            raise Probed
        return self.maps[-1].to(values.dtype) @ values

    def mean(self) -> Tensor:
        """Over layers and heads: images × pixels × tokens."""
        return torch.cat(self.maps, dim=1).mean(1)
