"""BLIP's forward passes over transformers' modules, arranged so that no work is done twice.

transformers' own passes use unfused attention, project an image's keys and values again for every text, and ignore
the cross-attention mask, so that padding changes an answer. These give the same numbers, within rounding.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

KeysValues = tuple[Tensor, Tensor]


def see(vision: Any, pixels: Tensor) -> Tensor:
    """The states of a `BlipVisionModel`: [images, patches + 1, width]."""
    hidden = vision.embeddings(pixels)
    for layer in vision.encoder.layers:
        attention = layer.self_attn
        qkv = attention.qkv(layer.layer_norm1(hidden)).unflatten(-1, (3, attention.num_heads, -1))
        hidden = hidden + attention.projection(_merge(scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))))
        hidden = hidden + layer.mlp(layer.layer_norm2(hidden))
    return vision.post_layernorm(hidden)


def read(encoder: Any, ids: Tensor, mask: Tensor, images: Tensor) -> Tensor:
    """The states of a `BlipTextModel` for padded texts: [texts, tokens, width].

    `images` holds the states of one image per text, or of one image that all the texts share.
    """
    hidden = encoder.embeddings(input_ids=ids)
    for layer in encoder.encoder.layer:
        hidden = _attend(layer.attention, hidden, _project(layer.attention, hidden), mask)
        # Tokens attend to the image independently, so texts that share one can pass as a single long text.
        joined = hidden.reshape(len(images), -1, hidden.shape[-1])
        hidden = _attend(layer.crossattention, joined, _project(layer.crossattention, images)).view_as(hidden)
        hidden = layer.feed_forward_chunk(hidden)
    return hidden


class Decoding:
    """A `BlipTextLMHeadModel` answering padded questions, one token at a time."""

    def __init__(self, decoder: Any, questions: Tensor, mask: Tensor) -> None:
        self.decoder, self.mask, self.position = decoder, mask, 0
        self.layers = decoder.bert.encoder.layer
        self.questions = [_project(layer.crossattention, questions) for layer in self.layers]
        self.past = [(keys[:, :, :0], values[:, :, :0]) for keys, values in self.questions]

    def step(self, tokens: Tensor) -> Tensor:
        """The logits that follow one more token per question: [questions, vocabulary]."""
        position = torch.tensor([[self.position]], device=tokens.device)
        hidden = self.decoder.bert.embeddings(input_ids=tokens[:, None], position_ids=position)
        for n, layer in enumerate(self.layers):
            keys, values = _project(layer.attention, hidden)
            self.past[n] = torch.cat([self.past[n][0], keys], dim=2), torch.cat([self.past[n][1], values], dim=2)
            hidden = _attend(layer.attention, hidden, self.past[n])
            hidden = layer.feed_forward_chunk(_attend(layer.crossattention, hidden, self.questions[n], self.mask))
        self.position += 1
        return self.decoder.cls(hidden)[:, 0]

    def keep(self, rows: Tensor) -> None:
        self.mask = self.mask[rows]
        self.questions = [(keys[rows], values[rows]) for keys, values in self.questions]
        self.past = [(keys[rows], values[rows]) for keys, values in self.past]


def _project(attention: Any, states: Tensor) -> KeysValues:
    return _split(attention, attention.self.key(states)), _split(attention, attention.self.value(states))


def _attend(attention: Any, hidden: Tensor, context: KeysValues, mask: Tensor | None = None) -> Tensor:
    queries = _split(attention, attention.self.query(hidden))
    visible = None if mask is None else mask[:, None, None, :].bool()
    return attention.output(_merge(scaled_dot_product_attention(queries, *context, attn_mask=visible)), hidden)


def _split(attention: Any, states: Tensor) -> Tensor:
    return states.unflatten(-1, (attention.self.num_attention_heads, -1)).transpose(1, 2)


def _merge(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(2)
