"""What a study has and lacks, and so whether it may open. The commands and the console both go by this."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from analysis.wording import counted, listed, tally
from study.config.job_kinds import GENERATION, REFRESH_DECK
from study.models import Job, Method, Output, Study
from study.models.voting import now_ms
from study.queries import availability, canvas, checks, job_status, screening
from study.queries.shareable import awaiting_review

OK, WARN, TODO = "ok", "warn", "todo"


class Finding(NamedTuple):
    """TODO keeps the study from opening, and WARN deserves a look. `page` is where the console sees to it."""

    level: str
    text: str
    page: str = ""
    button: str = ""
    method: str = ""


def obstacles(study: Study) -> list[str]:
    """What keeps the study from opening."""
    return [finding.text for finding in findings(study) if finding.level == TODO]


def findings(study: Study) -> list[Finding]:
    prompts, methods = study.pool.prompts.count(), list(study.methods.all())
    found = [Finding(OK if prompts else TODO, f"{counted(prompts, 'prompt')} in the pool “{study.pool}”.")]
    found += _images(study, methods, prompts)
    if len(methods) < 2:
        text = "Add a second method to compare it with." if methods else "Add the images of two methods to compare."
        return [*found, Finding(TODO, text, "upload", "Upload images")]
    found += _comparisons(study)
    shapes = canvas.refusal(study)
    if shapes:
        found.append(Finding(TODO, shapes, "settings", "Settings"))
    if study.state != Study.State.OPEN and all(finding.level != TODO for finding in found):
        found += _voting(study)
    return [*found, *_unfinished(study), _screening(study)]


def reason_to_close(study: Study, dealt: int | None = None) -> str:
    """Why voting is over, if it is. `dealt` is an upper bound on the study's votes, if one is at hand."""
    if study.closes_at is not None and study.closes_at <= now_ms():
        return "its closing date has passed"
    target = study.rules.voting.target_votes
    if target:
        dealt = sum(study.comparisons.values_list("dealt", flat=True)) if dealt is None else dealt
        if dealt >= target and screening.counted_votes(study).count() >= target:
            return f"it has reached its target of {target:,} votes"
    return ""


def uncompared(study: Study) -> list[str]:
    """The methods whose images no rater would see, not even through a selector."""
    methods = list(study.methods.all())
    used = {name for names in study.arms().values() for name in names}
    used |= {name for method in methods for name in method.sources}
    return [method.name for method in methods if method.name not in used]


def needs_worker(method: Method, missing: dict[str, int]) -> bool:
    """Whether generating could make up for any of the method's missing images."""
    return "unscreened" in missing or (method.kind != Method.IMPORT and bool(missing.keys() & {"absent", "failed"}))


def _images(study: Study, methods: list[Method], prompts: int) -> Iterator[Finding]:
    missing = availability.missing(study)
    complete = [method.name for method in methods if not missing[method.name]]
    if complete:
        yield Finding(OK, f"Every prompt has an image from {listed(complete)}.")
    busy = study.jobs.filter(kind__in=GENERATION, state__in=Job.UNFINISHED).exists()
    # A method that joins later may be empty for a while. That must not keep a paused study from going on.
    needed = study.compared_methods() if study.state == Study.State.DRAFT else set()
    for method in methods:
        reasons = missing[method.name]
        if not reasons:
            continue
        ready = prompts - sum(reasons.values())
        level = TODO if method.pk in needed and not ready else WARN
        text = f"{method} has images for {ready:,} of {counted(prompts, 'prompt')} ({tally(reasons)})."
        if needs_worker(method, reasons):
            yield Finding(level, text, "generation", "See progress" if busy else "Generate images")
        elif "absent" in reasons:
            yield Finding(level, text, "upload", "Upload images", method.name)
        else:
            yield Finding(level, text, "review", "Review")


def _comparisons(study: Study) -> Iterator[Finding]:
    compared = study.arms().values()
    if not compared:
        yield Finding(TODO, "Choose which methods to compare.", "comparisons", "Choose comparisons")
        return
    yield Finding(OK, f"Raters compare {listed([' vs '.join(names) for names in compared])}.")
    idle = uncompared(study)
    if idle:
        yield Finding(WARN, f"In no comparison: {listed(idle)}.", "comparisons", "Choose comparisons")


def _voting(study: Study) -> Iterator[Finding]:
    """What would leave raters with nothing to do. It goes by the outputs, since a draft has no deck yet."""
    if not _any_item(study, different=True):
        if _any_item(study, different=False):
            text = "Every pair is two identical images, so there is nothing to vote on."
        else:
            text = "No prompt has usable images from both methods of a comparison."
        yield Finding(TODO, text, "gallery", "See the images")
        return
    rules = study.rules.checks
    stock = checks.count_possible(study) if rules else 0
    if rules and stock < rules.exclude_after:
        text = f"Raters are excluded after {rules.exclude_after} missed attention checks, but only {stock} exist."
        yield Finding(TODO, text, "settings", "Settings")
    reason = reason_to_close(study)
    if reason:
        text = f"The study would close at once: {reason}. Change that in its voting rules first."
        yield Finding(TODO, text, "settings", "Settings")


def _any_item(study: Study, *, different: bool) -> bool:
    usable = Output.objects.alias(why=availability.withheld(study)).filter(why="")
    for first, *others in study.arms("id").values():
        rivals = usable.filter(method__in=others, prompt=OuterRef("prompt"))
        if different:
            rivals = rivals.exclude(image__pixels=OuterRef("image__pixels"))
        if usable.filter(Exists(rivals), method=first).exists():
            return True
    return False


def _unfinished(study: Study) -> Iterator[Finding]:
    waiting = len(awaiting_review(study))
    if waiting:
        yield Finding(WARN, f"Flagged or reported: {counted(waiting, 'image')}.", "review", "Review")
    refresh = job_status.light_jobs(REFRESH_DECK, study, [*Job.UNFINISHED, Job.State.FAILED]).order_by("id").last()
    if refresh:
        why = f" {refresh.error}" if refresh.error else ""
        yield Finding(WARN, f"The latest change has not reached the raters' pairs yet.{why}")


def _screening(study: Study) -> Finding:
    rules = study.rules.checks
    if rules:
        return Finding(OK, f"Raters who miss {rules.exclude_after} of {rules.count} attention checks do not count.")
    return Finding(WARN, "Without attention checks, careless raters count like any other.", "settings", "Settings")
