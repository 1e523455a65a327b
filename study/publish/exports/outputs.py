"""Each method's outputs as a folder that the `import` kind reads."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import polars as pl

from analysis.tables import neutralise
from study.common import database
from study.common.frames import frame
from study.common.parallel import finish, in_threads
from study.common.progress import Progress, tracked
from study.errors import UserError
from study.inputs.names import file_stem
from study.models import Study
from study.publish.exports import Exported
from study.publish.exports.contents import held_back_note, shareable_images
from study.publish.exports.destination import new_folder
from study.publish.exports.pictures import original
from study.queries.shareable import shareable_outputs

_FIELDS = {
    "method__name": "method",
    "prompt__key": "id",
    "prompt__text": "prompt",
    "image__sha256": "sha256",
    "image__extension": "extension",
}


def write(study: Study, out: Path, progress: Progress) -> Exported:
    with new_folder(out) as folder:
        with database.consistent_read():
            listed = shareable_outputs(study).order_by("method__position", "prompt__position")
            outputs = frame(listed, dict.fromkeys(_FIELDS, pl.String)).rename(_FIELDS)
            notes = held_back_note(shareable_images(study)[1])
        if outputs.is_empty():
            raise UserError(" ".join([f"The study “{study}” has no images to export.", *notes]))
        outputs = outputs.with_columns(
            folder=pl.col("method").replace_strict(_stems(set(outputs["method"]))),
            file_name=pl.format("{}.{}", pl.col("id").replace_strict(_stems(set(outputs["id"]))), "extension"),
        )
        for (name,), rows in outputs.group_by("folder"):
            (folder / name).mkdir()
            # With a manifest, importing again needs no guess even where the first image is missing.
            rows.select(neutralise(pl.col("file_name", "id", "prompt"))).write_csv(folder / name / "metadata.csv")

        files = outputs.select("folder", "file_name", "sha256", "extension")

        def copy(row: int) -> None:
            name, file_name, sha256, extension = files.row(row)
            (folder / name / file_name).write_bytes(original(sha256, extension))

        finish(tracked(in_threads(copy, range(files.height)), "Writing images", files.height, progress))
    return Exported(outputs.height, "image", notes)


def _stems(names: Collection[str]) -> dict[str, str]:
    """`file_stem`, without its mark for capitals where no other name differs only in case."""
    spellings = Counter(name.lower() for name in names)
    stems = {name: file_stem(name) for name in names}
    return {
        name: name if stem.partition("~")[0] == name and spellings[name.lower()] == 1 else stem
        for name, stem in stems.items()
    }
