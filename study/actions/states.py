"""Opening, pausing and closing a study."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from study.actions import deck, endings, freezing, history
from study.common import actor
from study.common.progress import Progress, silent
from study.errors import UserError
from study.models import Event, Item, Study
from study.models.voting import now_ms
from study.queries import readiness

State = Study.State


def open_study(study: Study, progress: Progress = silent) -> None:
    study.refresh_from_db()
    close_if_due(study)
    obstacles = readiness.obstacles(study)
    if obstacles:
        raise UserError("\n".join([f"The study “{study}” cannot open yet.", *obstacles]))
    deck.build(study, progress)
    verb = {State.PAUSED.value: "Resumed", State.CLOSED.value: "Reopened"}.get(study.state, "Opened")
    _move(study, State.OPEN, f"{verb} the study", opened_at=study.opened_at or timezone.now(), closed_at=None)


def prepare_preview(study: Study, progress: Progress = silent) -> None:
    """A researcher may try a study that cannot open yet, as long as it has something to show."""
    deck.build(study, progress)
    if not study.deck_size:
        raise UserError(" ".join(["There is no pair to show.", *readiness.obstacles(study)]))


@transaction.atomic
def pause_study(study: Study) -> None:
    if freezing.lock(study) not in (State.OPEN, State.PAUSED):
        raise UserError(f"The study “{study}” is not open, so it cannot be paused.")
    _move(study, State.PAUSED, "Paused the study")


def close_study(study: Study, reason: str = "") -> None:
    """`reason` is for a study that closes by itself."""
    if study.state == State.DRAFT:
        raise UserError(f"The study “{study}” is a draft, so there is nothing to close.")
    text = f"Closed the study, because {reason}" if reason else "Closed the study"
    _move(study, State.CLOSED, text, closed_at=timezone.now())


def close_if_due(study: Study, dealt: int | None = None) -> None:
    """Close a running study at its date or vote target. `dealt` is an upper bound on its votes, if one is at hand."""
    reason = readiness.reason_to_close(study, dealt) if study.state in (State.OPEN, State.PAUSED) else ""
    if reason:
        with actor.acting(actor.AUTOMATIC):  # Not whoever happened to notice.
            close_study(study, reason)


def stop_decided(study: Study, decided: Collection[tuple[str, ...]]) -> None:
    """Deal no more of these comparisons, and close the study once none is left."""
    undecided = set(study.comparisons.filter(decided=False).values_list("id", flat=True))
    for comparison, names in study.arms().items():
        if comparison in undecided and names in decided:
            _mark_decided(study, comparison, names)
    if not study.items.filter(status=Item.Status.LIVE, comparison__decided=False, comparison__retired=False).exists():
        close_study(study, "every comparison is decided")


@transaction.atomic
def _mark_decided(study: Study, comparison: int, names: tuple[str, ...]) -> None:
    if study.comparisons.filter(pk=comparison, decided=False).update(decided=True):
        text = f"Stopped dealing {' vs '.join(names)}, which is decided"
        history.record(study, Event.Kind.COMPARISONS, text, after={"decided": names})


@transaction.atomic
def _move(study: Study, state: str, text: str, **times: object) -> None:
    before = freezing.lock(study)
    if before != state:
        if State.OPEN in (before, state):
            times["stopped_at"] = None if state == State.OPEN else min(now_ms(), study.closes_at or now_ms())
        Study.objects.filter(pk=study.pk).update(state=state, **times)
        history.record(study, Event.Kind.STATE, text, before, state)
    study.refresh_from_db(fields=["state", "stopped_at", *times])
    if before != state == State.CLOSED:
        endings.end_all(study)
