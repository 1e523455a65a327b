"""Commands for votes that were cast elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

from analysis.wording import counted
from study.cli.analysis import Choices, Columns, mappings
from study.cli.shell import AsJson, Slug, get_study, out, print_json

app = typer.Typer(help="Add earlier votes to a study, list the imports, and remove one.", no_args_is_help=True)


@app.command("import")
def import_(
    slug: Slug,
    file: Annotated[Path, typer.Argument(help="Any file that `diptych analyze` reads.", show_default=False)],
    source: Annotated[
        str | None, typer.Option(help="What results and datasets call these votes. By default, the file's name.")
    ] = None,
    criterion: Annotated[str | None, typer.Option(help="The study's criterion for rows that name none.")] = None,
    columns: Columns = None,
    choices: Choices = None,
) -> None:
    """Add a file of votes to a study. Results then show its votes both apart and together with the site's."""
    study = get_study(slug)
    from study.actions.imported_votes import import_votes

    names, words = mappings(columns, choices)
    out.print(import_votes(study, file, source, columns=names, choices=words, criterion=criterion).message)


@app.command("list")
def list_(slug: Slug, as_json: AsJson = False) -> None:
    """Print a study's imports."""
    imports = get_study(slug).vote_imports.all()
    if as_json:
        print_json([{"source": each.source, "votes": each.votes, "raters": each.raters} for each in imports])
        return
    for each in imports:
        out.print(f"{each.source}: {counted(each.votes, 'vote')}, imported on {each.created_at:%Y-%m-%d}")
    if not imports:
        out.print(f"The study “{slug}” has no imported votes.")


@app.command()
def remove(
    slug: Slug, source: Annotated[str, typer.Argument(help="As `diptych votes list` names it.", show_default=False)]
) -> None:
    """Take one import's votes out of a study. The site's own votes stay."""
    study = get_study(slug)
    from study.actions.imported_votes import remove_import

    out.print(f"Removed the {counted(remove_import(study, source), 'vote')} imported from “{source}”.")
