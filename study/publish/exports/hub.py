"""A folder that `datasets.load_dataset` opens and the Hugging Face Hub can show."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from study.common import database
from study.common.parallel import in_threads
from study.common.progress import Progress, chunks
from study.errors import UserError
from study.inputs.pixels import extension
from study.models import Study
from study.publish.exports import Exported
from study.publish.exports.card import Facts, card, facts_of
from study.publish.exports.contents import Contents, gather
from study.publish.exports.croissant import croissant, unstated
from study.publish.exports.destination import new_folder
from study.publish.exports.pictures import as_shown, batches
from study.publish.exports.schema import arrow_schema
from study.publish.exports.shards import write_shards
from study.publish.privacy import public
from study.queries.shareable import shareable_outputs

GROUP_ROWS = 2000


def write(study: Study, out: Path, progress: Progress) -> Exported:
    with new_folder(out) as folder:
        with database.consistent_read():
            contents = gather(study)
            if contents.votes.is_empty() or contents.images.is_empty():
                raise UserError(f"The study “{study}” needs votes and images before it can be a dataset.")
            facts = facts_of(contents)
            write_shards(folder / "prompts", "train", _grouped("prompts", _prompts(contents.study)))
            write_shards(folder / "outputs", "train", _grouped("outputs", _outputs(contents.study)))
        votes = (rows.to_arrow().cast(arrow_schema("votes")) for rows in contents.slices(contents.votes, progress))
        write_shards(folder / "votes", "train", votes)
        images = _images(contents, progress)
        write_shards(
            folder / "images", "train", images, compression="none", use_dictionary=False, write_statistics=False
        )
        _describe(folder, facts)
    return Exported(contents.votes.height, "vote", contents.notes + unstated(contents.study.rules))


def _describe(folder: Path, facts: Facts) -> None:
    (folder / "README.md").write_bytes(card(facts).encode())
    (folder / "croissant.json").write_bytes(json.dumps(croissant(facts), ensure_ascii=False, indent=2).encode())


def _grouped(table: str, rows: Iterator[tuple[Any, ...]]) -> Iterator[pa.Table]:
    for group in chunks(rows, GROUP_ROWS):
        yield pa.table(list(zip(*group, strict=True)), schema=arrow_schema(table))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _prompts(study: Study) -> Iterator[tuple[Any, ...]]:
    rows = study.pool.prompts.values_list("key", "text", "category", "questions", "questions_by")
    for key, text, category, questions, writer in rows.iterator():
        yield key, text, category or None, _json(questions), public(writer) or None


def _outputs(study: Study) -> Iterator[tuple[Any, ...]]:
    outputs = shareable_outputs(study).order_by("method__position", "prompt__position")
    rows = outputs.values_list("method__name", "prompt__key", "image__sha256", "candidate__provenance", "selection")
    for method, prompt, image, provenance, selection in rows.iterator():
        yield method, prompt, image, _json(public(provenance)), _json(public(selection)) if selection else None


def _images(contents: Contents, progress: Progress) -> Iterator[pa.Table]:
    done = 0
    for batch in batches(contents.images, pl.col("width") * pl.col("height")):
        files = in_threads(lambda row: as_shown(*row), batch.select("sha256", "extension").rows())
        ids = batch["sha256"].to_list()
        images = [{"bytes": data, "path": f"{name}.{extension(data)}"} for name, data in zip(ids, files, strict=True)]
        yield pa.table(
            [ids, images, batch["width"].to_list(), batch["height"].to_list()], schema=arrow_schema("images")
        )
        done += batch.height
        progress("Writing images", done, contents.images.height)
