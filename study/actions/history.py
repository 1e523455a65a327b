"""Writing the history of studies and pools. An action does so in the transaction that makes its change."""

from typing import Any

from study.common import actor
from study.models import Event, Pool, Study


def record(subject: Study | Pool, kind: Event.Kind, text: str, before: Any = None, after: Any = None) -> None:
    """Everyone who may view the study reads `text`, so it must hold no secret."""
    who = actor.current()
    about = {"study": subject} if isinstance(subject, Study) else {"pool": subject}
    Event.objects.create(via=who.via, user_id=who.user_id, kind=kind, text=text, before=before, after=after, **about)


def record_export(subject: Study | Pool, what: str, rows: int | None = None) -> None:
    """Call this once the export is whole. `what` is a format, “report” or “payments”."""
    record(subject, Event.Kind.EXPORT, f"Exported: {what}", after={"what": what, "rows": rows})
