"""Reading uploaded prompts, and making pools."""

from typing import Any

from django.conf import settings
from django.db import transaction

from analysis.wording import counted, tally
from study.actions import curating, images, pools, sharing, studies
from study.config.rules import Rules
from study.inputs import diverse, placing
from study.inputs.prompts import PromptFile, PromptRow, WhichColumn, read_prompts
from study.models import Pool
from study.workers.console_jobs.running import Result, RunningRequest, handles_request

SHOWN = 8


@handles_request
def read(run: RunningRequest) -> Result:
    """What an import would make of the file, or the columns to choose from."""
    try:
        file = _read(run)
    except WhichColumn as unclear:
        return {"columns": unclear.columns}
    rows, effect = file.rows, {}
    keys = [row.id for row in rows]
    if run.arguments.get("pools"):
        texts = dict(run.pools[0].prompts.values_list("key", "text"))
        keys = keys if run.arguments["replace"] else placing.appended_ids(rows, texts)
        effect = _effect(texts, keys, rows, run.arguments["replace"])
    return {
        "effect": effect,
        "notes": file.notes,
        "count": len(rows),
        "rows": [
            {"key": key, "text": row.text, "category": row.category, "questions": len(row.questions)}
            for key, row in zip(keys[:SHOWN], rows, strict=False)
        ],
        "categories": len({row.category for row in rows} - {""}),
        "questions": sum(len(row.questions) for row in rows),
        "photos": sum(row.reference is not None for row in rows),
        "repeats": len(rows) - len({row.text for row in rows}),
    }


@handles_request
@images.importing_files()
def store(run: RunningRequest) -> Result:
    """Into the pool that the request names, or a new one, which may be for a new study."""
    rows = _read(run).rows
    credit = diverse.credit(run.upload("file"), run.arguments["source"], run.arguments["licence"])
    references = pools.store_references(rows, run.progress)
    draft = run.arguments.get("draft")
    with transaction.atomic():
        if run.arguments.get("pools"):
            pool = run.pools[0]
        else:
            name = curating.free_name(f"{draft['slug']}-prompts") if draft else run.arguments["name"]
            pool = curating.create_pool(name, run.user)
        done = pools.import_prompts(pool.name, rows, references, replace=run.arguments.get("replace", False), **credit)
        counts = {"added": done.added, "changed": done.changed, "renumbered": done.renumbered, "removed": done.removed}
        summary = tally(counts) or "nothing new"
        result = run.done(f"Imported {counted(len(rows), 'prompt')} ({summary})", pool)
        if draft:
            study = studies.create_study(draft["slug"], pool, Rules.model_validate(draft["rules"]))
            sharing.take_ownership(study, run.user)
            result = run.done("Created the study", study)
    return result


@handles_request
def fetch(run: RunningRequest) -> Result:
    rows = diverse.fetch(settings.HOME / "downloads")
    with transaction.atomic():
        name = curating.free_name(f"diverse-1k-{run.user.username[:60]}")  # The bare name is the command line's.
        pool = curating.create_pool(name, run.user, source=diverse.SOURCE, licence=diverse.LICENCE)
        pools.import_prompts(name, rows, {})
        return run.done("Fetched diverse-1k", pool)


@handles_request
@transaction.atomic
def sample(run: RunningRequest) -> Result:
    (pool,) = run.pools
    options = {key: run.arguments[key] for key in ("name", "size", "equal", "seed")}
    made = curating.sample(pool, **options, owner=run.user)
    return run.done(made.events.get().text, made)


@handles_request
@transaction.atomic
def copy(run: RunningRequest) -> Result:
    (pool,) = run.pools
    made = curating.copy_pool(pool, curating.free_name(f"{pool.name[:85]}-copy"), run.user)
    return run.done(made.events.get().text, made)


@handles_request
@transaction.atomic
def merge(run: RunningRequest) -> Result:
    made = curating.merge(run.pools, run.arguments["name"], run.arguments.get("without", ()), run.user)
    return run.done(made.events.get().text, made)


@handles_request
def delete(run: RunningRequest) -> Result:
    pool = Pool.objects.filter(pk=run.arguments["doomed"]).first()
    if pool:
        pools.delete_pool(pool)
    return {"message": "Deleted the pool."}


def _read(run: RunningRequest) -> PromptFile:
    extras: dict[str, Any] = {
        role: run.upload(role) for role in ("questions", "photos") if role in run.arguments["uploads"]
    }
    column, longest = run.arguments.get("column"), run.arguments.get("longest", False)
    return read_prompts(run.upload("file"), column=column, longest=longest, **extras)


def _effect(texts: dict[str, str], keys: list[str], rows: list[PromptRow], replace: bool) -> dict[str, int]:
    moves = placing.renumbered(rows, texts) if replace else {}
    gone = placing.removed(rows, texts, moves) if replace else set()
    after = {moves.get(key, key): text for key, text in texts.items() if key not in gone}
    return {
        "new": sum(key not in after for key in keys),
        "renumbered": len(moves),
        "reworded": sum(after.get(key, row.text) != row.text for key, row in zip(keys, rows, strict=True)),
        "removed": len(gone),
    }
