"""Commands that set a study up and change its state."""

from collections import defaultdict
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analysis.wording import counted, listed, tally
from study.cli.shell import HOST, PORT, AsJson, Slug, connect, get_study, out, print_json, progress_bars
from study.errors import UserError

if TYPE_CHECKING:
    from study.models import Study

StudyPath = Annotated[Path, typer.Argument(help="A study file, or the folder with study.toml.", show_default=False)]


class Preset(StrEnum):
    OWN_IMAGES = "own-images"
    THREE_CRITERIA = "three-criteria"
    EDITING = "editing"
    RATINGS = "ratings"
    RANKING = "ranking"
    IMAGESELECT = "imageselect"
    RERANKING = "reranking"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write study.toml.", show_default=False)],
    preset: Annotated[
        Preset, typer.Option(help="A design for your own images, or a paper's study.")
    ] = Preset.OWN_IMAGES,
) -> None:
    """Write a commented study file to start from."""
    from django.utils.text import slugify

    path = folder / "study.toml"
    if path.exists():
        raise UserError(f"{path} exists already. Choose another folder, or remove it first.")
    text = files("study").joinpath(f"presets/{preset}.toml").read_text("utf-8")
    text = text.replace('"my-study"', f'"{slugify(folder.resolve().name)[:60] or "my-study"}"', 1)
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    if preset == Preset.RERANKING:
        from generation import adapters

        adapters.copy_into(folder)
    out.print(f"Wrote {path}. Read it, add what it asks for, then: diptych run {path}")


def apply(
    file: StudyPath,
    rematch: Annotated[
        bool, typer.Option("--rematch", help="Let images go to other texts than they were imported for.")
    ] = False,
) -> None:
    """Create or update a study from its file, and import its image folders."""
    apply_file(file, rematch=rematch)


def apply_file(file: Path, *, rematch: bool = False) -> "Study":
    from study.config import studyfile

    spec = studyfile.read(file)
    connect()
    from study.actions import applying
    from study.inputs.naming import in_words
    from study.queries import readiness

    with progress_bars() as progress:
        applied = applying.apply(spec, progress, rematch=rematch)
    study = applied.study
    sizes = {
        "prompt": study.pool.prompts.count(),
        "method": study.methods.count(),
        "comparison": study.comparisons.filter(retired=False).count(),
    }
    if study.rules.voting.methods_per_trial == 1:
        del sizes["comparison"]
    holds = ", ".join(counted(number, noun) for noun, number in sizes.items())
    out.print(f"{'Created' if applied.created else 'Applied'} the study “{study}”: {holds}.")
    for name, folder in applied.folders.items():
        out.print(f"  {name}: images for {counted(len(folder.stored), 'prompt')}, by {in_words(folder.matched_by)}")
        for heading, items in (("no image for", folder.missing), ("not used", folder.left_over)):
            if items:
                more = f" and {len(items) - 8:,} more" if len(items) > 8 else ""
                out.print(f"    {heading}: {', '.join(items[:8])}{more}", style="yellow")
    for note in applied.notes:
        out.print(note, style="yellow")
    retired = [" vs ".join(names) for names in study.arms(retired=True).values()]
    if retired:
        out.print(f"Retired, with results kept and no more votes: {listed(retired, 8)}.", style="yellow")
    idle = readiness.uncompared(study)
    if idle:
        out.print(f"In no comparison, so no rater will see it: {listed(idle)}. See `compare`.", style="yellow")
    return study


def open_(slug: Slug) -> None:
    """Let raters vote."""
    study = get_study(slug)
    open_study(study)
    from django.conf import settings

    out.print(f"While `diptych serve` runs, raters go to {settings.PUBLIC_URL or f'http://{HOST}:{PORT}'}{study.link}")


def open_study(study: "Study") -> None:
    from study.actions import states
    from study.queries import canvas

    with progress_bars() as progress:
        states.open_study(study, progress)
    noun = {1: "image", 2: "pair"}.get(study.rules.voting.methods_per_trial, "group")
    out.print(f"“{study}” is open, with {counted(study.deck_size, noun)} to vote on.")
    print_missing(study)
    for warning in canvas.telltale(study):
        out.print(warning, style="yellow")


def pause(slug: Slug) -> None:
    """Stop voting for now. Raters keep their places."""
    study = get_study(slug)
    from study.actions import states

    states.pause_study(study)
    out.print(f"“{study}” is paused. `diptych open {study}` resumes it.")


def close(slug: Slug) -> None:
    """End voting. Results then have their final intervals."""
    study = get_study(slug)
    from study.actions import states

    states.close_study(study)
    out.print(f"“{study}” is closed. See `diptych results {study}`.")


def delete(
    slug: Slug,
    with_votes: Annotated[bool, typer.Option("--with-votes", help="Delete it even if it has votes.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a study for good, with its votes and the images that only it uses."""
    study = get_study(slug)
    from study.actions import copies, freezing

    if freezing.has_votes(study) and not with_votes:
        raise UserError(f"The study “{study}” has votes. Export them first, then delete it with --with-votes.")
    if not yes and not typer.confirm(f"Delete “{study}” for good? (--yes skips this question)"):
        raise typer.Abort
    copies.delete_study(study, with_votes=with_votes)
    out.print(f"Deleted “{study}”. Backups and exports that were made before still hold it.")


def status(
    slug: Annotated[str | None, typer.Argument(help="The study's slug. Without one, list the studies.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a study's images, jobs and votes so far."""
    connect()
    from study.models import Study
    from study.queries.status import facts as facts_of

    studies = [
        get_study(name) for name in ([slug] if slug else Study.objects.order_by("id").values_list("slug", flat=True))
    ]
    facts = [facts_of(study) for study in studies]
    if as_json:
        return print_json(facts[0] if slug else facts)
    for fact in facts:
        sizes = ", ".join(counted(fact[f"{noun}s"], noun) for noun in ("prompt", "vote", "rater"))
        out.print(f"{fact['study']} ({fact['state']}): {sizes}", style="bold")
    if not facts:
        out.print("There are no studies yet. Try `diptych demo` or `diptych init DIR`.")
    if slug:
        for name, method in facts[0]["methods"].items():
            out.print(f"  {name}: {method['ready']:,} ready, {tally(method['missing'])}".rstrip(", "))
        for step in facts[0]["jobs"]:
            out.print(f"{step['label']}: {step['finished']:,} of {step['total']:,}")
        out.print(f"Workers: {', '.join(facts[0]['workers']) or 'none running'}")
        print_failures(studies[0])
    return None


def print_missing(study: "Study") -> None:
    from study.queries import availability

    for method, reasons in availability.missing(study).items():
        if reasons:
            out.print(f"  {method} lacks images: {tally(reasons)}", style="yellow")


def print_failures(study: "Study", most: int = 10) -> None:
    """Each reason once, since a model that cannot be loaded fails all of its methods alike."""
    from study.queries.job_status import failures

    by_reason = defaultdict(list)
    for failure in failures(study):
        which = f"prompt {failure.example}" if failure.prompts == 1 else counted(failure.prompts, "prompt")
        by_reason[failure.reason, f" on {which}" if failure.example else ""].append(failure.method)
    for (reason, where), methods in list(by_reason.items())[:most]:
        out.print(f"{listed(methods, 8)} failed{where}: {reason}", style="red")
    more = len(by_reason) - most
    if more > 0:
        out.print(f"There are {more:,} more reasons: see `diptych status {study} --json`.", style="red")
