"""Which intervals a study gets. That depends on whether anybody saw win rates while more votes could still come."""

from dataclasses import dataclass, replace

import polars as pl

from analysis.looks import very_early
from study.models import Event, Study
from study.queries import planned_size
from study.queries.course import Step, course
from study.queries.votes import one_per_trial

CLOSED = Study.State.CLOSED


@dataclass(frozen=True)
class Looks:
    """`seen` is whether a look that counts came before the final close.

    `target` is the size that was fixed before the first look, and `planned_votes` the size that the intervals go by.
    `cost` says what a look does to the final intervals of a study that has not closed.
    `imports_seen` is whether the win rates of imported votes were seen before the final close.
    """

    live: bool
    seen: bool = False
    target: int | None = None
    planned_votes: int | None = None
    cost: str | None = None
    imports_seen: bool = False


def looks_at(study: Study, votes: pl.DataFrame) -> Looks:
    """`votes` is the study's `votes_frame`. To show the results of a study that has not closed is itself a look."""
    if study.rules.voting.adaptive:
        return Looks(live=True)
    steps, counted = course(study, votes), one_per_trial(votes).remove("excluded").height
    closed = study.state == CLOSED
    # What was seen after the final close changed nothing.
    last_close = max((at for at, step in enumerate(steps) if step.closes), default=0) if closed else len(steps)
    looks = [at for at, step in enumerate(steps[:last_close]) if step.seen]
    first = next((at for at in looks if not very_early(steps[at].seen, counted)), None)
    if first is None:
        target = None if closed else planned_size.of(study)
        found = Looks(live=not closed, target=target, planned_votes=target)
    else:
        found = Looks(True, True, *_plan(study, steps, first, counted))
    imports_seen = any(
        step.event.kind == Event.Kind.LOOK and "imported" in step.event.after for step in steps[:last_close]
    )
    found = replace(found, imports_seen=imports_seen)
    return found if closed or not counted else replace(found, cost=_cost(found, counted))


def _plan(study: Study, steps: list[Step], first: int, counted: int) -> tuple[int | None, int | None]:
    """The size that was fixed before the first look, and the size that stands for it now.

    A study that closes at its target overshoots a little, and later exclusions take votes away. Neither depends on the
    results, so its size is then the planned one, whatever it is.
    """
    look = steps[first]
    deck = look.event.after.get("deck")
    # Pairs that were added after the look took the study past its plan, though each got the same number of votes.
    same_deck = deck is not None and planned_size.pairs(study) <= deck["pairs"]

    def size_at(step: Step) -> int | None:
        return deck["votes"] if same_deck and step.per_pair == look.per_pair else step.target

    reached = False
    if look.state == CLOSED:
        # Nobody had looked when it closed, so its size was not chosen by its results.
        close = next(step for step in reversed(steps[: first + 1]) if step.closes)
        target = size_at(close) if close.reached(size_at(close)) else close.counted
        reached = True
    elif look.event.kind == Event.Kind.UPGRADED:
        target = None  # Format 1 does not say whether the target was set before anybody looked.
    else:
        target = deck["votes"] if deck else look.target
    if not target:
        return None, None
    size, unchanged = target, True
    for step in steps[first + 1 :]:
        unchanged = unchanged and size_at(step) == target
        if step.closes:
            reached = unchanged and step.reached(target)
        elif step.reopens and reached:
            # Votes that only make up for excluded ones still lead to the target.
            size = max(size, step.counted) if unchanged else step.counted
            reached = False
    return target, (counted if reached else size) or None


def _cost(looks: Looks, counted: int) -> str:
    cause = "Win rates have already been seen, which makes" if looks.seen else "Seeing win rates before the close makes"
    if looks.planned_votes is None:
        advice = "" if looks.seen else " With a vote target set before the first look, it is only 1.2 times."
        return f"{cause} the final intervals about 1.6 times as wide.{advice}"
    if counted > looks.planned_votes:
        return f"{cause} the final intervals about 1.8 times as wide, now that the study is past its planned size."
    return (
        f"{cause} the final intervals 1.2 times as wide if the study ends at {looks.planned_votes:,} votes, as "
        "planned, and wider still if it does not."
    )
