"""A study's history set against its votes: how far it had got when each thing happened."""

from dataclasses import dataclass

import polars as pl
from django.db.models import Q

from study.common.actor import Via
from study.models import Event, Study
from study.queries.votes import one_per_trial

Kind, CLOSED = Event.Kind, Study.State.CLOSED
TARGET, PER_PAIR = "voting.target_votes", "voting.votes_per_pair"
_KINDS = (Kind.STATE, Kind.SETTINGS, Kind.LOOK, Kind.METHOD, Kind.COMPARISONS, Kind.UPGRADED)


@dataclass(frozen=True)
class Step:
    """An event, with the state, the vote target and the votes for each pair just after it.

    `cast` is how many of today's votes came before it, and `counted` how many of those count today. A trial is one
    vote here, however many criteria and images it has.
    """

    event: Event
    state: str
    target: int | None
    per_pair: int | None
    cast: int
    counted: int

    @property
    def closes(self) -> bool:
        return self.event.kind in (Kind.STATE, Kind.UPGRADED) and self.state == CLOSED

    @property
    def reopens(self) -> bool:
        return self.event.kind == Kind.STATE and self.event.before == CLOSED

    def reached(self, size: int | None) -> bool:
        """Whether that size had been reached. A study that closed by itself may have lost votes to exclusion since."""
        votes = self.cast if self.event.via == Via.AUTOMATIC else self.counted
        return size is not None and votes >= size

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
    trials = one_per_trial(votes)
    cast, counted = (part["answered_at"].search_sorted(times, "right") for part in (trials, trials.remove("excluded")))
    sizes = {TARGET: study.rules.voting.target_votes, PER_PAIR: study.rules.voting.votes_per_pair}
    for event in reversed(events):
        sizes |= {key: event.before[key] for key in sizes if changes(event, key)}
    state, steps = str(Study.State.DRAFT), []
    for event, *before in zip(events, cast, counted, strict=True):
        if event.kind == Kind.STATE:
            state = event.after
        elif event.kind == Kind.UPGRADED:
            state = event.after["state"]
        sizes |= {key: event.after[key] for key in sizes if changes(event, key)}
        steps.append(Step(event, state, sizes[TARGET], sizes[PER_PAIR], *before))
    return steps


def changes(event: Event, key: str) -> bool:
    return event.kind == Kind.SETTINGS and key in (event.after or {})
