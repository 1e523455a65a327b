"""Prompts that the demonstration model gets right about half of the time, with their TIFA questions."""

import random
from itertools import permutations

from generation.contract import JSON, Prompt
from generation.shapes.scenes import COLOURS, SHAPES, Figure, caption


def sample(n: int, seed: int = 0) -> list[Prompt]:
    """`n` different three-shape prompts, of the 720 that exist. A larger `n` extends the same list."""
    scenes = [
        list(map(Figure, colours, shapes))
        for colours in permutations(COLOURS, len(SHAPES))
        for shapes in permutations(SHAPES)
    ]
    if not 0 <= n <= len(scenes):
        raise ValueError(f"There are {len(scenes)} three-shape prompts, so {n} cannot be chosen.")
    random.Random(seed).shuffle(scenes)
    return [Prompt(caption(scene), [_question(figure) for figure in scene]) for scene in scenes[:n]]


def _question(figure: Figure) -> JSON:
    return {
        "question": f"what color is the {figure.shape}?",
        "choices": list(COLOURS),
        "answer": figure.colour,
        "element": figure.colour,
        "element_type": "color",
    }
