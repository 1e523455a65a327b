"""The formats with one line per vote."""

from pathlib import Path

import polars as pl

from analysis.tables import neutralise
from study.common.progress import Progress
from study.models import Study
from study.publish.exports import Exported
from study.publish.exports.contents import gather
from study.publish.exports.destination import new_file

_TIME = pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
_USERS_TEXT = pl.col("prompt", "left", "right", "prompt_text", "category", "comparison_a")
_WINNERS = {"left": "model_a", "right": "model_b", "tie": "tie", "both_bad": "tie (bothbad)"}


def write_csv(study: Study, out: Path, progress: Progress) -> Exported:
    with new_file(out) as file:
        contents = gather(study)
        for number, rows in enumerate(contents.slices(contents.votes, progress)):
            rows.with_columns(_TIME, neutralise(_USERS_TEXT)).write_csv(file, include_header=number == 0)
    return Exported(contents.votes.height, "vote", [])


def write_jsonl(study: Study, out: Path, progress: Progress) -> Exported:
    with new_file(out) as file:
        contents = gather(study)
        for rows in contents.slices(contents.votes, progress):
            rows.with_columns(_TIME).write_ndjson(file)
    return Exported(contents.votes.height, "vote", [])


def write_arena(study: Study, out: Path, progress: Progress) -> Exported:
    with new_file(out) as file:
        contents = gather(study)
        votes, notes = contents.counted_votes()
        for rows in contents.slices(votes, progress):
            rows.select(
                question_id="prompt",
                model_a="left",
                model_b="right",
                winner=pl.col("choice").replace_strict(_WINNERS),
                judge="rater",
                tstamp=pl.col("time").dt.epoch("ms") / 1000,
                live="live",
                planned_votes="planned_votes",
                simulated="simulated",
            ).write_ndjson(file)
    return Exported(votes.height, "vote", notes)
