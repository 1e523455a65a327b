"""The formats with one line per vote."""

from pathlib import Path

import polars as pl

from analysis.tables import neutralise
from study.common.progress import Progress
from study.models import Study
from study.publish.exports import Exported
from study.publish.exports.contents import gather
from study.publish.exports.destination import new_file
from study.publish.exports.preferences import criterion_named, is_derived

_TIME = pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
_USERS_TEXT = (
    *("prompt", "left", "right", "method", "criterion", "prompt_text", "category"),
    *("comparison_a", "baseline", "source"),
)
_WINNERS = {"left": "model_a", "right": "model_b", "tie": "tie", "both_bad": "tie (bothbad)"}


def write_csv(study: Study, out: Path, progress: Progress) -> Exported:
    with new_file(out) as file:
        contents = gather(study)
        for number, rows in enumerate(contents.slices(contents.votes, progress)):
            texts = pl.col([name for name in _USERS_TEXT if name in rows])
            rows.with_columns(_TIME, neutralise(texts)).write_csv(file, include_header=number == 0)
    return Exported(*contents.count, [])


def write_jsonl(study: Study, out: Path, progress: Progress) -> Exported:
    with new_file(out) as file:
        contents = gather(study)
        for rows in contents.slices(contents.votes, progress):
            rows.with_columns(_TIME).write_ndjson(file)
    return Exported(*contents.count, [])


def write_arena(study: Study, out: Path, progress: Progress, criterion: str | None) -> Exported:
    with new_file(out) as file:
        contents = gather(study)
        asked = criterion_named(contents.study.rules, criterion)
        votes, notes = contents.counted_pairs(asked)
        derived = is_derived(asked, contents.study.rules)
        for rows in contents.slices(votes, progress):
            rows.select(
                question_id="prompt",
                model_a="left",
                model_b="right",
                winner=pl.col("choice").replace_strict(_WINNERS),
                judge="rater",
                tstamp=pl.col("time").dt.epoch("ms") / 1000,
                live="live",
                planned_votes=pl.lit(None) if derived else "planned_votes",  # The plan counts trials, not their pairs.
                simulated="simulated",
                **{name: name for name in ("criterion", "sample", "trial", "source") if name in rows},
            ).write_ndjson(file)
    if derived:
        notes.append("Pairs from one ranking, pick or rating are not independent, as arena code takes them to be.")
    return Exported(votes.height, "pair" if derived else "vote", notes)
