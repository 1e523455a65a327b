"""The automatic scores of a study's outputs."""

from statistics import fmean
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from generation.scorers.catalog import LOWER_IS_BETTER
from generation.scorers.tifa_types import accuracy_by_type
from study.common.hashing import digest
from study.config.recipes import FID, scorer_kinds
from study.models import Metric, Prompt, Score, Study
from study.queries.availability import usable_outputs


def imported_variant(study: Study, scorer: str) -> str:
    """Imported scores belong to one study, although they lie with the pool's."""
    return _imported_prefix(study) + digest(scorer)[:32]


def imported_scores(study: Study) -> QuerySet[Score]:
    return Score.objects.filter(prompt__pool=study.pool, variant__startswith=_imported_prefix(study))


def variants(study: Study, prompt: Prompt | None = None) -> dict[str, str]:
    """Where each scorer's values lie for this study, by its name. Of imported ones, `prompt` asks only for its own."""
    imported = imported_scores(study).filter(prompt=prompt) if prompt else imported_scores(study)
    own = {scorer: study.variant(scorer) for scorer in scorer_kinds()}
    return own | dict(imported.values_list("scorer", "variant").distinct())


def lower_is_better(study: Study) -> set[str]:
    lower = imported_scores(study).filter(provenance__lower_is_better=True)
    return {*LOWER_IS_BETTER, *lower.values_list("scorer", flat=True).distinct()}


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
    variant = study.variant(scorer) if scorer in scorer_kinds() else imported_variant(study, scorer)
    for method in study.methods.all():
        own = outputs.filter(method=method, prompt=OuterRef("prompt"), image=OuterRef("image"))
        scores = Score.objects.filter(Exists(own), prompt__pool=study.pool, variant=variant)
        values = list(scores.values_list("value", flat=True))
        if values:
            found[method.name] = {"value": fmean(values), "images": len(values)}
            if scorer == "tifa":
                details = scores.values_list("details", flat=True).iterator()
                found[method.name]["accuracy_by_type"] = accuracy_by_type(details)
    return found


def _imported_prefix(study: Study) -> str:
    return f"imported-{study.pk}-"
