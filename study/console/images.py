"""Finding a study's images for the gallery and for review."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from study.models import Draw, Method, Output, Prompt, Score, Study
from study.queries import scoring
from study.queries.availability import withheld


@dataclass
class Shown:
    """A method on one prompt's page."""

    method: Method
    output: Output | None
    scores: list[Score] = field(default_factory=list)
    candidates: list[dict[str, Any]] = field(default_factory=list)


def origins(study: Study, images: list[int]) -> dict[int, Draw]:
    """For each image, a prompt and method that it is a candidate for, and `why` it is withheld."""
    draws = Draw.objects.filter(candidate__image__in=images).select_related("prompt", "method", "candidate")
    found = draws.annotate(why=withheld(study, "candidate__image"))
    # Given the study in SQL, SQLite would start from it and walk all of its draws.
    return {draw.candidate.image_id: draw for draw in found if draw.method.study_id == study.pk}


def grid(study: Study, prompts: list[Prompt], methods: list[Method]) -> list[tuple[Prompt, list[Any]]]:
    """Each prompt with, for each method, its image's id and why that is withheld, or None."""
    outputs = Output.objects.filter(prompt__in=prompts, method__in=methods)
    cells = {(p, m): cell for p, m, *cell in outputs.values_list("prompt", "method", "image", withheld(study))}
    return [(prompt, [cells.get((prompt.pk, method.pk)) for method in methods]) for prompt in prompts]


def of_prompt(study: Study, prompt: Prompt) -> list[Shown]:
    methods = list(study.methods.all())
    outputs = prompt.outputs.filter(method__in=methods).select_related("candidate").annotate(why=withheld(study))
    by_method = {output.method_id: output for output in outputs}
    scores = defaultdict(list)
    for score in prompt.scores.filter(variant__in=scoring.variants(study, prompt).values()):
        scores[score.image_id].append(score)
    draws = prompt.draws.filter(method__in=methods)
    rows = draws.values_list("method__name", "index", "candidate__image", withheld(study, "candidate__image"))
    drawn = {(name, index): {"image": image, "why": why} for name, index, image, why in rows}
    shown = [Shown(method, by_method.get(method.pk)) for method in methods]
    for each in shown:
        if each.output:
            each.scores = sorted(scores[each.output.image_id], key=lambda score: score.scorer)
            for rival in each.output.selection.get("candidates", []):
                draw = drawn.get((rival["source"], rival["index"]))
                if draw:
                    chosen = all(rival[key] == each.output.selection[key] for key in ("source", "index"))
                    own = [score for score in scores[draw["image"]] if score.scorer == each.method.settings["scorer"]]
                    each.candidates.append(rival | draw | {"chosen": chosen, "scores": own})
    return shown
