"""Commands that put workers to work."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from analysis.wording import counted, listed
from study.cli.shell import AsJson, Child, Slug, connect, err, get_study, out, print_json, progress_bars
from study.cli.studies import print_failures
from study.config.job_kinds import DRAW, GENERATION, MODEL_QUEUES, QUEUES, SCORE, SCORING
from study.errors import UserError

if TYPE_CHECKING:
    from study.models import Study

POLL_S = 0.4

LowerIsBetter = Annotated[
    list[str] | None, typer.Option(help="A scorer in the file whose low values are the good ones.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, max=256, help="How many workers to start here. By default, one for each GPU.")
]


def generate(
    slug: Slug,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the images and disk space, and stop.")] = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Make the images that a study lacks."""
    study = get_study(slug)
    from study.queries import availability

    if dry_run:
        return _print_estimate(study, as_json)
    failed = make_missing(study, workers)
    if as_json:
        print_json({"failed_jobs": failed, "missing": availability.missing(study)})
    elif failed:
        print_failures(study)
    else:
        out.print(f"“{study}” has all the images that its methods can make.")
    if failed:
        raise UserError(f"{counted(failed, 'job')} failed. Run this again to retry only those.")
    return None


def make_missing(study: "Study", workers: int | None = None) -> int:
    """Returns how many jobs failed."""
    from study.actions import deck, queueing

    _require_settings(study)
    failed = wait_for_jobs(study, GENERATION, workers) if queueing.queue_generation(study) else 0
    with progress_bars() as progress:
        deck.refresh(study, progress)
    return failed


