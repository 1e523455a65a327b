"""Ground truth for the demonstration model: read the shapes in an image off its pixels."""

from collections import Counter

import numpy as np
from PIL.Image import Image, Resampling
from scipy import ndimage

from generation.shapes.scenes import BACKGROUND, COLOURS, SIZE, Figure, named

PALETTE = np.array([*COLOURS.values(), BACKGROUND])
SMALLEST_AREA = 60
# The share of its bounding box that a shape fills is 0.5 for a triangle, 0.79 for a circle and 1 for a square.
FILLS = {"triangle": (0.4, 0.66), "circle": (0.7, 0.875), "square": (0.875, 1.0)}


def figures(image: Image) -> list[Figure]:
    """The well-formed shapes in an image, which may be a compressed enlargement of the model's output."""
    pixels = np.asarray(image.convert("RGB").resize((SIZE, SIZE), Resampling.LANCZOS), dtype=float)
    nearest = ((pixels[:, :, None] - PALETTE) ** 2).sum(-1).argmin(-1)
    found = []
    for index, colour in enumerate(COLOURS):
        # Opening removes the fringe of blended pixels around other shapes, which can be nearest to any colour.
        regions, _ = ndimage.label(ndimage.binary_opening(nearest == index, np.ones((2, 2))))
        for number, box in enumerate(ndimage.find_objects(regions), start=1):
            shape = _shape(regions[box] == number)
            if shape:
                found.append(Figure(colour, shape))
    return found


def _shape(region: np.ndarray) -> str | None:
    if region.sum() < SMALLEST_AREA or max(region.shape) > 1.4 * min(region.shape):
        return None
    return next((shape for shape, (low, high) in FILLS.items() if low < region.mean() <= high), None)


def fidelity(image: Image, text: str) -> float:
    """The figures that are both named in `text` and shown, as a share of those named or, if more, those shown."""
    wanted, shown = Counter(named(text)), Counter(figures(image))
    return (wanted & shown).total() / max(wanted.total(), shown.total(), 1)


def faithful(image: Image, text: str) -> bool:
    return fidelity(image, text) == 1
