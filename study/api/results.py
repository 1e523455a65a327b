"""Results, votes, raters and exports. The queries bring polars, so they are imported only when one is asked for."""

from typing import Any, Literal

from django.db.models import Q
from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from study.actions import history, raters
from study.actions.looks import record_look
from study.api import jobs, tables
from study.api.callers import Request
from study.api.schemas import JSON, Body, Name, Page, Paging, answers
from study.models import Rater, Role
from study.publish.exports import FORMATS
from study.queries import responses
from study.server import access

router = Router(tags=["Results"])


class Export(Body):
    format: Literal[(*FORMATS, "report", "payments")]  # type: ignore[valid-type]
    criterion: Name | None = Field(None, description="For dpo and arena, where the study has several.")


class Ruling(Body):
    excluded: bool
    reason: str = Field("", max_length=500, description="For your own records. Datasets do not show it.")


class Ruled(BaseModel):
    rater: str
    excluded: bool


class EarlierVotes(Body):
    source: Name = Field(description="The name under which results report them.")
    rows: list[JSON] = Field(min_length=1, description="With the columns that `diptych analyze` reads.")
    criterion: Name | None = Field(None, description="For rows that name none.")


class ImportedVotes(BaseModel):
    votes: int
    raters: int
    notes: list[str]


@router.get("/studies/{slug}/results", response=answers(JSON))
def get_results(request: Request, slug: str) -> Any:
    """What `diptych results --json` prints. Before the study closes this is a look, which widens its intervals."""
    from study.queries.results import results

    study = request.auth.study(slug)
    found = results(study).to_dict()
    record_look(study, "through the API")
    return found


@router.post("/studies/{slug}/exports", response=answers(jobs.JobInfo, 202))
def export(request: Request, slug: str, body: Export) -> Any:
    """A job that makes a dataset, the report or the payment list. One with votes is a look."""
    study = request.auth.study(slug, access.role_to_download(body.format))
    return jobs.start(request, "export-study", study, what=body.format, criterion=body.criterion)


@router.post("/studies/{slug}/votes", response=answers(ImportedVotes))
def import_votes(request: Request, slug: str, body: EarlierVotes) -> Any:
    """Adds votes that were collected elsewhere, as `diptych votes import` does."""
    from study.actions import imported_votes

    study = request.auth.study(slug, Role.EDITOR)
    with tables.as_file(body.rows, "votes") as path:
        done = imported_votes.import_votes(study, path, body.source, criterion=body.criterion)
    return {"votes": done.votes, "raters": done.raters, "notes": done.notes}


@router.get("/studies/{slug}/raters", response=answers(Page[JSON]))
def list_raters(request: Request, slug: str, paging: Query[Paging]) -> Any:
    """Each rater's votes, attention checks and standing. Panel ids are only in the payment list."""
    from study.queries.raters import rater_table

    study = request.auth.study(slug)
    table = rater_table(study).drop("panel_id").sort("started_at", "rater")
    return {"count": table.height, "items": paging.rows(table).to_dicts()}


@router.get("/studies/{slug}/answers/{what}", response=answers(Page[JSON]))
def list_answers(request: Request, slug: str, what: Literal["practice", "survey"], paging: Query[Paging]) -> Any:
    """To the practice trials or the survey. Free text may say who wrote it, so this takes an editor."""
    study = request.auth.study(slug, Role.EDITOR)
    found: list[Any] = (responses.survey_answers if what == "survey" else responses.practice_answers)(study)
    if not paging.offset:
        history.record_export(study, what, len(found))
    return {"count": len(found), "items": [row._asdict() for row in paging.rows(found)]}


@router.put("/studies/{slug}/raters/{rater}", response=answers(Ruled))
def rule_on_rater(request: Request, slug: str, rater: str, body: Ruling) -> Any:
    """Excludes a rater or counts them again, by their pseudonym or panel id."""
    study = request.auth.study(slug, Role.EDITOR)
    found = get_object_or_404(study.raters.filter(Q(pseudonym=rater) | Q(panel_id=rater), preview=False)[:1])
    decision = Rater.Decision.EXCLUDED if body.excluded else Rater.Decision.RESTORED
    if (found.decision, found.decision_reason) != (decision, body.reason):
        (raters.exclude if body.excluded else raters.restore)(found, body.reason)
    return {"rater": found.pseudonym, "excluded": body.excluded}
