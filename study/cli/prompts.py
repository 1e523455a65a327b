"""Commands for pools of prompts."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analysis.wording import counted
from study.cli.shell import AsJson, connect, err, get_pool, get_study, out, print_json, print_json_list, progress_bars
from study.errors import UserError

if TYPE_CHECKING:
    from study.actions.pools import Imported
    from study.models import Pool

app = typer.Typer(help="Fetch, import, list, export, sample and merge pools of prompts.", no_args_is_help=True)

PoolName = Annotated[str, typer.Argument(help="The pool's name.", show_default=False)]
NewPool = Annotated[str, typer.Option("--into", help="The new pool's name.", show_default=False)]


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="diverse-1k, the pool of Karthik et al. 2023.", show_default=False)],
    mirror: Annotated[str | None, typer.Option(help="The URL of another folder with the authors' two files.")] = None,
) -> None:
    """Download a published pool with its questions, checking the files' hashes."""
    connect()
    from study.actions import applying
    from study.inputs import diverse

    if name.lower() != applying.DIVERSE_1K:
        raise UserError(f"Only {applying.DIVERSE_1K} can be fetched. `diptych prompts import` reads any other pool.")
    _report(applying.fetch_diverse(mirror or diverse.DEFAULT))


@app.command("import")
def import_(
    pool: PoolName,
    file: Annotated[Path, typer.Argument(help="Text, CSV, Excel, JSON, or a folder of files.", show_default=False)],
    questions: Annotated[Path | None, typer.Option(help="A file of TIFA questions.")] = None,
    column: Annotated[str | None, typer.Option(help="The column that holds the prompts.")] = None,
    photos: Annotated[Path | None, typer.Option(help="A folder or zip of reference photos.")] = None,
    longest: Annotated[bool, typer.Option("--longest", help="Keep only each photo's longest caption.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Rewrite and remove prompts to match the file.")] = False,
    source: Annotated[str, typer.Option(help="Where the prompts come from, for reports and datasets.")] = "",
    licence: Annotated[str, typer.Option(help="The prompts' licence.")] = "",
) -> None:
    """Add a file's prompts to a pool, creating it if need be."""
    connect()
    from study.actions import images, pools
    from study.inputs import diverse
    from study.inputs.prompts import read_prompts

    read = read_prompts(file, questions=questions, column=column, photos=photos, longest=longest)
    with progress_bars() as progress, images.importing_files():
        references = pools.store_references(read.rows, progress)
        imported = pools.import_prompts(
            pool, read.rows, references, replace=replace, **diverse.credit(file, source, licence)
        )
    _report(imported)
    for note in read.notes:
        out.print(note, style="yellow")


