"""What a study holds, as plain values that another installation can take over."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from study.models import Method, Prompt, Score
from study.queries import scoring

JSON = dict[str, Any]


def of_prompt(prompt: Prompt) -> JSON:
    return {
        "id": prompt.key,
        **{name: getattr(prompt, name) for name in ("text", "category", "questions", "questions_by", "overrides")},
        "photo": prompt.reference.sha256 if prompt.reference else None,
    }


def of_method(method: Method, prompts: Sequence[Prompt]) -> list[JSON]:
    """For each prompt, the method's candidates in order with their scores, or a selector's choice for each sample."""
    selections, found = defaultdict(list), _candidates(method, prompts)
    if method.kind == Method.SELECT:
        outputs = method.outputs.filter(prompt__in=prompts).order_by("sample")
        for prompt, selection in outputs.values_list("prompt", "selection"):
            selections[prompt].append(selection)
    return [
        {"prompt": each.key, "text": each.text, "candidates": found[each.pk], "selections": selections[each.pk]}
        for each in prompts
    ]


def _candidates(method: Method, prompts: Sequence[Prompt]) -> dict[int, list[JSON]]:
    study, found = method.study, defaultdict(list)
    draws = list(method.draws.filter(prompt__in=prompts).select_related("candidate__image").order_by("index"))
    withdrawn = dict(study.reviews.values_list("image", "withdrawn"))
    scores = defaultdict(list)
    own = Score.objects.filter(
        prompt__in=prompts,
        image__in=method.draws.filter(prompt__in=prompts).values("candidate__image"),
        variant__in=scoring.variants(study).values(),
    )
    keys = ("scorer", "value", "details", "provenance")
    for prompt, image_id, *values in own.values_list("prompt", "image", *keys):
        scores[prompt, image_id].append(dict(zip(keys, values, strict=True)))
    for draw in draws:
        image = draw.candidate.image
        found[draw.prompt_id].append(
            {
                "image": image.sha256,
                "provenance": draw.candidate.provenance,
                "unsafe": image.unsafe,
                "withdrawn": withdrawn.get(image.pk),
                "scores": sorted(scores[draw.prompt_id, image.pk], key=lambda score: score["scorer"]),
            }
        )
    return found
