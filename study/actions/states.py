"""Opening, pausing and closing a study."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from study.actions import freezing
from study.common.progress import Progress, silent
from study.errors import UserError
from study.models import Pair, Study
from study.models.voting import now_ms
from study.queries.screening import counted_votes

State = Study.State


def open_study(study: Study, progress: Progress = silent) -> None:
    from study.actions import deck  # It brings Pillow, which serving raters does without.

    if reason := _due(study, dealt=None):
        raise UserError(f"The study “{study}” would close at once: {reason}. Change that in its voting rules first.")
    deck.build(study, progress)
    if problems := obstacles(study):
        raise UserError("\n".join([f"The study “{study}” cannot open yet.", *problems]))
    _move(study, State.OPEN, opened_at=study.opened_at or timezone.now(), closed_at=None)


def obstacles(study: Study) -> list[str]:
    """What keeps a study whose deck is built from opening."""
    if not study.comparisons.exists():
        return ["It needs two methods to compare."]
    if not study.deck_size:
        if study.pairs.filter(status=Pair.Status.IDENTICAL).exists():
            return ["Every pair is two identical images, so there is nothing to vote on."]
        return [f"No prompt has usable images from both methods of a comparison. See `diptych status {study}`."]
    checks = study.rules.checks
    if (
        checks
        and (stock := study.pairs.filter(comparison=None, status=Pair.Status.LIVE).count()) < checks.exclude_after
    ):
        return [f"Raters are excluded after {checks.exclude_after} missed attention checks, but only {stock} exist."]
    return []


def pause_study(study: Study) -> None:
    if study.state not in (State.OPEN, State.PAUSED):
        raise UserError(f"The study “{study}” is not open, so it cannot be paused.")
    _move(study, State.PAUSED)


def close_study(study: Study) -> None:
    if study.state == State.DRAFT:
        raise UserError(f"The study “{study}” is a draft, so there is nothing to close.")
    _move(study, State.CLOSED, closed_at=study.closed_at or timezone.now())


def close_if_due(study: Study, dealt: int | None = None) -> None:
    """Close a running study at its date or vote target. `dealt` is an upper bound on its votes, if one is at hand."""
    if study.state in (State.OPEN, State.PAUSED) and _due(study, dealt):
        close_study(study)


def retire_comparisons(study: Study, decided: Collection[tuple[str, str]]) -> None:
    """Deal no more of these comparisons, and close the study once none is left."""
    for a, b in decided:
        study.comparisons.filter(a__name=a, b__name=b).update(decided=True)
    if not study.pairs.filter(status=Pair.Status.LIVE, comparison__decided=False).exists():
        close_study(study)


def _due(study: Study, dealt: int | None) -> str:
    if study.closes_at is not None and study.closes_at <= now_ms():
        return "its closing date has passed"
    if target := study.rules.voting.target_votes:
        dealt = sum(study.comparisons.values_list("dealt", flat=True)) if dealt is None else dealt
        if dealt >= target and counted_votes(study).count() >= target:
            return f"it has reached its target of {target:,} votes"
    return ""


@transaction.atomic
def _move(study: Study, state: str, **times: object) -> None:
    freezing.lock(study)
    Study.objects.filter(pk=study.pk).update(state=state, **times)
    study.refresh_from_db(fields=["state", *times])
