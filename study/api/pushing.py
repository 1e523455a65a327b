"""Sending a study of this installation to the API of another. Each step is whole and skips what the site has."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from diptych import uploads
from diptych.connection import Connection, Error
from diptych.study import path_of, with_files
from generation import registry
from study.actions import checks, illustrations
from study.common.hashing import digest
from study.common.progress import Progress, chunks
from study.config import recipes
from study.errors import UserError
from study.media import storage
from study.models import Image, Method, Study
from study.publish.privacy import public
from study.publish.protocol.materials import describe
from study.queries import records, scoring
from study.server import untrusted_settings

JSON = dict[str, Any]

IMAGES_AT_ONCE = 1000


@dataclass
class Pushed:
    """What was new to the site, the methods that became imports there, and the settings in which it differs."""

    prompts: int = 0
    images: int = 0
    records: int = 0
    imports: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)


def push(study: Study, site: Connection, slug: str, progress: Progress, *, replace: bool = False) -> Pushed:
    run = _Push(study, site, slug, replace)
    run.define()
    for method in sorted(study.methods.all(), key=lambda method: method.kind == Method.SELECT):
        run.send(method, progress)
    return run.pushed


def _travels(settings: JSON) -> bool:
    """Whether they name nothing on this machine, which the site would refuse and should not learn of."""
    try:
        untrusted_settings.check_settings("", settings, {})
    except UserError:
        return False
    return True


class _Push:
    def __init__(self, study: Study, site: Connection, slug: str, replace: bool) -> None:
        self.study, self.site, self.slug, self.replace = study, site, slug, replace
        self.path, self.pushed = path_of(slug), Pushed()
        self.local_scorers = {name for name, settings in study.rules.scorers.items() if not _travels(settings)}
        self.lower = scoring.lower_is_better(study)

    def define(self) -> None:
        prompts = [records.of_prompt(prompt) for prompt in self.study.pool.prompts.select_related("reference")]
        (settings, files), methods = self._settings(), dict(self._methods())
        compare = [list(names) for names in self.study.arms(retired=False).values()]
        try:
            there = self.site.call("GET", self.path)
        except Error as error:
            if error.status != 404:
                raise
            self._upload(prompt["photo"] for prompt in prompts)
            credit = {"source": self.study.pool.credit, "licence": self.study.pool.licence}
            body = {"slug": self.slug, "prompts": prompts, "credit": credit, "methods": methods, "compare": compare}
            self.site.call("POST", "/studies", with_files(self.site, files, settings | body))
            self.pushed.prompts = len(prompts)
            return
        self._add_prompts(f"/pools/{there['pool_id']}/prompts", prompts)
        if self.replace:
            changes = with_files(self.site, files, _replacing(there["settings"], settings))
            self.site.call("PATCH", self.path, changes | {"methods": methods, "compare": compare})
            return
        self.pushed.differing = [key for key in settings if settings[key] != there["settings"].get(key)]
        had = [set(names) for names in (*there["compare"], *there["retired"])]
        compare = there["compare"] + [names for names in compare if set(names) not in had]
        imports = {name for name, method in there["methods"].items() if method["kind"] == Method.IMPORT}
        methods = {name: each for name, each in methods.items() if name not in imports or each["kind"] != Method.IMPORT}
        self.site.call("PATCH", self.path, {"methods": methods, "compare": compare})

    def _settings(self) -> tuple[JSON, dict[str, uploads.Image]]:
        """With the images that they name. Those of attention checks go by their hashes, since paths mean nothing."""
        rules = self.study.rules
        settings = recipes.config_of(rules)
        settings["scorers"] = {name: each for name, each in settings["scorers"].items() if _travels(each)}
        if not _travels(settings["question_writer"] or {}):
            settings["question_writer"] = None
        stored = illustrations.stored(self.study)
        files: dict[str, uploads.Image] = {name: stored[name] for name in illustrations.named(rules) if name in stored}
        if rules.checks:
            settings["checks"]["pairs"] = []
            for key, *pair in sorted(checks.supplied(self.study)):
                good, bad = (Image.objects.get(pk=pk) for pk in pair)
                files |= {image.sha256: _reader(image) for image in (good, bad)}
                settings["checks"]["pairs"].append({"prompt": key, "good": good.sha256, "bad": bad.sha256})
        return settings, files

    def _methods(self) -> Iterator[tuple[str, JSON]]:
        methods = list(self.study.methods.all())
        for method in methods:
            if method.kind == Method.SELECT:
                drawn = all(other.generates for other in methods if other.name in method.sources)
                count = method.settings["candidates"] or (recipes.DEFAULT_CANDIDATES if drawn else None)
                yield method.name, {"kind": method.kind} | method.settings | {"candidates": count}
            elif method.generates and method.kind not in registry.OUTSIDE and _travels(method.settings):
                yield method.name, {"kind": method.kind} | method.settings
            else:
                self.pushed.imports += [method.name] if method.generates else []
                yield method.name, {"kind": Method.IMPORT, "description": describe(method, methods)[:2000]}

    def _add_prompts(self, path: str, prompts: list[JSON]) -> None:
        had = {prompt["id"]: prompt for prompt in self.site.pages(path)}
        if had and not self.replace and not any(prompt["id"] in had for prompt in prompts):
            raise UserError(
                f"The site has another study called “{self.slug}”, with other prompts. Push this one --as SLUG."
            )
        new = [prompt for prompt in prompts if prompt != had.get(prompt["id"])]
        if self.replace and (new or len(had) != len(prompts)):
            self._upload(prompt["photo"] for prompt in prompts)
            self.site.call("POST", path, {"prompts": prompts, "replace": True})
        elif new:
            self._upload(prompt["photo"] for prompt in new)
            self.site.call("POST", path, {"prompts": new})
        self.pushed.prompts = len(new)

    def send(self, method: Method, progress: Progress) -> None:
        path = f"{self.path}/candidates"
        had = {each["prompt"]: each["digest"] for each in self.site.pages(path, method=method.name)}
        body = {"method": method.name, "replace": self.replace, "revision": method.revision if method.generates else ""}
        if not _travels({"revision": body["revision"]}):
            body["revision"] = ""
        prompts = list(self.study.pool.prompts.only("key", "text"))
        size, done = max(1, IMAGES_AT_ONCE * len(prompts) // max(method.draws.count(), len(prompts), 1)), 0
        for some in chunks(prompts, size):
            made = [self._portable(each) for each in records.of_method(method, some)]
            new = [
                each
                for each in made
                if (each["candidates"] or each["selections"]) and digest(each) != had[each["prompt"]]
            ]
            if new:
                self._upload((one["image"] for each in new for one in each["candidates"][:1]), self.slug)
                self._upload(one["image"] for each in new for one in each["candidates"][1:])
                self.site.call("POST", path, body | {"records": new})
            self.pushed.records += len(new)
            done += len(some)
            progress(f"Sending {method}", done, len(prompts))
        metrics = {each.name: {"value": each.value, "details": public(each.details)} for each in method.metrics.all()}
        if metrics:
            self.site.call("POST", path, body | {"records": [], "metrics": metrics})

    def _portable(self, record: JSON) -> JSON:
        """Without this machine's paths. A scorer whose settings stay here must not pass for the site's own."""
        for candidate in record["candidates"]:
            candidate["provenance"] = public(candidate["provenance"])
            candidate["scores"] = sorted(map(self._score, candidate["scores"]), key=lambda score: score["scorer"])
        record["selections"] = [each | {"scorer": public(each["scorer"])} for each in record["selections"]]
        return record

    def _score(self, score: JSON) -> JSON:
        name, provenance = score["scorer"], public(score["provenance"])
        if name not in self.local_scorers:
            return score | {"provenance": provenance}
        provenance["lower_is_better"] = name in self.lower
        return score | {"scorer": f"{name} (imported)", "provenance": provenance}

    def _upload(self, hashes: Iterable[str | None], study: str | None = None) -> None:
        """Only files that the site lacks are read."""
        for some in chunks(sorted(set(filter(None, hashes)))):
            missing = self.site.call("POST", "/images/missing", {"hashes": some})["hashes"]
            files = [(image.path, _reader(image)) for image in Image.objects.filter(sha256__in=missing)]
            self.pushed.images += uploads.send(self.site, files, "", study=study, bar=False).new


def _reader(image: Image) -> Callable[[], bytes]:
    return partial(storage.read, image.path)


def _replacing(there: Any, here: Any) -> Any:
    """A merge patch that also takes away what only the site has."""
    if not (isinstance(there, dict) and isinstance(here, dict)):
        return here
    return dict.fromkeys(there) | {key: _replacing(there.get(key), value) for key, value in here.items()}
