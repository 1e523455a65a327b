"""Pairs for preference training, with Pick-a-Pic's columns."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from study.common.parallel import in_threads
from study.common.progress import Progress
from study.config.criteria import Asked
from study.errors import UserError
from study.models import Study
from study.publish.exports import Exported
from study.publish.exports.contents import SLICE, Contents, gather, left_out
from study.publish.exports.destination import new_folder
from study.publish.exports.pictures import as_shown, batches
from study.publish.exports.preferences import criterion_named, is_derived
from study.publish.exports.shards import write_shards

VALIDATION_SHARE = 0.1

# For each image of a vote, the columns of its hash and of its bytes.
_PICTURES = {
    "left_image": ("image_0_uid", "jpg_0"),
    "right_image": ("image_1_uid", "jpg_1"),
    "reference": ("reference_uid", "jpg_reference"),
}
_OPTIONAL = {"reference": "reference_uid", "criterion": "criterion", "margin": "margin", "sample": "sample"}

# Votes on one pair lie together, and Parquet's dictionary then stores its images once for all of them. Without
# Arrow's own schema in the file, readers see plain bytes.
_OPTIONS = {"compression": "none", "dictionary_pagesize_limit": 2**30, "store_schema": False, "write_statistics": False}


def write(study: Study, out: Path, progress: Progress, criterion: str | None) -> Exported:
    with new_folder(out) as folder:
        contents = gather(study)
        if contents.study.rules.voting.grid:
            raise UserError(f"The raters of “{study}” judged whole grids, so no vote prefers one image to another.")
        votes, notes = _decisive(contents, criterion_named(contents.study.rules, criterion))
        if votes.is_empty():
            raise UserError(" ".join([f"The study “{study}” has no votes that prefer one image to another.", *notes]))
        done = 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            progress("Writing pairs", done, votes.height)

        for split, part in _splits(contents, votes).items():
            write_shards(folder / "data", split, _groups(contents, part, advance), **_OPTIONS)
    return Exported(votes.height, "pair", notes)


def _decisive(contents: Contents, criterion: Asked) -> tuple[pl.DataFrame, list[str]]:
    """Training scripts take any row for a win, so ties must not be there."""
    counted, notes = contents.counted_pairs(criterion)
    noun = "pair" if is_derived(criterion, contents.study.rules) else "vote"
    votes = counted.drop_nulls("id")
    decisive = votes.filter(pl.col("choice").is_in(["left", "right"]))
    # Where two methods gave one image, the rater saw it once.
    once = decisive.filter(pl.struct("id", "left_image", "right_image").is_first_distinct())
    pictures = pl.col([name for name in _PICTURES if name in votes])
    usable = once.filter(pl.all_horizontal(pictures.is_in(contents.images["id"].implode()).fill_null(True)))
    notes += left_out(counted.height - votes.height, noun, "from imported files, whose images are not known")
    notes += left_out(votes.height - decisive.height, noun, "for a tie")
    notes += left_out(once.height - usable.height, noun, "on withdrawn, flagged or reported images")
    return usable, notes


def _splits(contents: Contents, votes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Split by the prompt's text, which two ids may share. Its hash gives a shuffled order that never changes."""
    prompts = contents.prompts.filter(pl.col("id").is_in(votes["prompt_id"].implode()))
    hashes = pl.Series([hashlib.sha256(text.encode()).hexdigest() for text in prompts["text"]])
    places, texts = hashes.rank("dense"), hashes.n_unique()
    held_out = max(1, round(texts * VALIDATION_SHARE)) if texts > 1 else 0
    votes = votes.with_columns(turn=pl.col("prompt_id").replace_strict(prompts["id"], places))
    votes = votes.sort("turn", *_pair(), "id", maintain_order=True)
    return {"train": votes.filter(pl.col("turn") > held_out), "validation": votes.filter(pl.col("turn") <= held_out)}


def _pair() -> list[pl.Expr]:
    return [pl.min_horizontal("left_image", "right_image"), pl.max_horizontal("left_image", "right_image")]


def _groups(contents: Contents, votes: pl.DataFrame, advance: Callable[[int], None]) -> Iterator[pa.Table]:
    images = contents.images
    sides = [*_pair(), *([pl.col("reference")] if "reference" in votes else [])]
    areas = [side.replace_strict(images["id"], images["width"] * images["height"], default=0) for side in sides]
    new_pair = pl.any_horizontal(side.ne_missing(side.shift()) for side in _pair())
    # A repeated pair costs us nothing, but readers unpack a copy for every row.
    votes = votes.with_columns(new_pixels=pl.sum_horizontal(areas) // pl.when(new_pair).then(1).otherwise(20))
    pictures = [name for name in _PICTURES if name in votes]
    for chunk in votes.iter_slices(SLICE):
        rows = _columns(contents.rows(chunk).with_columns(chunk["id"])).with_columns(chunk["new_pixels"])
        shown = images.filter(pl.col("id").is_in(pl.concat(chunk[name] for name in pictures).implode()))
        extensions = dict(shown.select("sha256", "extension").iter_rows())
        for batch in batches(rows, pl.col("new_pixels")):
            table = batch.drop("new_pixels").to_arrow(compat_level=pl.CompatLevel.oldest())
            hashes = sorted({uid for name in pictures for uid in batch[_PICTURES[name][0]].drop_nulls()})
            read = in_threads(lambda file: as_shown(*file), [(sha256, extensions[sha256]) for sha256 in hashes])
            files = dict(zip(hashes, read, strict=True))
            for at, (uid_column, data_column) in enumerate((_PICTURES[name] for name in pictures), 1):
                uids = table[uid_column].combine_chunks().dictionary_encode()
                data = pa.array([files[uid] for uid in uids.dictionary.to_pylist()], pa.binary())
                table = table.add_column(at, data_column, pa.DictionaryArray.from_arrays(uids.indices, data))
            yield table
            advance(batch.height)


def _columns(rows: pl.DataFrame) -> pl.DataFrame:
    left_won = pl.col("choice") == "left"
    return rows.select(
        caption="prompt_text",
        label_0=left_won.cast(pl.Float64),
        label_1=(~left_won).cast(pl.Float64),
        image_0_uid="left_image",
        image_1_uid="right_image",
        best_image_uid=pl.when(left_won).then("left_image").otherwise("right_image"),
        model_0="left",
        model_1="right",
        user_id="rater",
        ranking_id="id",
        created_at="time",
        has_label=True,
        are_different=True,
        simulated="simulated",
        **{ours: theirs for theirs, ours in _OPTIONAL.items() if theirs in rows},
    )
