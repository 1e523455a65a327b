"""Matching uploaded zips to a study's prompts, and importing them as methods."""

from functools import partial
from pathlib import Path
from typing import Any

from django.db import transaction

from analysis.errors import InputError
from analysis.wording import counted
from study.actions import candidates, cleanup, images, methods
from study.errors import UserError
from study.inputs.images import Matching, match_images
from study.inputs.naming import Gaps, Naming
from study.models import Counting, Method, Study
from study.queries import imports
from study.workers.console_jobs.matching import outcome, require_as_checked
from study.workers.console_jobs.running import Result, RunningRequest, handles_request


class _Matcher:
    """`choices` holds, by each upload's role, the method that it is for and what was said about its names."""

    def __init__(self, run: RunningRequest) -> None:
        self.run, self.study = run, run.study
        self.names = imports.names_of(self.study.pool)
        self.earlier = imports.earlier_texts(self.study.pool, self.study.slug)

    def choice(self, role: str) -> dict[str, Any]:
        return self.run.arguments.get("choices", {}).get(role, {})

    def file_name(self, role: str) -> str:
        return Path(self.run.arguments["uploads"][role]).name

    def method_name(self, role: str) -> str:
        wanted = self.run.arguments["wanted"] if len(self.run.arguments["uploads"]) == 1 else ""
        return (
            self.choice(role).get("method") or wanted or self.file_name(role).rsplit(".", 1)[0][:55].strip() or "method"
        )

    def covered(self, role: str) -> set[str]:
        method = self.study.methods.filter(name=self.method_name(role), kind=Method.IMPORT).first()
        return imports.covered(method) if method else set()

    def match(self, role: str) -> Matching:
        choice, covered, gaps = self.choice(role), self.covered(role), None
        if covered:
            counting = Counting.objects.filter(method__study=self.study, method__name=self.method_name(role)).first()
            gaps = Gaps(self.names.prompts.keys() - covered, Naming.of(counting.keys if counting else {}))
        return match_images(
            self.run.upload(role),
            self.names,
            Naming.of(choice),
            earlier=None if choice.get("afresh") else self.earlier,
            gaps=gaps,
            progress=self.run.progress,
        )


@handles_request
def match(run: RunningRequest) -> Result:
    """What each zip would give. A fault in one does not cost the upload of the others."""
    matcher, zips = _Matcher(run), []
    for role in sorted(run.arguments["uploads"], key=int):
        found: dict[str, Any] = {"role": role, "name": matcher.file_name(role), "method": matcher.method_name(role)}
        zips.append(found | outcome(partial(matcher.match, role), matcher.names, matcher.covered(role)))
    return {"zips": zips, "prompts": len(matcher.names.prompts), "refused": all("error" in each for each in zips)}


@handles_request
@images.importing_files()
def store(run: RunningRequest) -> Result:
    """`imports` says of each upload what the researcher saw and chose. All of them are imported, or none."""
    cleanup.drop_partial_files()
    matcher, study, stored = _Matcher(run), run.study, []
    for wanted in run.arguments["imports"]:
        try:
            matching = matcher.match(wanted["role"])
            require_as_checked(matching, matcher.names, wanted["pairing"])
            files = candidates.store_files(matching, wanted["method"], study.rules, run.progress)
        except InputError as error:
            raise InputError(
                f"The images of “{wanted['method']}” in {matcher.file_name(wanted['role'])}: {error}"
            ) from None
        stored.append((wanted, files, matching.counting))
    with transaction.atomic():
        if matcher.names.prompts != dict(study.pool.prompts.values_list("key", "text")):
            raise UserError("The prompts were edited during the import, so nothing was imported. Try again.")
        counts = []
        for wanted, files, counting in stored:
            method = _receiver(study, wanted["method"], wanted["mode"])
            candidates.import_images(method, files, replace=wanted["mode"] == "replace")
            if wanted["mode"] != "add":
                candidates.remember_counting(method, counting)
            counts.append(f"{counted(sum(map(len, files.values())), 'image')} as “{method}”")
        return run.done(f"Imported {' and '.join(counts)}", study)


def _receiver(study: Study, name: str, mode: str) -> Method:
    method = study.methods.filter(name=name).first()
    if method and method.kind != Method.IMPORT:
        raise UserError(f"“{name}” makes its own images. Import these under another name.")
    if method and not mode and method.outputs.exists():
        raise UserError(
            f"“{name}” has been given images meanwhile. Upload these again to replace those or add to them."
        )
    with methods.comparing_all(study):
        return method or methods.save_method(study, name, Method.IMPORT, {})
