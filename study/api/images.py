"""Uploading images, and giving them to methods."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from django.db import transaction
from django.shortcuts import get_object_or_404
from ninja import File, Query, Router, UploadedFile
from pydantic import BaseModel, ConfigDict, Field, model_validator

from generation.contract import Scored
from generation.scorers.tifa_types import accuracy_by_type
from study.actions import methods, receiving, scores
from study.api.callers import Request
from study.api.schemas import JSON, Body, Hash, Name, Page, Paging, answers
from study.common.hashing import digest
from study.inputs import limits
from study.inputs.sources import Source
from study.models import Method, Role, Study
from study.queries import readiness, records
from study.server import untrusted_settings

router = Router(tags=["Images"])

MOST_CANDIDATES, MOST_RECORDS = 1000, 1000


class Hashes(Body):
    hashes: list[Hash] = Field(max_length=10_000)


class MethodImages(Body):
    method: Name = Field(description="It is added as an import if the study lacks it.")
    images: dict[str, Annotated[list[Hash], Field(min_length=1, max_length=MOST_CANDIDATES)]] = Field(
        min_length=1, max_length=limits.PROMPTS, description="By prompt id, its samples or candidates in order."
    )
    trust_ids: bool = Field(False, description="Even if a file names another prompt, or was imported for another.")


class Given(BaseModel):
    method: str
    prompts: int = Field(description="How many prompts the method now has images for.")
    missing: int = Field(description="How many it lacks.")
    compared: bool = Field(description="Whether it is in a comparison, or a selector's source.")


class Score(Body):
    scorer: Name
    value: float = Field(allow_inf_nan=False)
    details: JSON = {}
    provenance: JSON = {}

    @model_validator(mode="after")
    def _is_readable(self) -> Self:
        try:
            accuracy_by_type([self.details] if self.scorer == "tifa" else [])
        except (KeyError, TypeError):
            raise ValueError("the details of tifa need answers, each with element_type and correct") from None
        return self


class Candidate(Body):
    image: Hash
    provenance: JSON
    unsafe: bool | None = None
    withdrawn: bool | None = None
    scores: list[Score] = []


class Choice(Body):
    model_config = ConfigDict(extra="allow")

    source: str
    index: int = Field(ge=0, le=10**6)
    score: float = Field(allow_inf_nan=False)


class Selection(Choice):
    scorer: JSON
    candidates: list[Choice]


class Record(Body):
    prompt: str
    text: str = Field(description="It must be the prompt's text.")
    candidates: list[Candidate] = Field([], max_length=MOST_CANDIDATES)
    selections: list[Selection] = Field([], max_length=100, description="A selector's choice for each sample.")


class Metric(Body):
    value: float = Field(allow_inf_nan=False)
    details: JSON = {}


class Records(Body):
    method: Name
    revision: str = Field("", max_length=100, description="Of the model that drew them.")
    records: list[Record] = Field(max_length=MOST_RECORDS)
    metrics: dict[Name, Metric] = Field({}, description="Numbers for all of the method's outputs, such as FID.")
    replace: bool = Field(False, description="Replace other images and scores that the site has for these prompts.")


class Held(BaseModel):
    prompt: str
    images: list[str] = Field(description="The hashes of its candidates, in order.")
    digest: str = Field(description="Changes with anything in its record.")


@router.post("/images/missing", response=answers(Hashes))
def find_missing(request: Request, body: Hashes) -> Any:
    """Which of these you still have to upload."""
    held = request.auth.held(body.hashes)
    return {"hashes": [sha256 for sha256 in dict.fromkeys(body.hashes) if sha256 not in held]}


@router.post("/images", response=answers(Hashes))
def upload_images(request: Request, files: File[list[UploadedFile]], study: str | None = None) -> Any:
    """Stores up to 100 files, and returns their hashes. Naming the `study` that will show them makes it open sooner."""
    from study.actions import uploads  # It brings Pillow, which serving raters does without.

    shown_in = None if study is None else request.auth.study(study, Role.EDITOR)
    sources = [Source(file.name or "A file", file.size or 0, _holding(file.read())) for file in files]
    return {"hashes": uploads.store(request.auth.user, sources, shown_in)}


def _holding(data: bytes) -> Callable[[], bytes]:
    return lambda: data


@router.post("/studies/{slug}/images", response=answers(Given))
def give_images(request: Request, slug: str, body: MethodImages) -> Any:
    """Makes uploaded images a method's own, all or none. Until it has votes, they replace those of the same prompts."""
    from study.actions import uploads

    study = request.auth.study(slug, Role.EDITOR)
    ids = request.auth.images(sha256 for group in body.images.values() for sha256 in group)
    uploads.give(study, body.method, body.images, ids, trust_ids=body.trust_ids)
    return _given(study, study.methods.get(name=body.method))


@router.get("/studies/{slug}/candidates", response=answers(Page[Held]))
def list_candidates(request: Request, slug: str, method: str, paging: Query[Paging]) -> Any:
    """What a method has for each prompt."""
    study = request.auth.study(slug)
    found = records.of_method(
        get_object_or_404(study.methods, name=method), list(paging.rows(study.pool.prompts.all()))
    )
    items = [
        {"prompt": each["prompt"], "images": [one["image"] for one in each["candidates"]], "digest": digest(each)}
        for each in found
    ]
    return {"count": study.pool.prompts.count(), "items": items}


@router.post("/studies/{slug}/candidates", response=answers(Given))
def receive_candidates(request: Request, slug: str, body: Records) -> Any:
    """What a method made elsewhere, with its provenance and scores. `diptych push` sends this."""
    caller = request.auth
    study = caller.study(slug, Role.EDITOR)
    caller.pool(study.pool_id, editing=True)  # Scores are shared by the studies of a pool.
    method = get_object_or_404(study.methods, name=body.method)
    untrusted_settings.check_settings(f"“{method}”", {"revision": body.revision}, {"revision": method.revision})
    ids = caller.images(each.image for record in body.records for each in record.candidates)
    given = [record.model_dump() for record in body.records]
    with transaction.atomic():
        receiving.receive(method, given, ids, replace=body.replace, screened=caller.unshared(ids.values()))
        if body.revision and method.generates:
            methods.pin_revision(method, body.revision)
        for name, metric in body.metrics.items():
            scores.store_metric(method, name, Scored(metric.value, metric.details))
    return _given(study, method)


def _given(study: Study, method: Method) -> JSON:
    covered, compared = method.outputs.filter(sample=0).count(), method.name not in readiness.uncompared(study)
    missing = study.pool.prompts.count() - covered
    return {"method": method.name, "prompts": covered, "missing": missing, "compared": compared}