def score(
    slug: Slug,
    scorer: Annotated[
        str, typer.Option(help="tifa, vqascore, image-reward, pickscore, clip, fid, lpips, psnr, ssim, or a plugin's.")
    ] = "",
    source: Annotated[
        Path | None, typer.Option("--from", help="Import the scores in this table. --scorer then names or chooses one.")
    ] = None,
    lower_is_better: LowerIsBetter = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Give a study's outputs automatic scores, or import your own."""
    if not source and (lower_is_better or not scorer):
        raise UserError("Give --scorer NAME, or --from FILE. Only an imported scorer takes --lower-is-better.")
    study, scorer = get_study(slug), scorer.lower()
    if source:
        return _import_scores(study, source, scorer, lower_is_better or [], as_json)
    from study.actions import queueing
    from study.queries import scoring

    queueing.queue_scoring(study, scorer)
    failed = wait_for_jobs(study, SCORING, workers)
    means = scoring.means(study, scorer)
    if as_json:
        print_json({"scorer": scorer, "methods": means})
    else:
        _print_means(scorer, means)
        print_failures(study)
    if failed:
        raise UserError(f"{counted(failed, 'job')} failed, so these figures leave some images out.")
    return None


def _import_scores(study: "Study", source: Path, name: str, lower_is_better: list[str], as_json: bool) -> None:
    from study.actions.imported_scores import import_scores
    from study.queries import scoring

    names, said = import_scores(study, source, name, lower_is_better)
    means = {scorer: scoring.means(study, scorer) for scorer in names}
    err.print(f"{said}.")
    if as_json:
        print_json({"scorers": means})
    else:
        for scorer, by_method in means.items():
            _print_means(scorer, by_method)


def _print_means(scorer: str, means: dict[str, dict[str, Any]]) -> None:
    width = max(map(len, means), default=0)
    for name, mean in means.items():
        out.print(f"{name:<{width}}  {mean['value']:8.4f}  {scorer} over {counted(mean['images'], 'image')}")
        by_type = mean.get("accuracy_by_type")
        if by_type:
            out.print(
                "  " + ", ".join(f"{kind} {n['correct']}/{n['total']}" for kind, n in by_type.items()), style="dim"
            )


def worker(
    queues: Annotated[str, typer.Option(help=f"The queues to serve, among {', '.join(QUEUES)}.")] = ",".join(
        MODEL_QUEUES
    ),
    peers: Annotated[int, typer.Option(hidden=True, min=1)] = 1,
    child: Child = False,
) -> None:
    """Serve the queues until stopped. Run one for each GPU."""
    from study.common import processes

    if child:
        processes.exit_with_parent()
    chosen = [name for name in map(str.strip, queues.lower().split(",")) if name]
    if not chosen or not set(chosen) <= set(QUEUES):
        raise UserError(f"--queues takes some of {', '.join(QUEUES)}, with commas between them, and not “{queues}”.")
    connect()
    from study.workers import celery, supervisor
    from study.workers.runner import can_run_models

    if SCORE in chosen and not child and not can_run_models():
        raise UserError(f"{supervisor.NEEDS_EXTRA}\nFor commands and endpoints alone: diptych worker --queues {DRAW}")
    runners = celery.runners_for(chosen, peers)
    if not child:
        if not runners[0].light and can_run_models():
            runners[0].state.find_device()
        where = "" if runners[0].light else f" ({runners[0].state.device})"
        err.print(f"This worker{where} serves {listed(chosen)} until you press Ctrl-C.")
    celery.run_worker(runners)


def wait_for_jobs(study: "Study", kinds: tuple[str, ...], workers: int | None = None) -> int:
    """Show progress until the study's jobs of these kinds have ended, and return how many did not succeed."""
    from django.conf import settings

    from study.models import Job, Worker
    from study.queries import job_status
    from study.workers import supervisor
    from study.workers.runner import surviving

    jobs = study.jobs.filter(kind__in=kinds)
    supervisor.require_worker(study)
    said = ""
    named: set[str] = set()
    try:
        if settings.BROKER_URL:
            from study.workers.celery import wake_all

            wake_all()
        with supervisor.Supervisor(workers) as own_workers, progress_bars() as progress:
            while True:
                with surviving("Following the jobs"):
                    steps = job_status.steps(study, kinds)
                    for one in Worker.objects.alive().exclude(device=Worker.NO_DEVICE).exclude(name__in=named):
                        named.add(one.name)
                        err.print(f"The worker {one.name} runs models on: {one.device}")
                    for step in steps:
                        progress(step.label, step.finished, step.total)
                    if all(step.finished == step.total for step in steps):
                        return jobs.exclude(state=Job.State.DONE).count()
                    unserved = ",".join(own_workers.tend())
                    waiting = f"Waiting for a worker. Start one: diptych worker --queues {unserved}"
                    news = waiting if unserved else job_status.delay(study)
                    if news and news != said:
                        said = news
                        err.print(news, style="yellow")
                time.sleep(POLL_S)
    except KeyboardInterrupt:
        others = " Workers that are running carry on." if settings.BROKER_URL else ""
        err.print(f"Stopped. What was made is kept, and running this again goes on from there.{others}")
        raise typer.Exit(130) from None


def _require_settings(study: "Study") -> None:
    """Better now than when a method's turn comes, hours later. Any other fault of a model is for its worker to meet."""
    from generation import families, revisions
    from generation.contract import ModelUnavailable

    for method in study.methods.all():
        settings = method.settings
        if any(settings.get(name, "") is None for name in families.STABLE_DIFFUSION_DEFAULTS):
            try:
                revision = revisions.resolve(settings["model"], settings["revision"])
                families.steps_and_guidance(settings["model"], revision, settings)
            except families.MissingSettings as error:
                raise UserError(f"The method “{method}” cannot draw yet. {error}") from None
            except ModelUnavailable:
                continue


def _print_estimate(study: "Study", as_json: bool) -> None:
    import shutil

    from django.conf import settings
    from rich.filesize import decimal

    from study.queries import missing_work

    needed = missing_work.estimate(study)
    images = sum(needed.images.values())
    if as_json:
        return print_json(
            {"images": images, "bytes": needed.bytes, "selections": needed.selections, "methods": needed.images}
        )
    for name, number in needed.images.items():
        out.print(f"  {name}: {counted(number, 'image')}")
    free = decimal(shutil.disk_usage(settings.HOME).free)
    out.print(f"Up to {counted(images, 'image')} to draw and {counted(needed.selections, 'selection')} to make.")
    return out.print(f"That needs about {decimal(needed.bytes)} of disk space, besides models. {free} is free.")
