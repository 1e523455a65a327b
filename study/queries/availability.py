"""Which images a study may select and show, and how many outputs each method lacks."""

from collections import Counter
from collections.abc import Collection, Iterator

from django.db.models import Case, Count, Q, QuerySet, Value, When
from django.db.models.lookups import Exact

from study.media import renditions
from study.models import Image, Item, Job, Output, Review, Slot, Study


def withdrawn(study: Study) -> QuerySet[Review]:
    return Review.objects.filter(study=study, withdrawn=True)


def withheld(study: Study, image: str = "image") -> Case:
    """An expression for why the image at the lookup `image` may not be used in the study; empty if it may."""
    reviewed = Review.objects.filter(study=study).values("image")
    cases: list[tuple[str, object, str]] = [
        ("blank", True, "blank"),
        ("in", withdrawn(study).values("image"), "withdrawn"),
    ]
    if study.rules.safety_check:
        cases += [("in", reviewed, ""), ("unsafe", True, "flagged"), ("unsafe__isnull", True, "unscreened")]
    whens = [When(**{f"{image}__{test}": value}, then=Value(reason)) for test, value, reason in cases]
    return Case(*whens, default=Value(""))


def usable_outputs(study: Study) -> QuerySet[Output]:
    return Output.objects.filter(Exact(withheld(study), ""), method__study=study)


def rendition_paths(study: Study) -> set[str]:
    """Where raters' copies of the items' images are. An item that was never live has no files there."""
    return paths_of(study.salt, study.items.all())


def paths_of(salt: str, items: QuerySet[Item]) -> set[str]:
    slots = Slot.objects.filter(item__in=items).values_list("image", "item__width", "item__height")
    references = items.exclude(reference=None).values_list("reference", "width", "height")
    paths = {renditions.path_of(salt, *row) for row in slots.iterator()}
    return paths | {renditions.reference_path_of(salt, *row) for row in references.iterator()}


def copies_of(study: int, salt: str, images: Collection[int]) -> Iterator[tuple[str, str]]:
    """For each item of the study that shows one of the images: the path of its copy, and the item's status."""
    # Given the study in SQL, SQLite would start from it and walk all of its items.
    slots = Slot.objects.filter(image__in=images)
    for owner, status, *copy in slots.values_list(
        "item__study", "item__status", "image", "item__width", "item__height"
    ):
        if owner == study:
            yield renditions.path_of(salt, *copy), status
    items = Item.objects.filter(reference__in=images)
    for owner, status, *copy in items.values_list("study", "status", "reference", "width", "height"):
        if owner == study:
            yield renditions.reference_path_of(salt, *copy), status


def without_reference(study: Study) -> int:
    """How many prompts raters are not shown, because the photo that goes beside their images is absent or withdrawn."""
    if not study.rules.shows_reference:
        return 0
    return study.pool.prompts.filter(Q(reference=None) | Q(reference__in=withdrawn(study).values("image"))).count()


def expected(study: Study) -> int:
    """How many outputs a complete method has."""
    return study.pool.prompts.count() * study.rules.voting.samples


def missing(study: Study) -> dict[str, dict[str, int]]:
    """For each method, how many of the `expected` images cannot be shown, by reason. A complete one has no reasons."""
    wanted = expected(study)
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
        lacking = wanted - made.get(method, 0)
        counts["failed"] = min(failed.get(method, 0) * study.rules.voting.samples, lacking)
        counts["absent"] = lacking - counts["failed"]
        del counts[""]
    return {methods[method]: dict(+counts) for method, counts in reasons.items()}
