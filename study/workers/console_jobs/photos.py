"""Matching an uploaded zip of reference photos to a study's prompts, and storing them in its pool."""

from pathlib import Path

from django.db import transaction

from analysis.errors import InputError
from analysis.wording import counted
from study.actions import images, pools
from study.errors import UserError
from study.inputs.images import Matching, match_images
from study.inputs.names import Names
from study.inputs.naming import Naming
from study.inputs.rows import PromptRow
from study.queries import imports
from study.workers.console_jobs.matching import outcome, require_as_checked
from study.workers.console_jobs.running import Result, RunningRequest, handles_request

ROLE = "0"


@handles_request
def match(run: RunningRequest) -> Result:
    (pool,) = run.pools
    names, covered = imports.names_of(pool), set(pool.prompts.exclude(reference=None).values_list("key", flat=True))
    found = {"role": ROLE, "name": Path(run.arguments["uploads"][ROLE]).name}
    found |= outcome(lambda: _match(run, names), names, covered)
    return {"zips": [found], "prompts": len(names.prompts), "refused": "error" in found}


@handles_request
@images.importing_files()
def store(run: RunningRequest) -> Result:
    """`pairing` is what the researcher saw. With `afresh`, a photo may go to another text than it had."""
    (pool,) = run.pools
    names = imports.names_of(pool)
    matching = _match(run, names)
    require_as_checked(matching, names, run.arguments["pairing"])
    rows = [
        PromptRow(key, names.prompts[key], reference=photo, photo_by_name=not run.arguments["afresh"])
        for key, (photo,) in matching.matched.items()
    ]
    references = pools.store_references(rows, run.progress)
    with transaction.atomic():
        if imports.names_of(pool).prompts != names.prompts:
            raise UserError("The prompts were edited during the import, so nothing was imported. Try again.")
        pools.import_prompts(pool.name, rows, references)
        return run.done(f"Imported {counted(len(rows), 'reference photo')}", run.study)


def _match(run: RunningRequest, names: Names) -> Matching:
    naming = Naming.of(run.arguments.get("choices", {}).get(ROLE, {}))
    matching = match_images(run.upload(ROLE), names, naming, photos=True, progress=run.progress)
    for key, photos in matching.matched.items():
        if len(photos) > 1:
            raise InputError(f"It has {len(photos)} photos for prompt “{key}”. Keep one.")
    return matching
