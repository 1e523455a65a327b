"""Recording that somebody saw a study's win rates. Whatever shows them, or hands out the votes, calls this."""

from datetime import timedelta
from typing import Any

from django.db.models import Sum
from django.utils import timezone

from analysis.looks import EARLY_VOTES
from analysis.wording import counted
from study.actions import history
from study.models import Event, Study, Trial
from study.queries import planned_size

REST = timedelta(hours=1)


def record_look(study: Study, where: str) -> None:
    """A look at a closed study is recorded too, since the study may be reopened. `where` ends the history's line."""
    last = study.events.filter(kind=Event.Kind.LOOK).last()
    # After one look that counts for good, others change nothing, and a page that refreshes would flood the history.
    settled = last is not None and last.after["votes"] > EARLY_VOTES
    if last and settled and (study.state == Study.State.CLOSED or timezone.now() - last.time < REST):
        return
    votes = Trial.objects.votes().filter(rater__study=study, item__comparison__isnull=False).count()
    imported = study.vote_imports.aggregate(votes=Sum("votes"))["votes"]
    before = (last.after["votes"], last.after.get("imported")) if last else None
    if (votes or imported) and (votes, imported) != before:
        seen: dict[str, Any] = {"votes": votes} | ({"imported": imported} if imported else {})
        if study.rules.voting.votes_per_pair:
            seen["deck"] = {"pairs": planned_size.pairs(study), "votes": planned_size.of(study)}
        besides = f" and {imported:,} imported" if imported else ""
        text = f"Saw the win rates after {counted(votes, 'vote')}{besides}, {where}"
        history.record(study, Event.Kind.LOOK, text, after=seen)


def cost_notes(study: Study) -> list[str]:
    """What to tell somebody who has just made a report or an export of votes."""
    if study.state not in (Study.State.OPEN, Study.State.PAUSED) or study.rules.voting.adaptive:
        return []
    return ["The study has not closed, so this is a look at its results, which widens their final intervals."]
