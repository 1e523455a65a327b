"""Sending images: a few batches at a time, each read once, and without those that the site has."""

import hashlib
import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from diptych.connection import Connection

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Image: TypeAlias = "Picture | str | os.PathLike[str] | bytes | Callable[[], bytes]"

THREADS = 4
BATCH_FILES, BATCH_BYTES = 48, 12 * 2**20
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")
_loading = Lock()


class Sent(NamedTuple):
    """The hash of each image, and how many of them the site did not have."""

    hashes: list[str]
    new: int


def send(
    connection: Connection,
    images: Sequence[tuple[str, Image]],
    task: str,
    *,
    study: str | None = None,
    bar: bool = True,
) -> Sent:
    """Each image comes with a name for messages. `study` is the one whose raters will see these."""
    hashes, new = [], 0
    size = max(1, min(BATCH_FILES, -(-len(images) // THREADS)))
    parts = [images[start : start + size] for start in range(0, len(images), size)]
    threads = ThreadPoolExecutor(THREADS)
    try:
        with progress_bar(task, len(images), shown=bar and bool(images)) as report:
            for sent in threads.map(lambda part: _send_part(connection, part, study), parts):
                hashes += sent.hashes
                new += sent.new
                report(len(hashes), len(images))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return Sent(hashes, new)


def _send_part(connection: Connection, images: Sequence[tuple[str, Image]], study: str | None) -> Sent:
    hashes, new, batch = [], 0, {}
    for name, image in images:
        data = _encoded(name, image)
        hashes.append(hashlib.sha256(data).hexdigest())
        batch[hashes[-1]] = (name, data)
        if len(hashes) == len(images) or sum(len(data) for _, data in batch.values()) >= BATCH_BYTES:
            missing = connection.call("POST", "/images/missing", {"hashes": list(batch)})["hashes"]
            if missing:
                connection.call("POST", "/images", files=[("files", batch[each]) for each in missing], study=study)
            new, batch = new + len(missing), {}
    return Sent(hashes, new)


def _encoded(name: str, image: Image) -> bytes:
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | os.PathLike):
        return Path(image).expanduser().read_bytes()
    if callable(image):
        return image()
    from PIL import Image as pillow
    from PIL.PngImagePlugin import PngInfo

    if not isinstance(image, pillow.Image):
        raise TypeError(f"{name} is a {type(image).__name__}. Give a PIL image, a path or the bytes of a file.")
    with _loading:  # One image may stand for several prompts, and neither loading nor saving it is safe in threads.
        copy, exif = image.copy(), image.getexif()
    texts, file = PngInfo(), io.BytesIO()
    for key, text in image.info.items():  # They may name its prompt, which the site checks.
        if isinstance(key, str) and isinstance(text, str):
            texts.add_text(key, text)
    options = {"exif": exif} if exif else {}
    if copy.mode in _PNG_MODES:
        copy.save(file, "PNG", compress_level=1, pnginfo=texts, **options)
    else:
        copy.save(file, "TIFF", **options)
    return file.getvalue()


@contextmanager
def progress_bar(task: str, total: int, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """On a terminal or in a notebook. The log of a cluster's job gets nothing."""
    from rich import progress
    from rich.console import Console

    console = Console(file=None if "ipykernel" in sys.modules else sys.stderr)
    columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
    columns += [progress.MofNCompleteColumn(), progress.TimeRemainingColumn(elapsed_when_finished=True)]
    hidden = not (shown and (console.is_terminal or console.is_jupyter))
    with progress.Progress(*columns, console=console, disable=hidden, redirect_stdout=False) as bars:
        bar = bars.add_task(task, total=total)
        yield lambda done, of: bars.update(bar, completed=done, total=of)
