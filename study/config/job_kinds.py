"""The kinds of job. A handler takes a batch of jobs and a WorkerState, and must be safe to run again."""

from typing import NamedTuple

QUEUES = DRAW, SCORE, LIGHT = "draw", "score", "light"
MODEL_QUEUES = (DRAW, SCORE)
# The lanes of generators that run outside the worker begin with these. Any other lane is a model's or a scorer's name.
COMMAND_LANE, ENDPOINT_LANE = "command: ", "endpoint: "


class Kind(NamedTuple):
    handler: str
    label: str
    stage: int = 0
    queue: str = SCORE

    @property
    def light(self) -> bool:
        """A light job loads no model, so it runs on the base install."""
        return self.queue == LIGHT


REFRESH_DECK, COUNT_RESULTS = "refresh-deck", "count-results"

KINDS = {
    "questions": Kind("study.workers.scoring.write_questions", "Writing questions"),
    "draw": Kind("study.workers.drawing.draw", "Drawing", stage=1, queue=DRAW),
    "screen": Kind("study.workers.drawing.screen", "Safety check", stage=2),
    "select": Kind("study.workers.scoring.select", "Selecting", stage=3),
    "score": Kind("study.workers.scoring.score", "Scoring", stage=4),
    "fid": Kind("study.workers.scoring.fid", "Measuring FID", stage=4),
    "find-duplicates": Kind("study.workers.console_jobs.language.find_duplicates", "Looking for near-duplicates"),
    "explain": Kind("study.workers.console_jobs.language.explain", "Parsing the prompt"),
}
_LIGHT = {
    "read-prompts": ("prompts.read", "Reading the prompts"),
    "store-prompts": ("prompts.store", "Importing the prompts"),
    "fetch-pool": ("prompts.fetch", "Fetching diverse-1k"),
    "sample-pool": ("prompts.sample", "Sampling the pool"),
    "copy-pool": ("prompts.copy", "Copying the pool"),
    "merge-pools": ("prompts.merge", "Merging the pools"),
    "delete-pool": ("prompts.delete", "Deleting the pool"),
    "match-images": ("images.match", "Matching images to prompts"),
    "store-images": ("images.store", "Importing the images"),
    "match-photos": ("photos.match", "Matching photos to prompts"),
    "store-photos": ("photos.store", "Importing the photos"),
    "import-votes": ("earlier_votes.store", "Importing the votes"),
    "open-study": ("studies.open_", "Opening the study"),
    "preview-study": ("studies.preview", "Preparing the preview"),
    REFRESH_DECK: ("studies.refresh", "Updating the pairs"),
    COUNT_RESULTS: ("results.count", "Counting the votes"),
    "plan": ("studies.plan", "Working out what is missing"),
    "define-study": ("studies.define", "Applying the study file"),
    "copy-study": ("studies.copy", "Copying the study"),
    "delete-study": ("studies.delete", "Deleting the study"),
    "copy-method": ("studies.copy_method", "Copying the method"),
    "remove-method": ("studies.remove_method", "Removing the method"),
    "export-study": ("downloads.of_study", "Preparing the download"),
    "export-pool": ("downloads.of_pool", "Preparing the download"),
}
KINDS |= {
    kind: Kind(f"study.workers.console_jobs.{name}", label, queue=LIGHT) for kind, (name, label) in _LIGHT.items()
}
GENERATION = ("questions", "draw", "screen", "select")
SCORING = ("questions", "score", "fid")
MODEL_WORK = (*GENERATION, "score", "fid")
