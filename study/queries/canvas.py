"""The size at which each item shows its images, and the pairs whose images differ in shape."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from math import isclose, sqrt
from typing import NamedTuple

from analysis.wording import counted, listed
from study.config.rules import Rules
from study.media import composites
from study.media.renditions import Size, scaled
from study.models import Image, Item, Output, Study, Trial
from study.queries.availability import usable_outputs
from study.queries.spreads import spreads

CROP, PAD = "crop", "pad"
UNNOTICED = 0.01  # A difference in aspect ratio. At 512 px it costs an image under three pixels on each side.
MOST_LISTED = 5


class Frame(NamedTuple):
    """How an item shows its images. `fit` is empty where they all have its shape."""

    width: int
    height: int
    fit: str

    @property
    def size(self) -> Size:
        return self.width, self.height


class Unlike(NamedTuple):
    """Images that are compared and differ in shape, as the names of their methods with their sizes."""

    prompt: str
    sample: int
    images: tuple[tuple[str, Size], ...]

    def __str__(self) -> str:
        sides = (f"{method} {width}×{height}" for method, (width, height) in self.images)
        return f"prompt {self.prompt} ({', '.join(sides)})"


def alike(sizes: Sequence[Size]) -> bool:
    ratios = [width / height for width, height in sizes]
    return isclose(min(ratios), max(ratios), rel_tol=UNNOTICED)


def frame_of(sizes: Sequence[Size], side: int | None, fit: str | None) -> Frame | None:
    """As large as the smallest image, so that sharpness gives away as little as it can. None if `fit` is needed."""
    smallest = min(sizes, key=lambda size: (max(size), size))
    if alike(sizes):
        return Frame(*scaled(smallest, side), "")
    if not fit:
        return None
    side, ratios = max(scaled(smallest, side)), [width / height for width, height in sizes]
    # A crop takes the same share of the widest image and of the tallest. Padding shrinks neither.
    ratio = sqrt(min(ratios) * max(ratios)) if fit == CROP else min(max(min(ratios), 1), max(ratios))
    return Frame(*scaled((ratio, 1), side), fit)


def item_frame(rules: Rules, sizes: Sequence[Size], fit: str | None) -> Frame | None:
    """For an item with samples of these sizes. In a grid every tile of every slot has the same size."""
    if not rules.voting.grid:
        return frame_of(sizes, rules.image_size, fit)
    tile = frame_of(sizes, None, fit)
    return Frame(*composites.grid_size(tile.size, rules.voting.samples, rules.image_size), tile.fit) if tile else None


def noun(study: Study) -> str:
    """What messages call the images that are compared for a prompt."""
    return "pair" if study.rules.voting.methods_per_trial == 2 else "set"


def fit_in_use(study: Study) -> str:
    """The fit that raters have voted under. It cannot change, since an image has one copy of each size."""
    fitted = study.items.filter(comparison__isnull=False).exclude(fit="")
    if not Trial.objects.votes().filter(rater__study=study).exists():
        return ""
    return fitted.values_list("fit", flat=True).first() or ""


def chosen_fit(study: Study) -> str | None:
    """What new items are fitted by, if anything."""
    return study.rules.fit if fit_in_use(study) in ("", study.rules.fit) else None


def unfitted(study: Study) -> list[Unlike]:
    """The pairs that cannot be shown until the study says how to fit them. Those that raters have stay as they are."""
    if chosen_fit(study):
        return []
    kept = study.items.filter(comparison__isnull=False).exclude(fit="") if fit_in_use(study) else Item.objects.none()
    # Images that are rated one by one make the same set for each of their methods.
    return list(dict.fromkeys(_unlike(study, set(kept.values_list("comparison", "prompt", "sample")))))


def _unlike(study: Study, but: set[tuple[int, int, int]]) -> Iterator[Unlike]:
    everywhere = list(Image.objects.values_list("width", "height").distinct()[:20])
    if not everywhere or (len(everywhere) < 20 and alike(everywhere)):  # The usual case, and quick to tell.
        return
    outputs = usable_outputs(study).filter(method__in=study.compared_methods())
    shapes = list(outputs.values_list("image__width", "image__height").distinct())
    if not shapes or alike(shapes):
        return
    keys, names = dict(study.pool.prompts.values_list("id", "key")), dict(study.methods.values_list("id", "name"))
    places = {method: place for place, method in enumerate(names)}
    for spread in spreads(study, retired=False):
        if spread.is_withheld or alike(spread.sizes) or (spread.comparison, spread.prompt, spread.sample) in but:
            continue
        samples = spread.framed if len(spread.entries) > 1 else sorted(spread.framed, key=lambda s: places[s.method])
        images = dict.fromkeys((names[sample.method], sample.size) for sample in samples)
        yield Unlike(keys[spread.prompt], spread.sample, tuple(images))


def refusal(study: Study) -> str:
    """Why the shapes of its images keep the study from opening, if they do."""
    pairs = unfitted(study)
    if not pairs:
        return ""
    used = fit_in_use(study)
    ways = (
        f'Set fit = "{used}", under which raters have voted already'
        if used
        else 'Set fit = "crop" to cut them to one shape, or "pad" to add grey borders'
    )
    return (
        f"In {counted(len(pairs), noun(study))} the images differ in shape, which would tell the methods apart: "
        f"{listed([str(pair) for pair in pairs], MOST_LISTED)}. {ways}, or leave those prompts out."
    )


def telltale(study: Study) -> list[str]:
    """Sentences for the results on pairs that differ in shape: that borders show it, or that they are left out."""
    sentences = []
    padded = study.items.filter(comparison__isnull=False, fit=PAD, status=Item.Status.LIVE)
    slots = padded.order_by("id").values_list("id", "comparison", "slots__image__width", "slots__image__height")
    sizes: dict[tuple[int, int], list[Size]] = {}
    for item, comparison, width, height in slots.iterator():
        sizes.setdefault((comparison, item), []).append((width, height))
    # Grids have one size, and a rated image is alone, so there the fit itself says that shapes differed.
    is_told = study.rules.voting.grid or study.rules.voting.methods_per_trial == 1
    unlike = {comparison for (comparison, _), shown in sizes.items() if is_told or not alike(shown)}
    if unlike:
        where = listed([" vs ".join(methods) for pk, methods in study.arms().items() if pk in unlike])
        sentences.append(
            f"Not fully blind: in {where} the images differ in shape, so grey borders tell the methods apart."
        )
    left_out = len(unfitted(study))
    if left_out:
        sentences.append(f"Left out, because the images differ in shape: {counted(left_out, noun(study))}.")
    return sentences


def native_sizes(study: Study, voted: Collection[str] = ()) -> str:
    """A sentence on the size at which the methods `voted` on made their images or, before any vote, all compared."""
    named = study.methods.filter(name__in=voted) if voted else study.compared_methods()
    outputs = Output.objects.filter(method__in=named).order_by("method__position")
    sizes = defaultdict(set)
    for method, width, height, _ in outputs.values_list(
        "method__name", "image__width", "image__height", "method__position"
    ).distinct():
        sizes[method].add((width, height))
    methods = defaultdict(list)
    for method, own in sizes.items():
        methods[_in_words(own)].append(method)
    parts = [f"{size} for {listed(names, len(names))}" for size, names in methods.items()]
    return f"The images' native size was {'; '.join(parts)}." if parts else ""


def shown_sizes(study: Study) -> str:
    """The size at which raters saw the images, in words, with any cropping. Empty for a study without a deck."""
    items = study.items.filter(comparison__isnull=False, width__gt=0).exclude(status=Item.Status.IDENTICAL)
    sizes = set(items.values_list("width", "height").distinct())
    cropped = items.filter(fit=CROP).count()
    cut = f" (the images of {counted(cropped, noun(study))} cropped at the centre to one shape)" if cropped else ""
    return _in_words(sizes) + cut if sizes else ""


def _in_words(sizes: set[Size]) -> str:
    ordered = sorted(sizes, key=lambda size: (size[0] * size[1], size))
    words = [f"{width}×{height}" for width, height in ordered]
    if len(words) > 3:
        return f"{words[0]} to {words[-1]} pixels"
    return f"{' or '.join(words)} pixels"
