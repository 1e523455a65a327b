"""The `diptych` command. Its modules import what a command needs only when it runs, which keeps `--help` quick."""

import os
import sys
from collections.abc import Callable

import typer

from study.cli import analysis, datasets, demo, doctor, generating, prompts, raters, remote, serving, studies, votes
from study.cli.shell import connect, explained
from study.common.actor import Actor, Via, acting

DJANGO_COMMANDS = {
    *("changepassword", "check", "createsuperuser", "dbshell"),
    *("makemigrations", "migrate", "shell", "showmigrations"),
}

app = typer.Typer(
    help="Blind side-by-side studies of text-to-image methods, from prompts to a paper's table.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

PANELS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, studies.init, serving.run],
    "Step by step": [
        *(studies.apply, generating.generate, generating.worker, studies.status),
        *(studies.open_, serving.serve, studies.pause, studies.close, remote.push),
    ],
    "Results": [generating.score, *analysis.COMMANDS, datasets.export],
    "Maintenance": [studies.delete, datasets.backup, datasets.restore, doctor.doctor],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
app.command(hidden=True)(serving.background)
app.add_typer(votes.app, name="votes", rich_help_panel="Results")
app.add_typer(prompts.app, name="prompts", rich_help_panel="Pools and people")
app.add_typer(raters.app, name="raters", rich_help_panel="Pools and people")
app.add_typer(remote.tokens_app, name="tokens", rich_help_panel="Pools and people")


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "study.settings"
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with explained(), acting(Actor(Via.COMMAND)):
        if DJANGO_COMMANDS.intersection(sys.argv[1:2]):
            from django.core.management import execute_from_command_line

            if sys.argv[1] not in {"check", "makemigrations", "showmigrations"}:
                connect()
            execute_from_command_line()
        else:
            app(prog_name="diptych")
