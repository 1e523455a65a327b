"""Structure Diffusion (Feng et al. 2023): noun phrases, encoded on their own, replace their rows of the prompt."""

import torch
from torch import Tensor

from generation.attention import Context
from generation.contract import JSON
from generation.denoising import Method, Term
from generation.language.mentions import locate
from generation.language.phrases import normalise


class Structure(Method):
    def terms(self, recipe: JSON) -> list[Term]:
        w0 = self.encode(normalise(recipe["text"]))
        phrases = [(self.encode(text), rows) for text, rows in self._phrases(recipe) if rows]
        w = [_replaced(w0, [phrase]) for phrase in phrases]
        if self.settings.mode == "conjunction":
            # The first key is W*, not W₀, because the authors' code edits W₀ in place.
            w_star = _replaced(w0, phrases)
            return [(self.guidance, Context(keys=[w_star, *w], values=w_star))]
        # The value projection is linear, so the mean of V(Wᵢ) is V of the mean.
        return [(self.guidance, Context(keys=[w0], values=torch.stack([w0, *w]).mean(0)))]

    def details(self, recipe: JSON) -> JSON:
        lost = [text for text, rows in self._phrases(recipe) if not rows]
        return {"truncated": self.model.truncates(normalise(recipe["text"])), "lost_to_truncation": lost}

    def _phrases(self, recipe: JSON) -> list[tuple[str, range | None]]:
        text = normalise(recipe["text"])
        spans = locate(text, recipe["phrases"])
        return [
            (text[slice(*span)], rows) for span, rows in zip(spans, self.model.token_rows(text, spans), strict=True)
        ]


def _replaced(prompt: Tensor, phrases: list[tuple[Tensor, range]]) -> Tensor:
    edited = prompt.clone()
    for phrase, rows in phrases:
        edited[rows.start : rows.stop] = phrase[1 : 1 + len(rows)]
    return edited
