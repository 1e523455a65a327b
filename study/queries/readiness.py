"""What a study has and lacks before it opens, and so what to do next."""

from collections.abc import Iterator
from typing import NamedTuple

from analysis.wording import counted, listed, tally
from study.config.job_kinds import GENERATION
from study.console import images
from study.models import Job, Method, Study
from study.queries import availability, canvas

OK, WARN, TODO = "ok", "warn", "todo"


class Finding(NamedTuple):
    """TODO keeps the study from opening, and WARN deserves a look. `page` is where to see to it."""

    level: str
    text: str
    page: str = ""
    button: str = ""
    method: str = ""


def findings(study: Study) -> list[Finding]:
    prompts, methods = study.pool.prompts.count(), list(study.methods.all())
    found = [Finding(OK if prompts else TODO, f"{counted(prompts, 'prompt')} in the pool “{study.pool}”.")]
    if len(methods) < 2:
        text = "Add a second method to compare it with." if methods else "Add the images of two methods to compare."
        return [*found, *_images(study, methods, prompts), Finding(TODO, text, "upload", "Upload images")]
    found += [*_images(study, methods, prompts), *_comparisons(study, methods)]
    if study.state == Study.State.DRAFT:  # It reads every output's size. Later, the results say it.
        found += [Finding(WARN, text, "gallery", "See the images") for text in canvas.telltale(study)]
    if waiting := len(images.waiting(study)):
        found.append(Finding(WARN, f"Flagged or reported: {counted(waiting, 'image')}.", "review", "Review"))
    if checks := study.rules.checks:
        return [
            *found,
            Finding(OK, f"Raters who miss {checks.exclude_after} of {checks.count} attention checks do not count."),
        ]
    return [
        *found,
        Finding(WARN, "Without attention checks, careless raters count like any other.", "settings", "Settings"),
    ]


def needs_worker(method: Method, missing: dict[str, int]) -> bool:
    """Whether generating could make up for any of the method's missing images."""
    return "unscreened" in missing or (method.kind != Method.IMPORT and bool(missing.keys() & {"absent", "failed"}))


def _images(study: Study, methods: list[Method], prompts: int) -> Iterator[Finding]:
    missing = availability.missing(study)
    if complete := [method.name for method in methods if not missing[method.name]]:
        yield Finding(OK, f"Every prompt has an image from {listed(complete)}.")
    busy = study.jobs.filter(kind__in=GENERATION, state__in=Job.UNFINISHED).exists()
    for method in methods:
        if reasons := missing[method.name]:
            ready = prompts - sum(reasons.values())
            why = tally(reasons)
            finding = Finding(
                WARN if ready else TODO, f"{method} has images for {ready:,} of {counted(prompts, 'prompt')} ({why})."
            )
            if needs_worker(method, reasons):
                yield finding._replace(page="generation", button="See progress" if busy else "Generate images")
            elif "absent" in reasons:
                yield finding._replace(page="upload", button="Upload images", method=method.name)
            else:
                yield finding._replace(page="review", button="Review")


def _comparisons(study: Study, methods: list[Method]) -> Iterator[Finding]:
    pairs = list(study.comparisons.values_list("a__name", "b__name"))
    if not pairs:
        yield Finding(TODO, "Choose which methods to compare.", "comparisons", "Choose comparisons")
        return
    yield Finding(OK, f"Raters compare {listed([f'{a} vs {b}' for a, b in pairs])}.")
    used = {name for pair in pairs for name in pair} | {name for method in methods for name in method.sources}
    if idle := [method.name for method in methods if method.name not in used]:
        yield Finding(WARN, f"In no comparison: {listed(idle)}.", "comparisons", "Choose comparisons")
