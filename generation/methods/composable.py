"""Composable Diffusion (Liu et al. 2022): ε = ε(z, ∅) + Σ wᵢ·(ε(z, cᵢ) − ε(z, ∅)) over the prompt's parts cᵢ."""

from generation.attention import Context
from generation.contract import JSON
from generation.denoising import Method, Term


class Composable(Method):
    def terms(self, recipe: JSON) -> list[Term]:
        # The weights are not normalised, so guidance grows with the number of parts.
        return [(weight * self.guidance, Context.of(self.encode(text))) for text, weight in _parts(recipe)]

    def details(self, recipe: JSON) -> JSON:
        return {"truncated": any(self.model.truncates(text) for text, _ in _parts(recipe))}


def _parts(recipe: JSON) -> list[tuple[str, float]]:
    return [(part, 1.0) if isinstance(part, str) else (part["text"], part["weight"]) for part in recipe["parts"]]
