"""Commands for a study's raters."""

from typing import TYPE_CHECKING, Annotated

import typer

from study.cli.shell import AsJson, Slug, get_study, out
from study.errors import UserError

if TYPE_CHECKING:
    from study.models import Rater

app = typer.Typer(help="List, exclude and restore raters, and get a panel's payment list.", no_args_is_help=True)

Who = Annotated[str, typer.Argument(help="The rater's pseudonym or panel id.", show_default=False)]


@app.command("list")
def list_(slug: Slug, as_json: AsJson = False) -> None:
    """Print each rater's votes, attention checks and standing."""
    study = get_study(slug)
    from study.queries.raters import rater_table

    table = rater_table(study).drop("panel_id")
    print(table.write_json() if as_json else table.drop("started_at", "finished_at").write_csv(separator="\t").rstrip())


@app.command()
def payments(
    slug: Slug, ids: Annotated[bool, typer.Option("--ids", help="Only the ids to approve, one on each line.")] = False
) -> None:
    """Print, as CSV, each panel participant, how their visit ended and whether to approve it."""
    study = get_study(slug)
    from study.publish.exports.payments import export_ids, export_payments

    print(export_ids(study) if ids else export_payments(study), end="")


@app.command()
def survey(slug: Slug) -> None:
    """Print, as CSV, what raters answered in the survey."""
    study = get_study(slug)
    from study.publish.exports.responses import export_survey

    print(export_survey(study), end="")


@app.command()
def practice(slug: Slug) -> None:
    """Print, as CSV, which practice trials each rater got right."""
    study = get_study(slug)
    from study.publish.exports.responses import export_practice

    print(export_practice(study), end="")


@app.command()
def exclude(slug: Slug, rater: Who, reason: Annotated[str, typer.Option(help="Why, for your own records.")]) -> None:
    """Hide a rater's votes from results. The votes are kept."""
    found = _find(slug, rater)
    from study.actions import raters

    raters.exclude(found, reason)
    out.print(f"The votes of {found} no longer count. `diptych raters restore {slug} {found}` undoes this.")


@app.command()
def restore(slug: Slug, rater: Who) -> None:
    """Count a rater's votes again."""
    found = _find(slug, rater)
    from study.actions import raters

    raters.restore(found)
    out.print(f"The votes of {found} count.")


def _find(slug: str, name: str) -> "Rater":
    raters = get_study(slug).raters
    found = (raters.filter(pseudonym=name) | raters.filter(panel_id=name)).first()
    if found:
        return found
    raise UserError(f"The study “{slug}” has no rater “{name}”. See `diptych raters list {slug}`.")
