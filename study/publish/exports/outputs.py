"""Each method's outputs as a folder that the `import` kind reads, and the reference images that raters saw."""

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
from study.queries.shareable import shareable_outputs, shareable_references

_FIELDS = {
    "method__name": "method",
    "prompt__key": "id",
    "prompt__text": "prompt",
    "image__sha256": "sha256",
    "image__extension": "extension",
    "sample": "sample",
}
REFERENCES = "references"


def write(study: Study, out: Path, progress: Progress) -> Exported:
    with new_folder(out) as folder:
        with database.consistent_read():
            study = Study.objects.get(pk=study.pk)
            listed = shareable_outputs(study).order_by("method__position", "prompt__position", "sample")
            outputs = frame(listed, dict.fromkeys(_FIELDS, pl.String) | {"sample": pl.Int16}).rename(_FIELDS)
            references = _references(study)
            notes = held_back_note(shareable_images(study)[1])
        if outputs.is_empty():
            raise UserError(" ".join([f"The study “{study}” has no images to export.", *notes]))
        files = _named(outputs, references, study.rules.voting.samples > 1)
        for (name,), rows in files.group_by("folder"):
            (folder / name).mkdir()
            # With a manifest, importing again needs no guess even where the first image is missing.
            rows.select(neutralise(pl.col("file_name", "id", "prompt"))).write_csv(folder / name / "metadata.csv")

        def copy(row: int) -> None:
            file = files.row(row, named=True)
            path = folder / file["folder"] / file["file_name"]
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(original(file["sha256"], file["extension"]))

        finish(tracked(in_threads(copy, range(files.height)), "Writing images", files.height, progress))
    return Exported(files.height, "image", notes)


def _references(study: Study) -> pl.DataFrame:
    fields = {"key": "id", "text": "prompt", "reference__sha256": "sha256", "reference__extension": "extension"}
    shown = study.pool.prompts.filter(reference__in=shareable_references(study))
    return frame(shown, dict.fromkeys(fields, pl.String)).rename(fields)


def _named(outputs: pl.DataFrame, references: pl.DataFrame, samples: bool) -> pl.DataFrame:
    """Each file with its `folder` and `file_name`. Several samples of a prompt have a folder of their own."""
    folders = _stems(set(outputs["method"]))
    spare = REFERENCES
    while spare in {name.lower() for name in folders.values()}:
        spare += "_"
    stem = pl.col("id").replace_strict(_stems({*outputs["id"], *references["id"]}), return_dtype=pl.String)
    plain = pl.format("{}.{}", stem, "extension")
    return pl.concat(
        [
            outputs.with_columns(
                folder=pl.col("method").replace_strict(folders),
                file_name=pl.format("{}/{}.{}", stem, "sample", "extension") if samples else plain,
            ),
            references.with_columns(folder=pl.lit(spare), file_name=plain),
        ],
        how="diagonal",
    )


def _stems(names: Collection[str]) -> dict[str, str]:
    """`file_stem`, without its mark for capitals where no other name differs only in case."""
    spellings = Counter(name.lower() for name in names)
    stems = {name: file_stem(name) for name in names}
    return {
        name: name if stem.partition("~")[0] == name and spellings[name.lower()] == 1 else stem
        for name, stem in stems.items()
    }
