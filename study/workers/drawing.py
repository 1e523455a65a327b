"""The jobs that draw candidates and pass them through the safety checker."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from django.conf import settings

from generation import recipes, registry
from generation.contract import Drawn, GenerationError, ModelUnavailable
from generation.outside.request import Request
from study.actions import candidates, images, methods, pinning, scores
from study.actions.jobs import committing
from study.common.hashing import digest
from study.common.progress import chunks
from study.media import originals
from study.models import Image, Job, Method, Prompt
from study.workers.state import WorkerState, as_contract


def draw(jobs: list[Job], state: WorkerState) -> None:
    """Give each job's method its first `count` candidates for the prompt, drawing only those that nobody has."""
    pinned = {method: _revision(method) for method in {job.method for job in jobs if job.method}}
    wanted: dict[Job, list[Request]] = {}
    for job in jobs:
        assert job.method and job.prompt
        wanted[job] = requests_for(job.method, pinned[job.method], job.prompt, job.arguments["count"])
    recipe_of = {job.method: requests[0].recipe for job, requests in wanted.items() if job.method}
    for method, recipe in recipe_of.items():
        _refuse_mixing(method, recipe)
    failures: dict[str, str] = {}
    for method in pinned:
        if method.kind in registry.OUTSIDE:
            own = [request for job, requests in wanted.items() if job.method == method for request in requests]
            failures |= order(method, [request for request in _lacking(own) if request.key not in failures], state)
    inside = [job for job in jobs if job.method and job.method.kind not in registry.OUTSIDE]
    _paint(_lacking([request for job in inside for request in wanted[job]]), state)
    stored = candidates.find(request.key for requests in wanted.values() for request in requests)
    with committing(jobs):
        for job, requests in wanted.items():
            job.error = next((failures[one.key] for one in requests if one.key not in stored), "")
        candidates.attach(
            (job.method.pk, job.prompt.pk, index, stored[request.key])
            for job, requests in wanted.items()
            # One sample that is refused does not cost its prompt the others.
            if job.method and job.prompt and job.study and (not job.error or job.study.rules.voting.samples > 1)
            for index, request in enumerate(requests)
            if request.key in stored
        )
        for method, recipe in recipe_of.items():
            pinning.fill_in_defaults(method, recipe["settings"])


def requests_for(method: Method, pinned: str, prompt: Prompt, count: int) -> list[Request]:
    given = as_contract(prompt, bool(prompt.reference_id) and _reads_reference(method, pinned))
    recipe = recipes.plan(method.kind, method.settings, given, pinned)
    seeds = range(method.settings["seed"], method.settings["seed"] + count)
    return [Request(digest(recipe, seed), recipe, seed, given.reference) for seed in seeds]


def order(method: Method, requests: list[Request], state: WorkerState) -> dict[str, str]:
    """Have an outside generator draw, and store each image as it comes. Returns why any are missing, by key."""
    failures, by_key = {}, {request.key: request for request in requests}
    if requests:
        for key, outcome in state.outside(method.kind, method.settings).draw(requests, state.check_stop):
            if isinstance(outcome, GenerationError):
                failures[key] = str(outcome).replace("\0", "")
            else:
                _register({key: (originals.store_picture(outcome.image), _provenance(by_key[key], outcome))})
    return failures


def screen(jobs: list[Job], state: WorkerState) -> None:
    """Check every candidate of the jobs' prompts, drawn or imported, that has not been checked."""
    from generation.painter import SAFETY_MODEL

    of_jobs = {
        "candidates__draws__prompt__in": [job.prompt for job in jobs],
        "candidates__draws__method__study": jobs[0].study,
    }
    for chunk in chunks(list(Image.objects.filter(unsafe=None, **of_jobs).distinct()), 32):
        state.check_stop()
        flags = state.painter.flag(
            [originals.picture(image.path) for image in chunk], settings.SAFETY_MODEL or SAFETY_MODEL
        )
        scores.store_safety({image.pk: flag for image, flag in zip(chunk, flags, strict=True)})


def _revision(method: Method) -> str:
    """Resolving a pinned revision again costs nothing, and notices files that have changed since."""
    return methods.pin_revision(method, recipes.pin(method.kind, method.settings, method.revision))


def _reads_reference(method: Method, pinned: str) -> bool:
    # A method that was stored without this setting began without photos, and must end so.
    return "use_reference" in method.settings and recipes.reads_reference(method.kind, method.settings, pinned)


def _refuse_mixing(method: Method, recipe: dict[str, Any]) -> None:
    if "corrections" in recipe:
        record = method.draws.values_list("candidate__provenance", flat=True).first()
        if record and "corrections" not in record:
            raise ModelUnavailable(
                f"Its images were drawn by a release that mishandled this model's {recipe['corrections'][0]}, and new "
                "ones would not match them. They are kept. To draw more, add the method again under another name."
            )


def _lacking(requests: list[Request]) -> list[Request]:
    by_key = {request.key: request for request in requests}
    known = candidates.find(by_key)
    return [request for key, request in by_key.items() if key not in known]


def _paint(requests: list[Request], state: WorkerState) -> None:
    """Threads encode and store images while the model draws on. Each is registered as soon as it is on disk."""
    if not requests:
        return
    photos = {request.recipe["reference"]: request.photo for request in requests if request.photo}
    asked = [(request.recipe, request.seed) for request in requests]
    writing: dict[str, tuple[Future[originals.Original], dict[str, Any]]] = {}

    def register(keys: list[str]) -> None:
        written = {key: writing.pop(key) for key in keys}
        _register({key: (future.result(), provenance) for key, (future, provenance) in written.items()})

    with ThreadPoolExecutor(4) as pool:
        try:
            for position, drawn in state.painter.draw(asked, cancelled=state.stop.is_set, photos=photos):
                request = requests[position]
                writing[request.key] = (pool.submit(originals.store_picture, drawn.image), _provenance(request, drawn))
                register([key for key, (future, _) in writing.items() if future.done()])
        finally:
            register(list(writing))


def _provenance(request: Request, drawn: Drawn) -> dict[str, Any]:
    return request.recipe | {"seed": request.seed} | drawn.details


def _register(written: Mapping[str, tuple[originals.Original, dict[str, Any]]]) -> None:
    if written:
        ids = images.register([original for original, _ in written.values()])
        candidates.register({key: (ids[original.sha256], made) for key, (original, made) in written.items()})
