"""The world of the demonstration model: up to three coloured shapes on white, and the words for them."""

import random
import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from PIL import Image, ImageDraw

SIZE = 64
BACKGROUND = (255, 255, 255)
SHAPES = ("circle", "square", "triangle")
COLOURS = {
    "red": (225, 35, 35),
    "green": (35, 165, 60),
    "blue": (35, 90, 230),
    "yellow": (250, 210, 20),
    "purple": (150, 50, 190),
    "black": (25, 25, 25),
}


class Figure(NamedTuple):
    colour: str
    shape: str


def choose(count: int, rng: random.Random) -> list[Figure]:
    """Figures that all differ in both colour and shape."""
    return list(map(Figure, rng.sample(list(COLOURS), count), rng.sample(SHAPES, count)))


def caption(figures: Sequence[Figure]) -> str:
    *others, last = (f"a {colour} {shape}" for colour, shape in figures)
    return f"{', '.join(others)} and {last}" if others else last


def named(text: str) -> list[Figure]:
    """The figures that a caption asks for."""
    return [Figure(*found) for found in re.findall(rf"\b({'|'.join(COLOURS)}) ({'|'.join(SHAPES)})\b", text.lower())]


def render(figures: Sequence[Figure], rng: random.Random) -> Image.Image:
    scale = 4  # Drawn large and reduced, for smooth edges.
    image = Image.new("RGB", (SIZE * scale, SIZE * scale), BACKGROUND)
    pen = ImageDraw.Draw(image)
    for (colour, shape), box in zip(figures, _layout(len(figures), rng), strict=True):
        left, top, right, bottom = (edge * scale for edge in box)
        if shape == "triangle":
            pen.polygon([(left, bottom), (right, bottom), ((left + right) / 2, top)], fill=COLOURS[colour])
        else:
            (pen.ellipse if shape == "circle" else pen.rectangle)((left, top, right, bottom), fill=COLOURS[colour])
    return image.reduce(scale)


def _layout(count: int, rng: random.Random) -> list[tuple[float, float, float, float]]:
    gap = 3
    while True:
        boxes = []
        for _ in range(count):
            side = rng.uniform(19, 25)
            left, top = rng.uniform(2, SIZE - 2 - side), rng.uniform(2, SIZE - 2 - side)
            boxes.append((left, top, left + side, top + side))
        if all(max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]) > gap for a, b in combinations(boxes, 2)):
            return boxes
