"""Looking over an installation. Every fault becomes a finding that says how to fix it, and nothing is repaired."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Literal

from study.errors import UserError

CHECKS = {
    "database": "study.server.doctor.services.database",
    "broker": "study.server.doctor.services.broker",
    "storage": "study.server.doctor.services.storage",
    "workers": "study.server.doctor.workers.workers",
    "gpu": "study.server.doctor.workers.gpu",
    "public": "study.server.doctor.public.public",
}
WORKER_CHECKS = {"worker": "study.server.doctor.workers.this_worker"}


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failure"]
    message: str
    fix: str = ""


def examine(checks: dict[str, str]) -> Iterator[tuple[str, Finding]]:
    """Findings by the name of their check, as they come. The checks are imported late: they need working settings."""
    settings = _guarded(_settings, "Correct that variable or folder. docs/configuration.md describes each.")
    yield "settings", settings[0]
    if settings[0].status == "ok":
        for name, path in checks.items():
            for finding in _guarded(resolve_name(path), "Fix any failure above, then run this again."):
                yield name, finding


def first_line(error: Exception) -> str:
    said = error.strerror if isinstance(error, OSError) and error.strerror and not error.filename else str(error)
    return (said.strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def _guarded(check: Callable[[], Iterator[Finding]], fix: str) -> list[Finding]:
    try:
        return list(check())
    except Exception as error:
        lead = "" if isinstance(error, UserError) else "This could not be checked: "
        return [Finding("failure", f"{lead}{first_line(error)}.", fix)]


def _settings() -> Iterator[Finding]:
    import django
    from django.conf import settings

    django.setup()
    yield Finding("ok", f"The home folder is {settings.HOME}.")
