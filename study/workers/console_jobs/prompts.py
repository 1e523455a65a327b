"""Reading uploaded prompts, and making pools."""

from typing import Any

from django.conf import settings
from django.db import transaction

from analysis.wording import counted, tally
from study.actions import curating, deck, pools, sharing, studies
from study.config.rules import Rules
from study.inputs import diverse
from study.inputs.prompts import PromptRow, WhichColumn, read_prompts
from study.models import Pool
from study.workers.console_jobs.running import Errand, Result, errand

SHOWN = 8


@errand
def read(job: Errand) -> Result:
    """What an import would make of the file, or the columns to choose from."""
    try:
        rows = _rows(job)
    except WhichColumn as unclear:
        return {"columns": unclear.columns}
    found = {
        "count": len(rows),
        "rows": [
            {"key": row.id, "text": row.text, "category": row.category, "questions": len(row.questions)}
            for row in rows[:SHOWN]
        ],
        "categories": len({row.category for row in rows} - {""}),
        "questions": sum(len(row.questions) for row in rows),
        "photos": sum(row.reference is not None for row in rows),
        "repeats": len(rows) - len({row.text for row in rows}),
    }
    return found | (
        {"effect": _effect(job.pools[0], rows, job.arguments["replace"])} if job.arguments.get("pools") else {}
    )


@errand
def store(job: Errand) -> Result:
    """Into the pool that the task names, or a new one, which may be for a new study."""
    rows = _rows(job)
    credit = diverse.credit(job.upload("file"), job.arguments["source"], job.arguments["licence"])
    references = pools.store_references(rows, job.progress)
    draft = job.arguments.get("draft")
    with transaction.atomic():
        if job.arguments.get("pools"):
            pool = job.pools[0]
        else:
            name = curating.free_name(f"{draft['slug']}-prompts") if draft else job.arguments["name"]
            pool = curating.create_pool(name, job.user)
        done = pools.import_prompts(pool.name, rows, references, replace=job.arguments.get("replace", False), **credit)
        counts = {"added": done.added, "changed": done.changed, "removed": done.removed}
        summary = tally(counts) or "nothing new"
        result = job.changed(f"Imported {counted(len(rows), 'prompt')} ({summary})", pool)
        if draft:
            study = studies.create_study(draft["slug"], pool, Rules.model_validate(draft["rules"]))
            sharing.take_ownership(study, job.user)
            result = job.changed("Created the study", study)
    for study in pool.studies.all():
        deck.refresh(study, job.progress)
    return result


@errand
def fetch(job: Errand) -> Result:
    rows = diverse.fetch(settings.HOME / "downloads")
    with transaction.atomic():
        name = curating.free_name(f"diverse-1k-{job.user.username[:60]}")  # The bare name is the command line's.
        pool = curating.create_pool(name, job.user, source=diverse.SOURCE, licence=diverse.LICENCE)
        pools.import_prompts(name, rows, {})
        return job.changed("Fetched diverse-1k", pool)


@errand
@transaction.atomic
def sample(job: Errand) -> Result:
    (pool,) = job.pools
    options = {key: job.arguments[key] for key in ("name", "size", "equal", "seed")}
    made = curating.sample(pool, **options, owner=job.user)
    return job.changed(f"Sampled {counted(options['size'], 'prompt')} from “{pool}”", made)


@errand
@transaction.atomic
def copy(job: Errand) -> Result:
    (pool,) = job.pools
    made = curating.copy_pool(pool, curating.free_name(f"{pool.name[:85]}-copy"), job.user)
    return job.changed(f"Copied from “{pool}”", made)


@errand
@transaction.atomic
def merge(job: Errand) -> Result:
    sources = job.pools
    made = curating.merge(sources, job.arguments["name"], job.arguments.get("without", ()), job.user)
    dropped = sum(pool.prompts.count() for pool in sources) - made.prompts.count()
    names = ", ".join(f"“{pool}”" for pool in sources)
    return job.changed(f"Merged {names}, leaving out {counted(dropped, 'duplicate')}", made)


@errand
def delete(job: Errand) -> Result:
    if pool := Pool.objects.filter(pk=job.arguments["doomed"]).first():
        pools.delete_pool(pool)
    return {"message": "Deleted the pool."}


def _rows(job: Errand) -> list[PromptRow]:
    extras: dict[str, Any] = {
        role: job.upload(role) for role in ("questions", "photos") if role in job.arguments["uploads"]
    }
    column, longest = job.arguments.get("column"), job.arguments.get("longest", False)
    return read_prompts(job.upload("file"), column=column, longest=longest, **extras)


def _effect(pool: Pool, rows: list[PromptRow], replace: bool) -> dict[str, int]:
    texts = dict(pool.prompts.values_list("key", "text"))
    return {
        "new": sum(row.id not in texts for row in rows),
        "reworded": sum(texts.get(row.id, row.text) != row.text for row in rows),
        "removed": len(texts.keys() - {row.id for row in rows}) if replace else 0,
    }
