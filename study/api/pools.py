"""Pools and their prompts."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from django.db import transaction
from ninja import Query, Router, Status
from pydantic import BaseModel, Field, StringConstraints

from study.actions import curating, pools, receiving
from study.api.callers import Caller, Request
from study.api.schemas import JSON, Body, Hash, Page, Paging, answers
from study.errors import UserError
from study.inputs import limits
from study.inputs.questions import parse_overrides, parse_questions
from study.inputs.rows import PromptRow
from study.models import Pool
from study.queries import records

router = Router(tags=["Pools"])

Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]


class Prompt(Body):
    id: Trimmed | None = Field(None, min_length=1, max_length=limits.LENGTHS["id"], description="By default a count.")
    text: Trimmed = Field(min_length=1, max_length=limits.LENGTHS["text"])
    category: Trimmed = Field("", max_length=limits.LENGTHS["category"])
    questions: list[JSON] = Field([], description="For TIFA: each has a question, choices and an answer.")
    questions_by: str = Field("", max_length=300, description="The language model that wrote them, if one did.")
    overrides: JSON = Field({}, description="How methods are to parse the text.")
    photo: Hash | None = Field(None, description="Its reference photo, by the hash of an uploaded image.")


Prompts = Annotated[list[Prompt], Field(min_length=1, max_length=limits.PROMPTS)]


class Credit(Body):
    source: str = Field("", max_length=2000, description="Where the prompts came from.")
    licence: str = Field("", max_length=2000)


class NewPool(Credit):
    name: str
    prompts: Prompts


class MorePrompts(Body):
    prompts: Prompts
    replace: bool = Field(False, description="Rewrite and remove prompts until the pool equals these.")


class PoolInfo(BaseModel):
    id: int
    name: str
    prompts: int
    source: str
    licence: str


def describe(pool: Pool) -> JSON:
    size = pool.prompts.count()
    return {"id": pool.pk, "name": pool.name, "prompts": size, "source": pool.credit, "licence": pool.licence}


def fill(caller: Caller, pool: Pool, prompts: Sequence[Prompt], *, replace: bool = False) -> None:
    rows = _rows(prompts)
    ids = caller.images(prompt.photo for prompt in prompts if prompt.photo)
    photos = {row.id: ids[prompt.photo] for row, prompt in zip(rows, prompts, strict=True) if prompt.photo}
    with transaction.atomic():
        pools.import_prompts(pool.name, rows, photos, replace=replace)
        if pool.prompts.count() > limits.PROMPTS:
            raise UserError(f"A pool can have {limits.PROMPTS:,} prompts at most.")
        receiving.credit_questions(
            pool, {each.id: each.questions_by for each in prompts if each.id and each.questions_by}
        )
    pool.refresh_from_db()


def holds(pool: Pool, prompts: Sequence[Prompt]) -> bool:
    """Whether the pool has these very prompts, and no others."""
    had = {key: rest for key, *rest in pool.prompts.values_list("key", "text", "reference__sha256")}
    given = zip(_rows(prompts), prompts, strict=True)
    return len(had) == len(prompts) and all(
        row.id in had and had[row.id][0] == row.text and prompt.photo in (None, had[row.id][1]) for row, prompt in given
    )


def _rows(prompts: Sequence[Prompt]) -> list[PromptRow]:
    ids = Counter(prompt.id for prompt in prompts)
    if None in ids and len(ids) > 1:
        raise UserError("Some prompts have an id and some have none. Give one to each, or to none.")
    for key in (key for key, count in ids.items() if key and count > 1):
        raise UserError(f"Two prompts have the id “{key}”.")
    return [_row(prompt, prompt.id or str(number)) for number, prompt in enumerate(prompts, 1)]


def _row(prompt: Prompt, key: str) -> PromptRow:
    return PromptRow(
        key,
        re.sub(r"\r\n?", "\n", prompt.text),
        prompt.category,
        parse_questions(json.dumps(prompt.questions), f"Prompt {key}") if prompt.questions else [],
        parse_overrides(json.dumps(prompt.overrides), f"Prompt {key}") if prompt.overrides else {},
        by_row=prompt.id is None,
    )


@router.get("/pools", response=answers(Page[PoolInfo]))
def list_pools(request: Request, paging: Query[Paging]) -> Any:
    """Your own pools, and those of the studies that you can see."""
    return paging.of(request.auth.pools().order_by("id"), describe)


@router.post("/pools", response=answers(PoolInfo))
def create_pool(request: Request, body: NewPool) -> Any:
    """If you already have a pool of that name with these prompts, that one is returned."""
    pool = request.auth.own_pools().filter(name=body.name).first()
    if pool is None or not holds(pool, body.prompts):
        with transaction.atomic():
            pool = curating.create_pool(body.name, request.auth.user, source=body.source, licence=body.licence)
            fill(request.auth, pool, body.prompts)
    return describe(pool)


@router.get("/pools/{int:pool_id}", response=answers(PoolInfo))
def get_pool(request: Request, pool_id: int) -> Any:
    return describe(request.auth.pool(pool_id))


@router.delete("/pools/{int:pool_id}", response=answers(None, 204))
def delete_pool(request: Request, pool_id: int) -> Any:
    """A pool that a study uses cannot be deleted."""
    pools.delete_pool(request.auth.pool(pool_id, editing=True))
    return Status(204, None)


@router.get("/pools/{int:pool_id}/prompts", response=answers(Page[JSON]))
def list_prompts(request: Request, pool_id: int, paging: Query[Paging]) -> Any:
    return paging.of(request.auth.pool(pool_id).prompts.select_related("reference"), records.of_prompt)


@router.post("/pools/{int:pool_id}/prompts", response=answers(PoolInfo))
def add_prompts(request: Request, pool_id: int, body: MorePrompts) -> Any:
    """Prompts that the pool has are skipped. This takes the right to edit every study of the pool."""
    pool = request.auth.pool(pool_id, editing=True)
    fill(request.auth, pool, body.prompts, replace=body.replace)
    return describe(pool)
