"""Pictures that are made of others: a grid of a method's samples, and the spoilt images of attention checks."""

from math import ceil, sqrt
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from study.media import originals, renditions
from study.media.originals import Original
from study.media.renditions import LARGEST, SURROUND, Size

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

GAP = 8  # Pixels between the tiles of a grid.
BLURRED, GRAINS = 14, 128  # A spoilt image has this much detail along its longer side, and this many specks.
NOISE = 0.35


class Order(NamedTuple):
    """A picture of `size` to make of the originals at `paths`. `fit` is for those of another shape than their tile."""

    paths: tuple[str, ...]
    size: Size
    fit: str
    spoilt: bool


def grid_size(tile: Size, count: int, side: int | None) -> Size:
    """For tiles of that shape. Its longer side is at most `side` or, by default, LARGEST and the gaps."""
    axes = list(zip(_arrangement(count), tile, strict=True))
    if side:
        factor = min((side - GAP * (tiles - 1)) / (tiles * length) for tiles, length in axes)
    else:
        factor = min(1, *(LARGEST / (tiles * length) for tiles, length in axes))
    width, height = (tiles * (max(1, int(length * factor + 1e-6)) + GAP) - GAP for tiles, length in axes)
    return width, height


def make(order: Order) -> Original:
    """Store the picture as an original, and prepare its copy for raters. Tiles run in reading order."""
    from PIL import Image

    columns, rows = _arrangement(len(order.paths))
    across, down = (order.size[0] + GAP) // columns, (order.size[1] + GAP) // rows
    whole = Image.new("RGB", order.size, SURROUND)
    for position, path in enumerate(order.paths):
        tile = renditions.fitted(originals.picture(path), (across - GAP, down - GAP), order.fit)
        whole.paste(_spoilt(tile) if order.spoilt else tile, (position % columns * across, position // columns * down))
    original = originals.store_picture(whole)
    renditions.prepare(whole, original.sha256, max(order.size))
    return original


def _arrangement(count: int) -> tuple[int, int]:
    """Columns and rows, as near to a square as they can be."""
    columns = ceil(sqrt(count))
    return columns, ceil(count / columns)


def _spoilt(picture: "Picture") -> "Picture":
    """Blurred past recognition and speckled, so that it is the worse image by any standard."""
    from PIL import Image

    small = picture.resize(renditions.scaled(picture.size, BLURRED), Image.Resampling.BOX)
    width, height = renditions.scaled(picture.size, GRAINS)
    noise = Image.frombytes("RGB", (width, height), Random(0).randbytes(3 * width * height))
    speckled = Image.blend(small.resize(noise.size, Image.Resampling.BICUBIC), noise, NOISE)
    return speckled.resize(picture.size, Image.Resampling.NEAREST)
