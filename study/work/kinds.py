"""The kinds of job. A handler takes a batch of jobs and a Bench, and must be safe to run again."""

from typing import NamedTuple


class Kind(NamedTuple):
    handler: str
    label: str
    stage: int = 0
    chore: bool = False
    """A chore loads no model, so it runs on the base install."""


KINDS = {
    "questions": Kind("study.work.scoring.write_questions", "Writing questions"),
    "draw": Kind("study.work.drawing.draw", "Drawing", stage=1),
    "screen": Kind("study.work.drawing.screen", "Safety check", stage=2),
    "select": Kind("study.work.scoring.select", "Selecting", stage=3),
    "score": Kind("study.work.scoring.score", "Scoring", stage=4),
    "fid": Kind("study.work.scoring.fid", "Measuring FID", stage=4),
}
GENERATION = ("questions", "draw", "screen", "select")
MODEL_WORK = (*GENERATION, "score", "fid")
