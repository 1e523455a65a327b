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
            schemas = {table: arrow_schema(columns) for table, columns in facts.tables.items()}
            write_shards(folder / "prompts", "train", _grouped(schemas["prompts"], _prompts(contents)))
            write_shards(folder / "outputs", "train", _grouped(schemas["outputs"], _outputs(contents.study)))
        votes = (rows.to_arrow().cast(schemas["votes"]) for rows in contents.slices(contents.votes, progress))
        write_shards(folder / "votes", "train", votes)
        images = _images(contents, schemas["images"], progress)
        write_shards(
            folder / "images", "train", images, compression="none", use_dictionary=False, write_statistics=False
        )
        _describe(folder, facts)
    return Exported(*contents.count, contents.notes + unstated(contents.study.rules))


def _describe(folder: Path, facts: Facts) -> None:
    (folder / "README.md").write_bytes(card(facts).encode())
    (folder / "croissant.json").write_bytes(json.dumps(croissant(facts), ensure_ascii=False, indent=2).encode())


def _grouped(schema: pa.Schema, rows: Iterator[dict[str, Any]]) -> Iterator[pa.Table]:
    """With only the schema's columns."""
    return (pa.Table.from_pylist(group, schema) for group in chunks(rows, GROUP_ROWS))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _prompts(contents: Contents) -> Iterator[dict[str, Any]]:
    study = contents.study
    hashes = dict(contents.images.select("id", "sha256").iter_rows()) if study.rules.shows_reference else {}
    rows = study.pool.prompts.values_list("key", "text", "category", "questions", "questions_by", "reference")
    for key, text, category, questions, writer, reference in rows.iterator():
        yield {
            "id": key,
            "text": text,
            "category": category or None,
            "questions": _json(questions),
            "questions_by": public(writer) or None,
            "reference": hashes.get(reference),
        }


def _outputs(study: Study) -> Iterator[dict[str, Any]]:
    outputs = shareable_outputs(study).order_by("method__position", "prompt__position", "sample")
    fields = ("method__name", "prompt__key", "sample", "image__sha256", "candidate__provenance", "selection")
    for method, prompt, sample, image, provenance, selection in outputs.values_list(*fields).iterator():
        yield {
            "method": method,
            "prompt": prompt,
            "sample": sample,
            "image": image,
            "provenance": _json(public(provenance)),
            "selection": _json(public(selection)) if selection else None,
        }


def _images(contents: Contents, schema: pa.Schema, progress: Progress) -> Iterator[pa.Table]:
    done = 0
    for batch in batches(contents.images, pl.col("width") * pl.col("height")):
        files = in_threads(lambda row: as_shown(*row), batch.select("sha256", "extension").rows())
        ids = batch["sha256"].to_list()
        images = [{"bytes": data, "path": f"{name}.{extension(data)}"} for name, data in zip(ids, files, strict=True)]
        yield pa.table([ids, images, batch["width"].to_list(), batch["height"].to_list()], schema=schema)
        done += batch.height
        progress("Writing images", done, contents.images.height)
