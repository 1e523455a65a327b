"""Which images a study may select and show, and how many outputs each method lacks."""

from collections import Counter

from django.db.models import Case, Count, Q, QuerySet, Value, When
from django.db.models.lookups import Exact

from study.media import renditions
from study.models import Image, Job, Output, Review, Slot, Study


def withheld(study: Study, image: str = "image") -> Case:
    """An expression for why the image at the lookup `image` may not be used in the study; empty if it may."""
    reviewed = Review.objects.filter(study=study).values("image")
    cases: list[tuple[str, object, str]] = [
        ("blank", True, "blank"),
        ("in", reviewed.filter(withdrawn=True), "withdrawn"),
    ]
    if study.rules.safety_check:
        cases += [("in", reviewed, ""), ("unsafe", True, "flagged"), ("unsafe__isnull", True, "unscreened")]
    whens = [When(**{f"{image}__{test}": value}, then=Value(reason)) for test, value, reason in cases]
    return Case(*whens, default=Value(""))


def usable_outputs(study: Study) -> QuerySet[Output]:
    return Output.objects.filter(Exact(withheld(study), ""), method__study=study)


def rendition_paths(study: Study) -> set[str]:
    """Where raters' copies of the items' images are. An item that was never live has no files there."""
    return paths_of(study.salt, Slot.objects.filter(item__study=study))


def paths_of(salt: str, slots: QuerySet[Slot]) -> set[str]:
    return {
        renditions.path_of(salt, *row) for row in slots.values_list("image", "item__width", "item__height").iterator()
    }


def missing(study: Study) -> dict[str, dict[str, int]]:
    """For each method, how many prompts have no image to show, by reason. A complete method has no reasons."""
    prompts = study.pool.prompts.count()
    methods = dict(study.methods.values_list("id", "name"))
    reasons: dict[int, Counter[str]] = {method: Counter() for method in methods}
    outputs = Output.objects.filter(method__in=methods)
    made = dict(outputs.values_list("method").annotate(Count("id")))
    if not study.rules.safety_check:
        # Few images can be withheld then, and finding those first is quicker than looking up every output's.
        doubtful = Image.objects.filter(Q(blank=True) | Q(id__in=study.reviews.values("image")))
        outputs = outputs.filter(image__in=doubtful)
    for method, reason, count in outputs.values_list("method", withheld(study)).annotate(Count("id")):
        reasons[method][reason] = count
    failures = Job.objects.filter(method__in=methods, state=Job.State.FAILED, prompt__isnull=False)
    failed = dict(failures.values_list("method").annotate(Count("prompt", distinct=True)))
    for method, counts in reasons.items():
        lacking = prompts - made.get(method, 0)
        counts["failed"] = min(failed.get(method, 0), lacking)
        counts["absent"] = lacking - counts["failed"]
        del counts[""]
    return {methods[method]: dict(+counts) for method, counts in reasons.items()}
