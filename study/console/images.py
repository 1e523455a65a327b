"""Finding a study's images for the gallery and for review."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Case, QuerySet, Value, When

from study.models import Draw, Method, Output, Prompt, Score, Study
from study.queries import scoring
from study.queries.availability import withdrawn, withheld

SAMPLES_IN_CELL = 4


@dataclass
class Shown:
    """One of a method's samples on one prompt's page."""

    method: Method
    sample: int
    output: Output | None
    scores: list[Score] = field(default_factory=list)
    candidates: list[dict[str, Any]] = field(default_factory=list)


def origins(study: Study, images: list[int]) -> dict[int, Draw]:
    """For each image, a prompt and method that it is a candidate for, and `why` it is withheld."""
    draws = Draw.objects.filter(candidate__image__in=images).select_related("prompt", "method", "candidate")
    found = draws.annotate(why=withheld(study, "candidate__image"))
    # Given the study in SQL, SQLite would start from it and walk all of its draws.
    return {draw.candidate.image_id: draw for draw in found if draw.method.study_id == study.pk}


def with_photos(study: Study, prompts: QuerySet[Prompt]) -> QuerySet[Prompt]:
    """The prompts, each with `why` its reference photo is withheld."""
    gone = When(reference__in=withdrawn(study).values("image"), then=Value("withdrawn"))
    return prompts.annotate(why=Case(gone, default=Value("")))


def grid(study: Study, prompts: list[Prompt], methods: list[Method]) -> list[tuple[Prompt, list[Any]]]:
    """Each prompt with, for each method, the id of each of its first samples and why that is withheld."""
    outputs = Output.objects.filter(prompt__in=prompts, method__in=methods, sample__lt=SAMPLES_IN_CELL)
    cells = defaultdict(list)
    for prompt, method, *cell in outputs.order_by("sample").values_list("prompt", "method", "image", withheld(study)):
        cells[prompt, method].append(cell)
    return [(prompt, [cells[prompt.pk, method.pk] for method in methods]) for prompt in prompts]


def of_prompt(study: Study, prompt: Prompt) -> list[Shown]:
    methods = list(study.methods.all())
    outputs = prompt.outputs.filter(method__in=methods).select_related("candidate").annotate(why=withheld(study))
    made = {(output.method_id, output.sample): output for output in outputs}
    scores = defaultdict(list)
    for score in prompt.scores.filter(variant__in=scoring.variants(study, prompt).values()):
        scores[score.image_id].append(score)
    draws = prompt.draws.filter(method__in=methods)
    rows = draws.values_list("method__name", "index", "candidate__image", withheld(study, "candidate__image"))
    drawn = {(name, index): {"image": image, "why": why} for name, index, image, why in rows}
    samples = range(study.rules.voting.samples)
    shown = [Shown(method, sample, made.get((method.pk, sample))) for sample in samples for method in methods]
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
