"""The jobs that write questions, score images and select the best."""

from collections.abc import Iterable
from typing import Any

from generation import registry
from generation.contract import GenerationError
from generation.scorers.catalog import LOWER_IS_BETTER
from study.actions import candidates, pools, scores
from study.actions.jobs import committing
from study.common.progress import chunks
from study.config import recipes
from study.media import originals
from study.models import Draw, Image, Job, Method, Prompt, Score, Study
from study.queries.availability import usable_outputs, withheld
from study.queries.missing_work import candidates_from
from study.workers.state import WorkerState, as_contract

SAVE_EVERY = 16


def write_questions(jobs: list[Job], state: WorkerState) -> None:
    for job in jobs:
        assert job.study and job.prompt
        state.check_stop()
        job.prompt.refresh_from_db()
        writer = job.study.rules.question_writer
        if writer and not job.prompt.questions:
            pools.store_questions(job.prompt, state.writer(writer).write(job.prompt.text), writer["model"])


def select(jobs: list[Job], state: WorkerState) -> None:
    """Keep each sample's best candidate. A tie goes to the lowest seed, then to the source that is named first."""
    study, scorer = jobs[0].study, jobs[0].lane
    assert study
    fields: dict[tuple[Job, int], list[Draw]] = {}
    for job in jobs:
        sources = _candidates(study, job)
        for sample in range(study.rules.voting.samples):
            try:
                fields[job, sample] = _field(job, sources, sample, study.rules.voting.samples)
            except GenerationError as error:  # The prompt's other samples are selected all the same.
                job.error = job.error or str(error)
    values = _scores(jobs, [(d.prompt, d.candidate.image) for field in fields.values() for d in field], state)
    sign = -1 if scorer in LOWER_IS_BETTER else 1
    for (job, sample), field in fields.items():
        assert job.method and job.prompt
        scored = {draw: values[draw.prompt_id, draw.candidate.image_id] for draw in field}
        best = max(scored, key=lambda draw: sign * scored[draw])
        selection = {
            "scorer": state.judge.provenance(scorer, study.scorer_settings(scorer)),
            "source": best.method.name,
            "index": best.index,
            "score": scored[best],
            "candidates": [{"source": d.method.name, "index": d.index, "score": value} for d, value in scored.items()],
        }
        with committing([job]):
            candidates.store_selection(job.method, job.prompt, best, selection, sample)


def score(jobs: list[Job], state: WorkerState) -> None:
    study = jobs[0].study
    assert study
    outputs = (
        usable_outputs(study)
        .select_related("prompt", "image")
        .filter(prompt__in=[job.prompt for job in jobs])
        .order_by("prompt")
    )
    _scores(jobs, [(output.prompt, output.image) for output in outputs], state)


def fid(jobs: list[Job], state: WorkerState) -> None:
    """A method's outputs against the photos of the same prompts."""
    for job in jobs:
        assert job.study and job.method
        outputs = (
            usable_outputs(job.study).filter(method=job.method, prompt__reference__isnull=False).order_by("prompt")
        )
        made = (originals.picture(output.image.path) for output in outputs.select_related("image"))
        photos = Image.objects.filter(id__in=outputs.values("prompt__reference")).order_by("id")
        real = (originals.picture(photo.path) for photo in photos)
        scored = state.judge.fid(job.study.scorer_settings(recipes.FID), made, real)
        scores.store_metric(job.method, recipes.FID, scored)


def _candidates(study: Study, job: Job) -> dict[Method, list[Any]]:
    """The draws of each of a selector's sources, with `why` any is withheld."""
    assert job.method
    draws = Draw.objects.filter(prompt=job.prompt).select_related("method", "prompt", "candidate__image")
    draws = draws.annotate(why=withheld(study, "candidate__image")).order_by("index")
    sources = (Method.objects.get(study=study, name=name) for name in job.method.sources)
    return {source: list(draws.filter(method=source)) for source in sources}


def _field(job: Job, sources: dict[Method, list[Any]], sample: int, samples: int) -> list[Draw]:
    """The usable candidates that compete, in the order that breaks ties. Too few is a failure, not a weaker choice.

    Candidates go to the samples in turn. So no two samples share one, and each has its source's own sample among them.
    """
    assert job.method
    field: list[Draw] = []
    for source, draws in sources.items():
        wanted = candidates_from(job.method, source)
        found = [
            draw for draw in draws if draw.index % samples == sample and (not wanted or draw.index < wanted * samples)
        ]
        if len(found) < (wanted or 1):
            raise GenerationError(
                f"“{source}” has {len(found)} of the {wanted or 1} candidates that “{job.method}” needs"
                + (f" for each of its {samples} samples." if samples > 1 else ".")
            )
        if any(draw.why == "unscreened" for draw in found):
            raise GenerationError("The safety check of its candidates did not finish.")
        field += [draw for draw in found if not draw.why]
    if not field:
        raise GenerationError("Every candidate is blank, flagged or withdrawn.")
    return sorted(field, key=lambda draw: draw.index)


def _scores(
    jobs: list[Job], wanted: Iterable[tuple[Prompt, Image]], state: WorkerState
) -> dict[tuple[int, int], float]:
    """Scores by (prompt id, image id), from the database where this revision of the scorer has given them before."""
    study, scorer = jobs[0].study, jobs[0].lane
    assert study
    settings = study.scorer_settings(scorer)
    provenance = state.judge.provenance(scorer, settings)
    items = {(prompt.pk, image.pk): (prompt, image) for prompt, image in wanted}
    stored = Score.objects.filter(prompt__in={prompt for prompt, _ in items}, variant=study.variant(scorer))
    values = {
        (prompt, image): value
        for prompt, image, value, origin in stored.values_list("prompt", "image", "value", "provenance")
        if origin | {"libraries": None} == provenance | {"libraries": None}
    }
    with_reference = "reference" in registry.scorers()[scorer].needs
    for chunk in chunks([key for key in items if key not in values], SAVE_EVERY):
        state.check_stop()
        batch = [(as_contract(items[key][0], with_reference), originals.picture(items[key][1].path)) for key in chunk]
        found = dict(zip(chunk, state.judge.score(scorer, settings, batch), strict=True))
        with committing(jobs):
            scores.store_scores(study, scorer, found, provenance)
        values |= {key: scored.value for key, scored in found.items()}
    return values
