"""Matching uploaded zips to a study's prompts, and importing them as methods."""

import base64
import random
from pathlib import Path
from typing import Any

from django.db import transaction

from analysis.errors import InputError
from analysis.wording import counted
from study.actions import candidates, methods
from study.errors import UserError
from study.inputs.images import Matching, match_images
from study.media import thumbnails
from study.models import Method, Study
from study.workers.console_jobs.running import Result, RunningRequest, handles_request

LISTED, PICTURED = 200, 5


@handles_request
def match(run: RunningRequest) -> Result:
    """What each zip would give. A fault in one does not cost the upload of the others."""
    texts = dict(run.study.pool.prompts.values_list("key", "text"))
    zips = []
    for role in sorted(run.arguments["uploads"], key=int):
        found: dict[str, Any] = {"role": role, "name": Path(run.arguments["uploads"][role]).name}
        try:
            zips.append(found | _describe(match_images(run.upload(role), texts), texts))
        except InputError as error:
            zips.append(found | {"error": str(error)})
    return {"zips": zips, "prompts": len(texts)}


@handles_request
def store(run: RunningRequest) -> Result:
    """`names` pairs each upload with its method. All of them are imported, or none."""
    study = run.study
    texts = dict(study.pool.prompts.values_list("key", "text"))
    stored = {
        name: candidates.store_files(match_images(run.upload(role), texts).matched, name, run.progress)
        for role, name in run.arguments["names"]
    }
    with transaction.atomic():
        if texts != dict(study.pool.prompts.values_list("key", "text")):
            raise UserError("The prompts were edited during the import, so nothing was imported. Try again.")
        for name, files in stored.items():
            candidates.import_images(_receiver(study, name), files)
        counts = (f"{counted(sum(map(len, files.values())), 'image')} as “{name}”" for name, files in stored.items())
        return run.done(f"Imported {' and '.join(counts)}", study)


def _receiver(study: Study, name: str) -> Method:
    method = study.methods.filter(name=name).first()
    if method and method.kind != Method.IMPORT:
        raise UserError(f"“{name}” makes its own images. Import these under another name.")
    with methods.comparing_all(study):
        return method or methods.save_method(study, name, Method.IMPORT, {})


def _describe(matching: Matching, texts: dict[str, str]) -> dict[str, Any]:
    """With a few pictures beside their prompts, in which a person sees a wrong match at a glance."""
    keys = list(matching.matched)
    examples = []
    for index in sorted(random.Random(0).sample(range(len(keys)), min(PICTURED, len(keys)))):
        file = matching.matched[keys[index]][0]
        picture = base64.b64encode(thumbnails.make(file.read(), file.name)).decode()
        examples.append({"text": texts[keys[index]], "file": file.name, "picture": picture})
    return {
        "matched": len(keys),
        "images": sum(map(len, matching.matched.values())),
        "missing_count": len(matching.missing),
        "missing": [(key, texts[key][:200]) for key in matching.missing[:LISTED]],
        "left_over_count": len(matching.left_over),
        "left_over": matching.left_over[:LISTED],
        "examples": examples,
    }
