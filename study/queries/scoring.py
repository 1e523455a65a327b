"""The automatic scores of a study's outputs."""

from statistics import fmean
from typing import Any

from django.db.models import Exists, OuterRef

from generation.scorers.tifa_types import accuracy_by_type
from study.config.recipes import FID
from study.models import Metric, Score, Study
from study.queries.availability import usable_outputs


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
    found: dict[str, dict[str, Any]] = {}
    for method in study.methods.all():
        own = outputs.filter(method=method, prompt=OuterRef("prompt"), image=OuterRef("image"))
        scores = Score.objects.filter(Exists(own), prompt__pool=study.pool, variant=study.variant(scorer))
        if values := list(scores.values_list("value", flat=True)):
            found[method.name] = {"value": fmean(values), "images": len(values)}
            if scorer == "tifa":
                details = scores.values_list("details", flat=True).iterator()
                found[method.name]["accuracy_by_type"] = accuracy_by_type(details)
    return found
