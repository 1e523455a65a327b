"""Commands for programs and other sites: tokens for the API, and pushing a study."""

from typing import TYPE_CHECKING, Annotated

import typer

from analysis.wording import counted, listed
from study.cli.shell import Slug, connect, err, get_study, out, progress_bars
from study.errors import UserError

if TYPE_CHECKING:
    from django.contrib.auth.models import User

tokens_app = typer.Typer(help="Make, list and revoke tokens for the API.", no_args_is_help=True)

Account = Annotated[str, typer.Argument(help="The name of the account that the token acts as.", show_default=False)]
TokenName = Annotated[str, typer.Argument(help="What it is for, such as cluster.", show_default=False)]


def push(
    slug: Slug,
    url: Annotated[str, typer.Option("--to", help="The site, such as https://study.example.org.", show_default=False)],
    token: Annotated[str, typer.Option(help="Better set DIPTYCH_TOKEN: other users can see a command's options.")] = "",
    name: Annotated[str, typer.Option("--as", help="Its slug on that site, if not the same.")] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the site's settings, prompts and images where they differ.")
    ] = False,
    open_: Annotated[bool, typer.Option("--open", help="Then let raters vote there.")] = False,
) -> None:
    """Send a study to another site, with provenance, candidates and scores. Run it again to send what is new."""
    study = get_study(slug)
    import diptych
    from study.api import pushing

    try:
        site = diptych.connect(url, token)
        with progress_bars() as progress:
            pushed = pushing.push(study, site.connection, name or slug, progress, replace=replace)
        there = site.study(name or slug)
        if open_:
            there.open()
        state, link = there.state, there.link
    except diptych.Error as error:
        hint = " See --replace." if " replace " in str(error) else ""
        raise UserError(f"{error}{hint}") from None
    sent = f"{counted(pushed.prompts, 'prompt')}, {counted(pushed.images, 'image')}"
    out.print(f"Pushed “{study}”: {sent} and {counted(pushed.records, 'record')} were new to the site.")
    if pushed.imports:
        out.print(f"The site does not run {listed(pushed.imports)}, and has the images as an import.")
    if pushed.differing:
        out.print(f"The site keeps its own {listed(pushed.differing)}. --replace overwrites them.", style="yellow")
    out.print(f"Raters go to {link}" if state == "open" else f"It is not open there ({state}). --open opens it.")


@tokens_app.command()
def create(account: Account, name: TokenName) -> None:
    """Print a new token. It cannot be shown again."""
    user = _user(account)
    from study.actions import tokens

    print(tokens.create(user, name))
    err.print(f"Keep it secret: it can do all that {user} can do to studies.")


@tokens_app.command("list")
def list_(account: Account) -> None:
    """Print the names of an account's tokens, and when each was last used."""
    for token in _user(account).tokens.all():
        used = f"last used {token.used_at:%Y-%m-%d %H:%M} UTC" if token.used_at else "never used"
        out.print(f"{token.name}: made {token.created_at:%Y-%m-%d}, {used}")


@tokens_app.command()
def revoke(account: Account, name: TokenName) -> None:
    """Make a token stop working at once."""
    user = _user(account)
    from study.actions import tokens

    tokens.revoke(user, name)
    out.print(f"The token “{name}” of {user} no longer works.")


def _user(name: str) -> "User":
    connect()
    from django.contrib.auth.models import User

    from study.common.validation import suggestion

    user = User.objects.filter(username=name).first()
    if user:
        return user
    names = list(User.objects.values_list("username", flat=True))
    hint = suggestion(name, names) if names else "`diptych createsuperuser` makes the first."
    raise UserError(f"There is no account “{name}”. {hint}")
