"""Storing one of a user's images. Other processes run this, so it needs no model."""

from study.inputs.sources import Source
from study.media import originals, renditions
from study.media.originals import Original


def store(side: int | None, file_and_use: tuple[Source, bool]) -> Original:
    """A file that raters are to see also has its copy prepared, for a study whose `image_size` is `side`."""
    file, for_raters = file_and_use
    original, picture = originals.store_file(file)
    if for_raters:
        renditions.prepare(picture, original.sha256, side)
    else:
        renditions.unprepare(original.sha256)  # A power cut during an earlier import may have left half of one.
    return original
