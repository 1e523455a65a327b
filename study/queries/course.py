"""A study's history set against its votes: how far it had got when each thing happened."""

from dataclasses import dataclass

import polars as pl
from django.db.models import Q

from study.common.actor import Via
from study.models import Event, Study

Kind, CLOSED = Event.Kind, Study.State.CLOSED
TARGET = "voting.target_votes"
_KINDS = (Kind.STATE, Kind.SETTINGS, Kind.LOOK, Kind.METHOD, Kind.COMPARISONS, Kind.UPGRADED)


@dataclass(frozen=True)
class Step:
    """An event, with the state and the vote target just after it.

    `cast` is how many of today's votes came before it, and `counted` how many of those count today.
    """

    event: Event
    state: str
    target: int | None
    cast: int
    counted: int

    @property
    def closes(self) -> bool:
        return self.event.kind in (Kind.STATE, Kind.UPGRADED) and self.state == CLOSED

    @property
    def reopens(self) -> bool:
        return self.event.kind == Kind.STATE and self.event.before == CLOSED

    @property
    def reached(self) -> bool:
        """Whether the target had been reached. A study that closed by itself may have lost votes to exclusion since."""
        votes = self.cast if self.event.via == Via.AUTOMATIC else self.counted
        return self.target is not None and votes >= self.target

    @property
    def seen(self) -> int:
        """How many votes somebody saw the win rates of. Format 1 showed them to anybody who opened the dashboard."""
        if self.event.kind == Kind.LOOK:
            return self.event.after["votes"]
        return self.cast if self.event.kind == Kind.UPGRADED else 0


def course(study: Study, votes: pl.DataFrame) -> list[Step]:
    """`votes` is the study's `votes_frame`."""
    concerning = Q(study=study, kind__in=_KINDS) | Q(pool=study.pool_id, kind=Kind.PROMPTS)
    events = list(Event.objects.filter(concerning))
    times = pl.Series([int(event.time.timestamp() * 1000) for event in events], dtype=pl.Int64)
    cast, counted = (part["answered_at"].search_sorted(times, "right") for part in (votes, votes.remove("excluded")))
    changes = [event.before[TARGET] for event in events if changes_target(event)]
    state, target = str(Study.State.DRAFT), changes[0] if changes else study.rules.voting.target_votes
    steps = []
    for event, *before in zip(events, cast, counted, strict=True):
        if event.kind == Kind.STATE:
            state = event.after
        elif event.kind == Kind.UPGRADED:
            state = event.after["state"]
        elif changes_target(event):
            target = event.after[TARGET]
        steps.append(Step(event, state, target, *before))
    return steps


def changes_target(event: Event) -> bool:
    return event.kind == Kind.SETTINGS and TARGET in event.after