@app.command("list")
def list_(
    pool: Annotated[str | None, typer.Argument(help="The pool's name. Without one, list the pools.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a pool's prompts."""
    connect()
    from study.models import Pool

    if pool is None:
        pools = [{"name": found.name, "prompts": found.prompts.count()} for found in Pool.objects.order_by("name")]
        lines = [f"{each['name']}\t{each['prompts']} prompts" for each in pools] or ["There are no pools yet."]
        print_json(pools) if as_json else print(*lines, sep="\n")
    elif as_json:
        rows = get_pool(pool).prompts.values_list("key", "text", "category", "questions").iterator()
        print_json_list(dict(zip(("id", "text", "category", "questions"), row, strict=True)) for row in rows)
    else:
        for key, text in get_pool(pool).prompts.values_list("key", "text"):
            print(key, " ".join(text.split()), sep="\t")


@app.command()
def export(
    pool: PoolName,
    to: Annotated[Path, typer.Option("--out", help="A .csv, .json, .jsonl or .txt file.", show_default=False)],
) -> None:
    """Write a pool to a file that `prompts import` reads back."""
    found = get_pool(pool)
    from study.publish.exports.prompts import export_pool

    export_pool(found, to)
    out.print(f"Wrote {counted(found.prompts.count(), 'prompt')} to {to}.")


@app.command()
def sample(
    pool: PoolName,
    into: NewPool,
    size: Annotated[int, typer.Option(min=1, help="How many prompts to take.", show_default=False)],
    equal: Annotated[bool, typer.Option("--equal", help="Take equally many from each category.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same sample.")] = 0,
) -> None:
    """Make a pool of a random subset in which each category keeps its share."""
    source = get_pool(pool)
    from study.actions import curating

    curating.sample(source, into, size, equal=equal, seed=seed)
    out.print(f"“{into}” has {counted(size, 'prompt')} of “{source}”.")


@app.command()
def merge(
    pools: Annotated[list[str], typer.Argument(help="Two or more pools.", show_default=False)],
    into: NewPool,
    similar: Annotated[
        float | None, typer.Option(min=0.5, max=1, help="Also ask about prompts whose embeddings are this close: 0.9.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Leave out every near-duplicate without asking.")] = False,
) -> None:
    """Make one pool of several, leaving out repeated prompts."""
    sources = [get_pool(name) for name in dict.fromkeys(pools)]
    from study.actions import curating
    from study.models import Prompt

    if len(sources) < 2:
        raise UserError("Name at least two different pools to merge.")
    curating.require_free(into)
    without = []
    for earlier, later, cosine in _near_duplicates(sources, similar) if similar else []:
        out.print(f"{cosine:.3f}  {Prompt.objects.get(pk=earlier).text}\n       {Prompt.objects.get(pk=later).text}")
        if yes or typer.confirm("Leave out the second?"):
            without.append(later)
    kept = curating.merge(sources, into, without).prompts.count()
    dropped = sum(pool.prompts.count() for pool in sources) - kept
    out.print(f"“{into}” has {counted(kept, 'prompt')}, with {counted(dropped, 'duplicate')} left out.")


@app.command()
def explain(
    slug: Annotated[str, typer.Argument(help="The study's slug.", show_default=False)],
    ids: Annotated[list[str] | None, typer.Argument(help="Prompt ids. By default all.", show_default=False)] = None,
) -> None:
    """Print, as JSON Lines, the parts, phrases and tokens that a study's methods take from each prompt."""
    study = get_study(slug)
    from generation import recipes
    from study.workers.state import as_contract
    from study.workers.supervisor import NEEDS_EXTRA, can_run_models

    if not can_run_models():
        raise UserError(NEEDS_EXTRA)
    prompts = study.pool.prompts.filter(key__in=ids) if ids else study.pool.prompts.all()
    unknown = set(ids or ()) - {prompt.key for prompt in prompts}
    if unknown:
        raise UserError(f"The pool “{study.pool}” has no prompt with the id {min(unknown)}.")
    methods = [method for method in study.methods.all() if method.generates]
    for prompt in prompts:
        found = {method.name: recipes.explain(method.kind, method.settings, as_contract(prompt)) for method in methods}
        print_json({"id": prompt.key, "text": prompt.text, "methods": {k: v for k, v in found.items() if v}})


def _near_duplicates(sources: list["Pool"], threshold: float) -> list[tuple[int, int, float]]:
    from study.actions import jobs
    from study.workers import supervisor

    supervisor.require_worker()
    job = jobs.enqueue("find-duplicates", arguments={"pools": [pool.pk for pool in sources], "threshold": threshold})
    try:
        with supervisor.Supervisor() as own_worker, progress_bars() as progress:
            if own_worker.tend():
                err.print("Waiting for a worker. Start one: diptych worker", style="yellow")
            while job.state in job.UNFINISHED:
                progress("Looking for near-duplicates", round(100 * job.progress), 100)
                time.sleep(0.4)
                own_worker.tend()
                job.refresh_from_db()
            progress("Looking for near-duplicates", 100, 100)
    finally:
        jobs.forget(job.pk)
    if job.result is None:
        raise UserError(job.error)
    return job.result["twins"]


def _report(imported: "Imported") -> None:
    questions = [len(asked) for asked in imported.pool.prompts.values_list("questions", flat=True).iterator()]
    renumbered = f", {imported.renumbered:,} renumbered" if imported.renumbered else ""
    out.print(
        f"“{imported.pool}” has {counted(len(questions), 'prompt')} and {counted(sum(questions), 'question')} "
        f"({imported.added:,} added, {imported.changed:,} changed, {imported.removed:,} removed{renumbered})."
    )
