"""What all commands share: the database, plain output, progress bars, and mistakes told as sentences."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from study.common.actor import Actor, Via, acting
from study.errors import UserError

if TYPE_CHECKING:
    from study.common.progress import Progress
    from study.models import Pool, Study

HOST, PORT = "127.0.0.1", 8000

Slug = Annotated[str, typer.Argument(help="The study's slug.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
Child = Annotated[bool, typer.Option("--child", hidden=True)]

# Markup is off, so that users' text stays text.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def print_json_list(items: Iterable[Any]) -> None:
    """One that is too long to hold in memory."""
    print(end="[")
    sys.stdout.writelines((", " if at else "") + json.dumps(item, allow_nan=False) for at, item in enumerate(items))
    print("]")


@cache
def connect() -> None:
    """Set Django up and bring the database up to date. Call it before importing models or actions."""
    import django
    from django.apps import apps

    if not apps.ready:  # A second set-up would close the logging handlers of the program that called us.
        django.setup()
    from study.common import database

    database.prepare()


def get_study(slug: str) -> "Study":
    connect()
    from study.actions import states
    from study.common.validation import suggestion
    from study.models import Study

    study = Study.objects.filter(slug=slug).select_related("pool").first()
    if study:
        states.close_if_due(study)
        return study
    hint = suggestion(slug, Study.objects.values_list("slug", flat=True))
    if slug.endswith(".toml"):
        hint = "Give the slug that the file sets, after `diptych apply` has read it."
    raise UserError(f"There is no study “{slug}”. {hint}")


def get_pool(name: str) -> "Pool":
    connect()
    from study.common.validation import suggestion
    from study.models import Pool

    pool = Pool.objects.filter(name=name).first()
    if pool:
        return pool
    raise UserError(f"There is no pool “{name}”. {suggestion(name, Pool.objects.values_list('name', flat=True))}")


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """A bar with the time left for each task that is reported, on stderr."""
    from rich import progress as rich

    columns = [rich.TextColumn("{task.description}", markup=False), rich.BarColumn(), rich.MofNCompleteColumn()]
    bars = rich.Progress(
        *columns, rich.TimeRemainingColumn(elapsed_when_finished=True), console=err, speed_estimate_period=600
    )
    tasks: dict[str, rich.TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in tasks:
            bars.start()
            tasks[task] = bars.add_task(task, completed=done)
        bars.update(tasks[task], completed=done, total=total)

    try:
        with acting(Actor(Via.COMMAND, progress=report)):
            yield report
    finally:
        if tasks:
            bars.stop()


@contextmanager
def explained() -> Iterator[None]:
    """End with a sentence instead of a traceback when the fault is not ours."""
    try:
        yield
    except Exception as error:
        sentence = _sentence(error)
        if sentence is None:
            raise
        err.print(f"Error: {sentence}", style="red")
        sys.exit(1)


def _sentence(error: Exception) -> str | None:
    from django.db import OperationalError

    from analysis.errors import InputError
    from generation.contract import GenerationError

    if isinstance(error, UserError | InputError | GenerationError):
        return str(error)
    if isinstance(error, OperationalError):
        cause = str(error).strip().splitlines()[0].rstrip(".")
        return f"The database cannot be used: {cause}. `diptych doctor` looks into it."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return None
