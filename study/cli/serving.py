"""Commands that serve the site."""

from typing import TYPE_CHECKING, Annotated

import typer

from analysis.wording import counted
from study.cli import generating, studies
from study.cli.shell import HOST, PORT, Child, connect, out

if TYPE_CHECKING:
    from study.models import Study

Host = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 lets other machines in.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Web processes. By default one on SQLite, else one a core, up to 8.")
]


def serve(host: Host = HOST, port: Port = PORT, workers: Workers = None) -> None:
    """Serve raters at /s/SLUG/ and researchers at /console/."""
    start_serving(host, port, workers)


def run(file: studies.StudyPath, host: Host = HOST, port: Port = PORT, workers: Workers = None) -> None:
    """Apply, generate, open and serve in one go. Resumes where it stopped."""
    from study.server import serving

    serving.claim_address(host, port)  # Better to hear of a port in use now than after hours of drawing.
    study = studies.apply_file(file)
    make_ready(study)
    start_serving(host, port, workers, study)


def make_ready(study: "Study") -> None:
    """Generate, and open a draft. A study that was paused or closed stays so."""
    failed = generating.make_missing(study)
    studies.print_failures(study)
    if study.state != study.State.DRAFT:
        return
    studies.open_study(study)
    if failed:
        out.print(f"{counted(failed, 'job')} failed. `diptych generate {study}` retries them.", style="yellow")


def start_serving(
    host: str, port: int, workers: int | None = None, only: "Study | None" = None, guest: bool = False
) -> None:
    """With `guest`, also print a link into the results of `only` that needs no account."""
    from study.server import serving

    address, port = serving.claim_address(host, port)
    connect()
    from django.conf import settings
    from django.db import connection

    from study.actions import accounts
    from study.models import Study

    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    base = settings.PUBLIC_URL or f"http://{shown}:{port}"
    listed = Study.objects.filter(pk=only.pk) if only else Study.objects.filter(state=Study.State.OPEN)
    lines = [f"Vote:     {base}{study.link}{_caveat(study)}" for study in listed]
    if guest and only:
        lines.append(f"Results:  {base}/console/guest/{accounts.guest_pass(only)}/")
    first = "" if accounts.any_exist() else f"join/{accounts.invite(None)}/ (this link creates the first account)"
    lines.append(f"Console:  {base}/console/{first}")
    connection.close()
    serving.serve(address, port, workers, lambda: out.print("", *lines, "Press Ctrl-C to stop.", sep="\n"))


def _caveat(study: "Study") -> str:
    return "" if study.state == study.State.OPEN else f" ({study.state}; `diptych open {study}` opens it)"


def background(child: Child = False) -> None:
    """Run light jobs and watch open studies. `serve` starts this by itself."""
    from study.common import processes

    if child:
        processes.exit_with_parent()
    connect()
    from study.workers.background import run

    run()
