"""Drawing and scoring."""

from dataclasses import asdict
from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from study.actions import jobs as job_actions
from study.api import jobs, tables
from study.api.callers import Request
from study.api.errors import for_caller
from study.api.schemas import JSON, Body, Name, answers
from study.config import recipes
from study.config.job_kinds import MODEL_WORK
from study.models import Job, Role, Study
from study.queries import job_status, scoring
from study.server import guards
from study.workers import in_process

router = Router(tags=["Generation and scores"])

MOST_FAILURES = 100


class Work(BaseModel):
    busy: bool
    steps: list[JSON] = Field(description="Each has a `label`, and its images in `total` and `finished`.")
    failures: list[JSON] = Field(description="Each has a `method`, a `reason`, how many `prompts` and an `example`.")


class Scoring(Body):
    scorer: Name


class ScoreRows(Body):
    rows: list[JSON] = Field(min_length=1, description="Each has a `prompt`, a `method`, a `scorer` and a `score`.")
    lower_is_better: list[str] = []


def _work(request: Request, study: Study) -> JSON:
    busy = study.jobs.filter(kind__in=MODEL_WORK, state__in=Job.UNFINISHED).exists()
    if request.auth.user is None:
        in_process.tend(study, busy)
    failures = [asdict(failure) for failure in job_status.failures(study)[:MOST_FAILURES]]
    return {
        "busy": busy,
        "steps": [asdict(step) for step in job_status.steps(study)],
        "failures": [failure | {"reason": for_caller(request, failure["reason"])} for failure in failures],
    }


@router.post("/studies/{slug}/generation", response=answers(jobs.JobInfo, 202))
def generate(request: Request, slug: str) -> Any:
    """The job that is returned queues what the study lacks. Then follow the drawing with GET."""
    study = request.auth.study(slug, Role.EDITOR)
    guards.require_means(study, "")
    return jobs.start(request, "plan", study, scorer="")


@router.get("/studies/{slug}/generation", response=answers(Work))
def get_generation(request: Request, slug: str) -> Any:
    """How far drawing and scoring have come."""
    return _work(request, request.auth.study(slug))


@router.delete("/studies/{slug}/generation", response=answers(Work))
def cancel_generation(request: Request, slug: str) -> Any:
    """Cancels drawing and scoring. What has been made is kept."""
    study = request.auth.study(slug, Role.EDITOR)
    job_actions.cancel(study)
    return _work(request, study)


@router.post("/studies/{slug}/scoring", response=answers(jobs.JobInfo, 202))
def score(request: Request, slug: str, body: Scoring) -> Any:
    """The job that is returned queues a scorer for every output. Then follow it as you follow generation."""
    study = request.auth.study(slug, Role.EDITOR)
    guards.require_means(study, body.scorer.lower())
    return jobs.start(request, "plan", study, scorer=body.scorer.lower())


@router.get("/studies/{slug}/scores", response=answers(dict[str, dict[str, JSON]]))
def get_scores(request: Request, slug: str) -> Any:
    """By scorer and then by method: the mean `value`, and over how many `images`."""
    return _means(request.auth.study(slug))


@router.post("/studies/{slug}/scores", response=answers(dict[str, dict[str, JSON]]))
def import_scores(request: Request, slug: str, body: ScoreRows) -> Any:
    """Scores from a program of your own. Each scorer replaces all that was imported under its name."""
    from study.actions import imported_scores  # It brings polars, which serving raters does without.

    study = request.auth.study(slug, Role.EDITOR)
    with tables.as_file(body.rows, "scores") as path:
        imported_scores.import_scores(study, path, lower_is_better=body.lower_is_better)
    return _means(study)


def _means(study: Study) -> JSON:
    means = {scorer: scoring.means(study, scorer) for scorer in sorted({*scoring.variants(study), recipes.FID})}
    return {scorer: by_method for scorer, by_method in means.items() if by_method}
