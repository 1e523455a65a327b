"""What a study has and lacks, and so whether it may open. The commands and the console both go by this."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from analysis.wording import counted, listed, tally
from study.config.job_kinds import GENERATION, REFRESH_DECK
from study.models import Draw, Job, Method, Study
from study.models.voting import now_ms
from study.queries import availability, canvas, checks, job_status, practice, quorum, screening
from study.queries.shareable import awaiting_review
from study.queries.spreads import spreads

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
    found += [*_references(study), *_images(study, methods), *_unshown(study, methods)]
    lacking = practice.lacking_pictures(study, study.rules)
    if lacking:
        found.append(Finding(TODO, f"The practice lacks pictures: {listed(lacking)}.", "pictures", "Upload pictures"))
    needed = study.rules.voting.methods_per_trial
    if len(methods) < needed:
        return [*found, Finding(TODO, _more_methods(len(methods), needed), "upload", "Upload images")]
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
    wanted = study.rules.voting.votes_per_pair
    if wanted and dealt != 0 and quorum.is_reached(study):
        return f"every {canvas.noun(study)} has its {counted(wanted, 'vote')}"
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


def _more_methods(had: int, needed: int) -> str:
    if needed == 1:
        return "Add the images of a method to rate."
    if needed == 2:
        return "Add a second method to compare it with." if had else "Add the images of two methods to compare."
    return f"A trial shows {needed} methods, and the study has {had}. Add more, or lower voting.methods_per_trial."


def _references(study: Study) -> Iterator[Finding]:
    showing = [each.name for each in study.rules.asked if each.show_reference]
    if not showing:
        return
    lacking = list(study.pool.prompts.filter(reference=None).values_list("key", flat=True))
    if lacking:
        text = (
            f"The criterion “{showing[0]}” shows a reference photo, and there is none for "
            f"{counted(len(lacking), 'prompt')}: {listed(lacking)}. Add the photos, or leave those prompts out."
        )
        yield Finding(TODO, text, "photos", "Upload photos")
    else:
        yield Finding(OK, "Every prompt has a reference photo.")


def _images(study: Study, methods: list[Method]) -> Iterator[Finding]:
    missing, wanted, samples = availability.missing(study), availability.expected(study), study.rules.voting.samples
    complete = [method.name for method in methods if not missing[method.name]]
    if complete:
        yield Finding(
            OK, f"Every prompt has {'an image' if samples == 1 else f'{samples} images'} from {listed(complete)}."
        )
    busy = study.jobs.filter(kind__in=GENERATION, state__in=Job.UNFINISHED).exists()
    # A method that joins later may be empty for a while. That must not keep a paused study from going on.
    needed = study.compared_methods() if study.state == Study.State.DRAFT else set()
    for method in methods:
        reasons = missing[method.name]
        if not reasons:
            continue
        ready = wanted - sum(reasons.values())
        level = TODO if method.pk in needed and not ready else WARN
        if samples == 1:
            text = f"{method} has images for {ready:,} of {counted(wanted, 'prompt')} ({tally(reasons)})."
        else:
            text = f"{method} has {ready:,} of {counted(wanted, 'image')}, at {samples} a prompt ({tally(reasons)})."
        if needs_worker(method, reasons):
            yield Finding(level, text, "generation", "See progress" if busy else "Generate images")
        elif "absent" in reasons:
            yield Finding(level, text, "upload", "Upload images", method.name)
        else:
            yield Finding(level, text, "review", "Review")


def _unshown(study: Study, methods: list[Method]) -> Iterator[Finding]:
    """Imported images that neither a rater nor a selector would see."""
    samples, sources = study.rules.voting.samples, {name for method in methods for name in method.sources}
    more = study.methods.filter(Exists(Draw.objects.filter(method=OuterRef("pk"), index=samples)), kind=Method.IMPORT)
    names = [name for name in more.values_list("name", flat=True) if name not in sources]
    if names:
        text = (
            f"Raters see the first {'image' if samples == 1 else f'{samples} images'} of each prompt, and there are "
            f"more from {listed(names)}. To show them, raise voting.samples."
        )
        yield Finding(WARN, text, "settings", "Settings")


def _comparisons(study: Study) -> Iterator[Finding]:
    compared, baseline = study.arms(retired=False).values(), study.rules.baseline
    if baseline and not study.methods.filter(name=baseline).exists():
        yield Finding(TODO, f"The baseline “{baseline}” is not among the methods.", "upload", "Upload images")
        return
    if not compared:
        text = "Every comparison is retired." if study.arms() else "Choose which methods to compare."
        yield Finding(TODO, text, "comparisons", "Choose comparisons")
        return
    verb = "rate" if study.rules.voting.methods_per_trial == 1 else "compare"
    yield Finding(OK, f"Raters {verb} {listed([' vs '.join(names) for names in compared])}.")
    idle = uncompared(study)
    if idle:
        yield Finding(WARN, f"In no comparison: {listed(idle)}.", "comparisons", "Choose comparisons")


def _voting(study: Study) -> Iterator[Finding]:
    """What would leave raters with nothing to do. It goes by the outputs, since a draft has no deck yet."""
    text = _why_empty(study)
    if text:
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


def _why_empty(study: Study) -> str:
    """Why raters would have nothing to judge, if so."""
    voting, identical = study.rules.voting, False
    for spread in spreads(study, at_once=200, retired=False):
        if not spread.is_withheld and not spread.is_identical:
            return ""
        identical |= not spread.is_withheld
    if identical:
        same = "pair is two identical images" if voting.methods_per_trial == 2 else "set is of identical images"
        return f"Every {same}, so there is nothing to vote on."
    images = f"all {voting.samples} usable images for a grid" if voting.grid else "usable images"
    methods = {1: "any method", 2: "both methods of a comparison"}.get(voting.methods_per_trial)
    return f"No prompt has {images} from {methods or 'all methods of a comparison'}."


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
