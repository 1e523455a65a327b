"""Cross-attention that lets a method choose the keys and the values, and read the maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from diffusers.models.attention_processor import Attention
from torch import Tensor


@dataclass(frozen=True)
class Context:
    """The text behind one UNet pass: the output is the mean of the `keys`' attention maps times the `values`."""

    keys: Sequence[Tensor]
    values: Tensor

    @classmethod
    def of(cls, embedding: Tensor) -> "Context":
        return cls([embedding], embedding)


def mixing_matrix(weights: Sequence[Sequence[float]], like: Tensor) -> tuple[Tensor, Tensor]:
    """For ragged groups of rows: the group that each row belongs to, and the matrix of the groups' weighted sums."""
    owners = torch.tensor([group for group, members in enumerate(weights) for _ in members], device=like.device)
    return owners, torch.block_diag(*(like.new_tensor([members]) for members in weights))


def split_heads(layer: Attention, states: Tensor) -> Tensor:
    return states.unflatten(-1, (layer.heads, -1)).transpose(1, 2)


class Conditioning:
    """A batch of contexts, given to the UNet in place of text embeddings. Each layer projects it only once."""

    def __init__(self, contexts: Sequence[Context]) -> None:
        self.keys = torch.stack([key for context in contexts for key in context.keys])
        self.values = torch.stack([context.values for context in contexts for _ in context.keys])
        self.owners, self.means = mixing_matrix([[1 / len(c.keys)] * len(c.keys) for c in contexts], self.keys)
        self._projected: dict[Attention, tuple[Tensor, Tensor]] = {}

    def projected(self, layer: Attention) -> tuple[Tensor, Tensor]:
        if layer not in self._projected:
            keys, values = layer.to_k(self.keys), layer.to_v(self.values)
            self._projected[layer] = split_heads(layer, keys), split_heads(layer, values)
        return self._projected[layer]

    def attend(self, layer: Attention, queries: Tensor) -> Tensor:
        if len(queries) == len(self.keys):
            return F.scaled_dot_product_attention(queries, *self.projected(layer))
        each = F.scaled_dot_product_attention(queries[self.owners], *self.projected(layer))
        return torch.tensordot(self.means, each, dims=1)


class CrossAttention:
    """The diffusers attention processor that hands a layer's work to the conditioning."""

    def __call__(
        self, layer: Attention, states: Tensor, encoder_hidden_states: Conditioning, attention_mask: None = None
    ) -> Tensor:
        attended = encoder_hidden_states.attend(layer, split_heads(layer, layer.to_q(states)))
        return layer.to_out[0](attended.transpose(1, 2).flatten(2))


def cross_attention_layers(module: torch.nn.Module) -> list[Attention]:
    return [layer for layer in module.modules() if isinstance(layer, Attention) and layer.is_cross_attention]
