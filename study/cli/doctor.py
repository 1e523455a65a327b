"""The command that looks over an installation."""

from dataclasses import asdict
from typing import Annotated

import typer
from rich.text import Text

from study.cli.shell import AsJson, get_study, out, print_json

COLOURS = {"ok": "green", "warning": "yellow", "failure": "red"}


def doctor(
    as_json: AsJson = False,
    worker: Annotated[bool, typer.Option("--worker", help="Check only that this machine's worker is alive.")] = False,
    study: Annotated[
        str | None,
        typer.Option(metavar="SLUG", help="Instead, draw and score one prompt with each of a study's methods."),
    ] = None,
) -> None:
    """Check the database, broker, storage, workers, GPU and public settings, and say how to fix each."""
    from study.server.doctor import CHECKS, WORKER_CHECKS, examine

    if study:
        found = get_study(study)
        from study.server.doctor.study import rehearse

    findings = []
    for check, finding in rehearse(found) if study else examine(WORKER_CHECKS if worker else CHECKS):
        findings.append({"check": check, **asdict(finding)})
        if not as_json:
            out.print(Text.assemble((f"{finding.status:<9}", COLOURS[finding.status]), f"{check:<10}{finding.message}"))
            if finding.fix:
                out.print(f"{'':<19}{finding.fix}", style="dim" if finding.status == "ok" else "bold")
    healthy = all(finding["status"] != "failure" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": findings})
    raise typer.Exit(0 if healthy else 1)
