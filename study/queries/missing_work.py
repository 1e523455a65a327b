"""Working out which images and scores a study lacks, as the jobs that would make them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Avg, Count

from generation import registry, shapes
from generation.shapes import scenes
from study.common.hashing import digest
from study.common.progress import chunks
from study.config import recipes
from study.config.job_kinds import COMMAND_LANE, ENDPOINT_LANE
from study.errors import UserError
from study.models import Draw, Method, Output, Study
from study.queries.availability import expected

PNG_BYTES_PER_PIXEL = 1.8
RENDITION_BYTES = 150_000


class Wanted(NamedTuple):
    """A job that needs a model, before it is queued. `candidates` is how many a drawing job's method should have."""

    kind: str
    lane: str
    method_id: int | None = None
    prompt_id: int | None = None
    candidates: int | None = None
    weight: int = 1


@dataclass(frozen=True)
class Estimate:
    """Upper bounds: an image that another method or study has made already is not made again."""

    images: dict[str, int]
    selections: int
    bytes: int


def candidates_from(selector: Method, source: Method) -> int | None:
    """How many of a source's candidates a selector looks at for one sample. None is all that were imported."""
    return selector.settings["candidates"] or (recipes.DEFAULT_CANDIDATES if source.generates else None)


def estimate(study: Study) -> Estimate:
    images: Counter[int | None] = Counter()
    kinds: Counter[str] = Counter()
    for job in generation_jobs(study):
        kinds[job.kind] += 1
        if job.kind == "draw":
            images[job.method_id] += job.weight
    drawing = [method for method in study.methods.all() if images[method.pk]]
    outputs = expected(study) * study.methods.count() - Output.objects.filter(method__study=study).count()
    space = sum(images[method.pk] * _bytes_per_image(method) for method in drawing)
    return Estimate(
        images={method.name: images[method.pk] for method in drawing},
        selections=kinds["select"],
        bytes=round(space + outputs * RENDITION_BYTES) if kinds else 0,
    )


def generation_jobs(study: Study) -> Iterator[Wanted]:
    """Prompt by prompt, so that a batch holds the methods that may share an image."""
    methods = {method.name: method for method in study.methods.all()}
    selectors = {method: 0 for method in methods.values() if method.kind == Method.SELECT}
    samples = study.rules.voting.samples
    wanted = {method: samples for method in methods.values() if method.generates}
    for selector in selectors:
        for source in (methods[name] for name in selector.sources):
            count = (candidates_from(selector, source) or 1) * samples
            selectors[selector] += count
            if source.generates:
                wanted[source] = max(wanted[source], count)
    lanes = {method: _lane(method) for method in wanted}
    yield from _question_jobs(study, {selector.settings["scorer"] for selector in selectors})
    screening = study.rules.safety_check
    for prompts in chunks(study.pool.prompts.values_list("id", flat=True)):
        draws = Draw.objects.filter(method__in=methods.values(), prompt__in=prompts)
        drawn = {(m, p): count for m, p, count in draws.values_list("method", "prompt").annotate(Count("id"))}
        selected = Counter(
            Output.objects.filter(method__in=selectors, prompt__in=prompts).values_list("method", "prompt")
        )
        unscreened = set(
            draws.filter(candidate__image__unsafe=None).values_list("prompt", flat=True) if screening else ()
        )
        for prompt in prompts:
            for method, count in wanted.items():
                lacking = count - drawn.get((method.pk, prompt), 0)
                if lacking > 0:
                    unscreened.add(prompt)
                    yield Wanted("draw", lanes[method], method.pk, prompt, count, weight=lacking)
            if screening and prompt in unscreened:
                yield Wanted("screen", "safety", prompt_id=prompt)
            for selector, field in selectors.items():
                if selected[selector.pk, prompt] < samples:
                    yield Wanted("select", selector.settings["scorer"], selector.pk, prompt, weight=field)


def scoring_jobs(study: Study, scorer: str) -> Iterator[Wanted]:
    if scorer == recipes.FID:
        _require_references(study, scorer)
        for method in study.methods.annotate(count=Count("outputs")).filter(count__gt=0):
            yield Wanted("fid", scorer, method.pk, weight=method.count)
        return
    yield from _question_jobs(study, {scorer})
    outputs = Output.objects.filter(method__study=study).values_list("prompt").order_by("prompt")
    for prompt, weight in outputs.annotate(Count("image", distinct=True)):
        yield Wanted("score", scorer, prompt_id=prompt, weight=weight)


def _lane(method: Method) -> str:
    """Methods in one lane are drawn by the same model, program or service."""
    if method.kind == "command":
        return COMMAND_LANE + digest(method.settings["directory"], method.settings["command"])[:16]
    if method.kind == "endpoint":
        return f"{ENDPOINT_LANE}{method.settings['endpoint']} {method.settings['model']}"
    return method.settings["model"]


def _question_jobs(study: Study, scorers: set[str]) -> Iterator[Wanted]:
    """Questions for the scorers that need them. A scorer that could serve no prompt at all is refused up front."""
    needs = {need: scorer for scorer in scorers for need in registry.scorers()[scorer].needs}
    if "reference" in needs:
        _require_references(study, needs["reference"])
    if "questions" not in needs:
        return
    prompts = study.pool.prompts
    if study.rules.question_writer:
        for prompt in prompts.filter(questions=[]).values_list("id", flat=True):
            yield Wanted("questions", "questions", prompt_id=prompt, weight=5)
    elif not prompts.exclude(questions=[]).exists():
        raise UserError(
            f"{needs['questions']} needs questions, and no prompt in “{study.pool}” has any. Import them with the "
            "prompts, or name a language model under [question_writer] in the study file."
        )


def _require_references(study: Study, scorer: str) -> None:
    if not study.pool.prompts.exclude(reference=None).exists():
        raise UserError(f"{scorer} needs reference photos, and no prompt in “{study.pool}” has one.")


def _bytes_per_image(method: Method) -> float:
    measured = method.draws.aggregate(size=Avg("candidate__image__size"))["size"]
    if measured:
        return measured
    side = scenes.SIZE if method.settings.get("model") == shapes.NAME else 512
    return (method.settings.get("width") or side) * (method.settings.get("height") or side) * PNG_BYTES_PER_PIXEL
