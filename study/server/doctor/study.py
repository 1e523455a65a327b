"""Whether a study's methods and scorers work on this machine, and how long the whole of it would take."""

from collections import Counter
from collections.abc import Iterator

from PIL.Image import Image
from rich.filesize import decimal

from analysis.wording import counted
from generation import gpus
from generation.contract import GenerationError
from study.config.recipes import FID
from study.media import originals
from study.models import Method, Output, Prompt, Study
from study.queries import missing_work
from study.server.doctor import Finding
from study.workers.rehearsal import Attempt, Rehearsal

# Of the mean difference in levels. Half precision rounds differently in our loop, and the steps magnify that.
TOLERANCE = {"float32": 1.0}
HALF_TOLERANCE = 8.0
CORRECT = "Correct the study file and apply it again."


def rehearse(study: Study) -> Iterator[tuple[str, Finding]]:
    prompts = study.pool.prompts.order_by("id")
    prompt = prompts.exclude(reference=None).first() or prompts.first()
    if prompt is None:
        yield "study", Finding("failure", f"The study “{study}” has no prompts.", CORRECT)
        return
    yield "study", Finding("ok", f"Trying prompt {prompt.key}: “{prompt.text[:80]}”.")
    rehearsal, left = Rehearsal(), _work_left(study)
    images: dict[str, Image] = {}
    seconds: list[float] = []
    try:
        for method in study.methods.all():
            if method.generates:
                yield "method", _method(rehearsal, method, prompt, left["draw", method.pk], images, seconds)
        for output in Output.objects.filter(method__study=study, method__kind=Method.IMPORT, prompt=prompt, sample=0):
            images[output.method.name] = originals.picture(output.image.path)
        for scorer in _scorers(study) if images else ():
            yield "scorer", _scorer(rehearsal, study, scorer, prompt, left["select", scorer], images, seconds)
    finally:
        rehearsal.state.release()
    if sum(seconds):
        yield "time", _projection(sum(seconds))


def _work_left(study: Study) -> Counter[tuple[str, int | str | None]]:
    """Images to draw by method, and to score by scorer."""
    left: Counter[tuple[str, int | str | None]] = Counter()
    for job in missing_work.generation_jobs(study):
        left[job.kind, job.method_id if job.kind == "draw" else job.lane] += job.weight
    return left


def _scorers(study: Study) -> list[str]:
    selecting = [method.settings["scorer"] for method in study.methods.filter(kind=Method.SELECT)]
    return [scorer for scorer in dict.fromkeys([*selecting, *study.rules.scorers]) if scorer != FID]


def _method(
    rehearsal: Rehearsal, method: Method, prompt: Prompt, left: int, images: dict[str, Image], seconds: list[float]
) -> Finding:
    try:
        attempt = rehearsal.draw(method, prompt)
    except Exception as error:
        return _failure(method.name, error)
    images[method.name] = attempt.image
    seconds.append(left * (attempt.seconds or 0))
    said = f"{method}: {attempt.image.width} × {attempt.image.height} px. {_cost(attempt, left)}"
    if attempt.image.getbbox() is None:
        return Finding("failure", f"{said} The image is all black.", CORRECT)
    if attempt.difference is None:
        return Finding("ok", said)
    said += f" It differs from diffusers' own image by {attempt.difference:.2f} levels in 255, in {attempt.dtype}."
    if attempt.difference <= TOLERANCE.get(attempt.dtype, HALF_TOLERANCE):
        return Finding("ok", said)
    if attempt.dtype in TOLERANCE:
        return Finding("failure", said, "That is more than rounding. Please report it, with the study file.")
    return Finding("warning", said, 'Half precision can do that. Check again with precision = "float32".')


def _scorer(
    rehearsal: Rehearsal,
    study: Study,
    scorer: str,
    prompt: Prompt,
    left: int,
    images: dict[str, Image],
    seconds: list[float],
) -> Finding:
    try:
        values, attempt = rehearsal.score(study, scorer, prompt, list(images.values()))
    except Exception as error:
        return _failure(scorer, error)
    seconds.append(left * (attempt.seconds or 0))
    scores = ", ".join(f"{name} {value:.3f}" for name, value in zip(images, values, strict=True))
    return Finding("ok", f"{scorer}: {scores}. {_cost(attempt, left)}")


def _failure(name: str, error: Exception) -> Finding:
    said = str(error) if isinstance(error, GenerationError) else f"{type(error).__name__}: {error}"
    return Finding("failure", f"{name}: {said}", "Mend that, then run this again.")


def _cost(attempt: Attempt, left: int) -> str:
    if attempt.seconds is None:
        return "Its image was bought earlier, so nothing was timed."
    where = f" on {attempt.device}, with at most {decimal(attempt.peak_bytes)} of memory" if attempt.peak_bytes else ""
    rest = f", so {_duration(left * attempt.seconds)} for {counted(left, 'image')}" if left else ""
    return f"{attempt.seconds:.2f} s an image{where}{rest}."


def _projection(seconds: float) -> Finding:
    count = len(gpus.visible())
    shared = f", or {_duration(seconds / count)} on this machine's {count} GPUs" if count > 1 else ""
    said = f"What is missing would take {_duration(seconds)} with one worker{shared}."
    return Finding("ok", said, "Batches, shared images and an endpoint's parallel requests make it less.")


def _duration(seconds: float) -> str:
    for unit, size in (("hour", 3600), ("minute", 60)):
        if seconds >= 1.5 * size:
            return f"about {counted(round(seconds / size), unit)}"
    return f"about {counted(max(round(seconds), 1), 'second')}"
