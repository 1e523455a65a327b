"""The pairs behind attention checks. Callers hold the study's lock."""

import random
import re

from study.common.hashing import look_of
from study.models import Image, Output, Pair, Study
from study.queries.availability import usable_outputs

VARIETY = 5  # Checks in stock for each one that a rater gets, so that answers cannot be passed around.
RIVALS = 20


def new_check(study: Study, prompt: int, good: Image, bad: Image, *, supplied: bool) -> Pair:
    return Pair(
        study=study,
        prompt_id=prompt,
        image_a=good,
        image_b=bad,
        supplied=supplied,
        status=Pair.Status.WITHHELD,  # until `update` has seen that both images can be shown
        look=look_of(prompt, good.pixels, bad.pixels),
    )


def update(study: Study, rendered: set[int]) -> None:
    """Withhold the checks whose images are gone and, unless the researcher supplies them, make more of `rendered`."""
    rules = study.rules.checks
    if not rules:
        return
    usable = usable_outputs(study).filter(method__in=study.compared_methods())
    stock = study.pairs.filter(comparison=None)
    if rules.pairs:
        withdrawn = study.reviews.filter(withdrawn=True).values("image")
        good = stock.filter(supplied=True).exclude(image_a__in=withdrawn).exclude(image_b__in=withdrawn)
    else:
        images = usable.values("image")
        good = stock.filter(supplied=False, image_a__in=images, image_b__in=images)
        if rendered and (lacking := rules.count * VARIETY - good.count()) > 0:
            some = usable.select_related("prompt", "image").order_by("?")[: max(500, lacking * 4)]
            sample = [output for output in some if output.image_id in rendered]
            Pair.objects.bulk_create(_mismatches(study, sample, lacking, set(stock.values_list("look", flat=True))))
    live = list(good.values_list("id", flat=True))
    stock.filter(id__in=live).update(status=Pair.Status.LIVE)
    stock.exclude(id__in=live).update(status=Pair.Status.WITHHELD)


def _mismatches(study: Study, outputs: list[Output], wanted: int, looks: set[int]) -> list[Pair]:
    """Set outputs against the same method's image for the prompt, among a few, that shares the fewest words."""
    pairs: list[Pair] = []
    for good in outputs:
        rivals = [
            other
            for other in outputs
            if other.method_id == good.method_id
            and other.prompt.text != good.prompt.text
            and other.image.pixels != good.image.pixels
        ]
        if not rivals:
            continue
        words = _words(good)
        bad = min(random.sample(rivals, min(RIVALS, len(rivals))), key=lambda other: len(words & _words(other)))
        pair = new_check(study, good.prompt_id, good.image, bad.image, supplied=False)
        if pair.look not in looks:
            looks.add(pair.look)
            pairs.append(pair)
        if len(pairs) == wanted:
            break
    return pairs


def _words(output: Output) -> set[str]:
    return set(re.findall(r"\w{3,}", output.prompt.text.lower()))
