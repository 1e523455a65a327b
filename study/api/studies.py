"""Studies: their definition, their state and their history."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from study.actions import freezing, methods, sharing, states
from study.api import defining, jobs
from study.api.callers import Request, role_in
from study.api.schemas import JSON, Body, Page, Paging, answers
from study.models import Event, Role, Study
from study.queries import readiness, status
from study.server import guards

router = Router(tags=["Studies"])


class Listed(BaseModel):
    slug: str
    state: str
    role: str = Field(description="Yours: viewer, editor or owner.")
    link: str = Field(description="The address to give to raters.")
    pool_id: int
    created_at: datetime


class StudyInfo(Listed):
    settings: JSON = Field(description="The keys of the study file. Viewers do not get its codes.")
    methods: dict[str, JSON]
    compare: list[list[str]]
    retired: list[list[str]]


class Line(BaseModel):
    time: datetime
    via: str
    user: str | None
    kind: str
    text: str


class Retirement(Body):
    methods: list[str] = Field(min_length=1, max_length=6)
    retired: bool = True


class Publication(Body):
    live: bool = Field(False, description="A leaderboard that is shown while the study runs.")


class Published(BaseModel):
    link: str


def _listed(request: Request, study: Study) -> JSON:
    link = guards.address(request, study.link)
    own = {name: getattr(study, name) for name in ("slug", "state", "pool_id", "created_at")}
    return own | {"role": role_in(study).label.lower(), "link": link}


def describe(request: Request, slug: str) -> JSON:
    study = request.auth.study(slug)
    rules = study.rules if role_in(study) >= Role.EDITOR else guards.without_secrets(study.rules)
    return _listed(request, study) | {
        "settings": rules.model_dump(mode="json"),
        "methods": {method.name: {"kind": method.kind} | method.settings for method in study.methods.all()},
        "compare": list(study.arms(retired=False).values()),
        "retired": list(study.arms(retired=True).values()),
    }


@router.get("/studies", response=answers(Page[Listed]))
def list_studies(request: Request, paging: Query[Paging]) -> Any:
    return paging.of(request.auth.studies().order_by("id"), lambda study: _listed(request, study))


@router.post("/studies", response=answers(StudyInfo))
def create_study(request: Request, body: defining.NewStudy) -> Any:
    """Takes the keys of a study file. If you already have this very study, that one is returned."""
    defining.create(request.auth, body, request.json)
    return describe(request, body.slug)


@router.get("/studies/{slug}", response=answers(StudyInfo))
def get_study(request: Request, slug: str) -> Any:
    return describe(request, slug)


@router.patch("/studies/{slug}", response=answers(StudyInfo))
def change_study(request: Request, slug: str, body: defining.Changes) -> Any:
    """Changes settings and comparisons, and adds or redefines methods. What is left out stays."""
    defining.change(request.auth, request.auth.study(slug, Role.EDITOR), body)
    return describe(request, slug)


@router.delete("/studies/{slug}", response=answers(jobs.JobInfo, 202))
def delete_study(request: Request, slug: str, with_votes: bool = False) -> Any:
    """For good, with the images that only it uses. It takes an owner."""
    study = request.auth.study(slug, Role.OWNER)
    if not with_votes and freezing.has_votes(study):
        raise freezing.refusal(study, "it is not deleted without with_votes", "Export them first")
    return jobs.start(request, "delete-study", None, doomed=study.pk, with_votes=with_votes)


@router.delete("/studies/{slug}/methods", response=answers(StudyInfo))
def remove_method(request: Request, slug: str, name: str) -> Any:
    """With its comparisons and images. A method with votes cannot be removed."""
    methods.remove_method(get_object_or_404(request.auth.study(slug, Role.EDITOR).methods, name=name))
    return describe(request, slug)


@router.put("/studies/{slug}/retired", response=answers(StudyInfo))
def retire_comparison(request: Request, slug: str, body: Retirement) -> Any:
    """A retired comparison gets no more votes, and keeps its results."""
    methods.set_retired(request.auth.study(slug, Role.EDITOR), tuple(body.methods), body.retired)
    return describe(request, slug)


@router.get("/studies/{slug}/status", response=answers(JSON))
def get_status(request: Request, slug: str) -> Any:
    """What `diptych status --json` prints, and the `obstacles` to opening. It shows no win rate, so it is no look."""
    study = request.auth.study(slug)
    return status.facts(study) | {"obstacles": readiness.obstacles(study)}


@router.post("/studies/{slug}/open", response=answers(jobs.JobInfo, 202))
def open_study(request: Request, slug: str) -> Any:
    """Prepares the images for raters, and then lets them vote."""
    return jobs.start(request, "open-study", request.auth.study(slug, Role.EDITOR))


@router.post("/studies/{slug}/pause", response=answers(StudyInfo))
def pause_study(request: Request, slug: str) -> Any:
    states.pause_study(request.auth.study(slug, Role.EDITOR))
    return describe(request, slug)


@router.post("/studies/{slug}/close", response=answers(StudyInfo))
def close_study(request: Request, slug: str) -> Any:
    states.close_study(request.auth.study(slug, Role.EDITOR))
    return describe(request, slug)


@router.put("/studies/{slug}/publication", response=answers(Published))
def publish(request: Request, slug: str, body: Publication) -> Any:
    """Shows the results to everyone. It takes an owner."""
    sharing.publish(request.auth.study(slug, Role.OWNER), live=body.live)
    return {"link": guards.address(request, f"/results/{slug}/")}


@router.delete("/studies/{slug}/publication", response=answers(StudyInfo))
def unpublish(request: Request, slug: str) -> Any:
    sharing.unpublish(request.auth.study(slug, Role.OWNER))
    return describe(request, slug)


@router.get("/studies/{slug}/history", response=answers(Page[Line]))
def list_history(request: Request, slug: str, paging: Query[Paging]) -> Any:
    return paging.of(request.auth.study(slug).events.select_related("user").defer("before", "after"), _line)


def _line(event: Event) -> JSON:
    user = event.user.username if event.user else None
    return {"time": event.time, "via": event.via, "user": user, "kind": event.kind, "text": event.text}
