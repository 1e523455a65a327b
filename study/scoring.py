"""The automatic scores of a study's outputs."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from generation.scorers.tifa_types import accuracy_by_type
from study.availability import usable_outputs
from study.models import Metric, Score, Study
from study.recipes import FID


def means(study: Study, scorer: str) -> dict[str, dict[str, Any]]:
    """By method: the mean `value` over its usable outputs that have a score, and how many `images` those are."""
    outputs = usable_outputs(study)
    if scorer == FID:
        return {
            metric.method.name: {
                "value": metric.value,
                "images": outputs.filter(method=metric.method, prompt__reference__isnull=False).count(),
                "details": metric.details,
            }
            for metric in Metric.objects.filter(method__study=study, name=FID).order_by("method__position")
        }
    stored = Score.objects.filter(
        prompt__pool=study.pool, variant=study.variant(scorer), image__in=outputs.values("image")
    )
    rows = stored.values_list("prompt", "image", "value", "details")
    scores = {(prompt, image): (value, details) for prompt, image, value, details in rows}
    by_method = defaultdict(list)
    for name, prompt, image in outputs.order_by("method__position").values_list("method__name", "prompt", "image"):
        if found := scores.get((prompt, image)):
            by_method[name].append(found)
    return {
        name: {"value": fmean(value for value, _ in found), "images": len(found)}
        | ({"accuracy_by_type": accuracy_by_type(details for _, details in found)} if scorer == "tifa" else {})
        for name, found in by_method.items()
    }
