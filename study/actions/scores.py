"""Storing what scorers and the safety checker found."""

from collections.abc import Mapping
from typing import Any

from generation.contract import Scored
from study.models import Image, Method, Metric, Score, Study


def store_scores(
    study: Study, scorer: str, found: Mapping[tuple[int, int], Scored], provenance: dict[str, Any]
) -> None:
    """Save scores by (prompt id, image id), over any that an earlier revision of the scorer gave."""
    shared = {"scorer": scorer, "variant": study.variant(scorer), "provenance": provenance}
    Score.objects.bulk_create(
        [
            Score(prompt_id=prompt, image_id=image, value=scored.value, details=scored.details, **shared)
            for (prompt, image), scored in sorted(found.items())
        ],
        update_conflicts=True,
        unique_fields=["prompt", "image", "variant"],
        update_fields=["value", "details", "provenance"],
    )


def store_metric(method: Method, name: str, scored: Scored) -> None:
    Metric.objects.update_or_create(
        method=method, name=name, defaults={"value": scored.value, "details": scored.details}
    )


def store_safety(unsafe: Mapping[int, bool]) -> None:
    for flag in (True, False):
        Image.objects.filter(id__in=[pk for pk, found in unsafe.items() if found == flag]).update(unsafe=flag)
