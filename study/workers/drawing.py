"""The jobs that draw candidates and pass them through the safety checker."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from django.conf import settings

from generation import recipes, revisions
from study.actions import candidates, images, methods, scores
from study.actions.jobs import committing
from study.common.hashing import digest
from study.common.progress import chunks
from study.media import originals
from study.models import Image, Job, Method
from study.workers.state import WorkerState, as_contract

Request = tuple[dict[str, Any], int]


def draw(jobs: list[Job], state: WorkerState) -> None:
    """Give each job's method its first `count` candidates for the prompt, drawing only those that nobody has."""
    keys: dict[tuple[int, int, int], str] = {}
    requests: dict[str, Request] = {}
    pinned = {method: _revision(method) for method in {job.method for job in jobs if job.method}}
    for job in jobs:
        assert job.method and job.prompt
        chosen = job.method.settings | {"revision": pinned[job.method]}
        recipe = recipes.plan(job.method.kind, chosen, as_contract(job.prompt))
        for index in range(job.arguments["count"]):
            seed = chosen["seed"] + index
            keys[job.method.pk, job.prompt.pk, index] = key = digest(recipe, seed)
            requests[key] = (recipe, seed)
    known = candidates.find(requests)
    lacking = {key: request for key, request in requests.items() if key not in known}
    if lacking:
        _paint(lacking, state)
    stored = candidates.find(requests)
    with committing(jobs):
        candidates.attach((*slot, stored[key]) for slot, key in keys.items())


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
    """Resolving a pinned revision again costs nothing, and notices a model folder that has changed since."""
    wanted = method.revision or method.settings["revision"]
    return methods.pin_revision(method, revisions.resolve(method.settings["model"], wanted))


def _paint(requests: dict[str, Request], state: WorkerState) -> None:
    """Threads encode and store images while the model draws on. Each is registered as soon as it is on disk."""
    keys = list(requests)
    writing: dict[str, tuple[Future[originals.Original], dict[str, Any]]] = {}
    with ThreadPoolExecutor(4) as pool:
        try:
            for position, drawn in state.painter.draw(list(requests.values()), cancelled=state.stop.is_set):
                recipe, seed = requests[keys[position]]
                provenance = recipe | {"seed": seed} | drawn.details
                writing[keys[position]] = (pool.submit(originals.store_picture, drawn.image), provenance)
                _register({key: writing.pop(key) for key in [key for key in writing if writing[key][0].done()]})
        finally:
            _register(writing)


def _register(written: dict[str, tuple[Future[originals.Original], dict[str, Any]]]) -> None:
    if written:
        ids = images.register([future.result() for future, _ in written.values()])
        candidates.register({key: (ids[future.result().sha256], made) for key, (future, made) in written.items()})
