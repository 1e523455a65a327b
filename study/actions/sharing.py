"""Giving colleagues a role in a study, and showing its results to everyone."""

from django.contrib.auth.models import User
from django.db import transaction

from study.actions import freezing, history, looks
from study.errors import UserError
from study.models import Event, Leaderboard, Member, Publication, Role, Study

ON_PUBLIC_PAGE = "on the public page"


def take_ownership(study: Study, user: User) -> None:
    """Of a study that the same transaction has created."""
    Member.objects.create(study=study, user=user, role=Role.OWNER)


@transaction.atomic
def share(study: Study, user: User, role: int | None, *, by: User) -> None:
    """Set a colleague's role, or with None take it away."""
    freezing.lock(study)
    owners = study.members.filter(role=Role.OWNER)
    owned = owners.exists()
    if role == Role.OWNER and not owned:
        # The study now leaves the administrators' hands, which must not shut out the one who shared it.
        Member.objects.update_or_create(study=study, user=by, defaults={"role": Role.OWNER})
    if role is None:
        study.members.filter(user=user).delete()
    else:
        Member.objects.update_or_create(study=study, user=user, defaults={"role": role})
    if owners.exists():
        study.invitations.exclude(sender__in=owners.values("user")).delete()
    elif owned:
        raise UserError("A study needs an owner. Make somebody else an owner first.")
    text = f"Shared the study with {user} as {Role(role).label.lower()}" if role else f"Removed {user}"
    history.record(study, Event.Kind.SHARING, text, after={"user": user.username, "role": role})


@transaction.atomic
def publish(study: Study, *, live: bool = False) -> None:
    """The final results of a closed study or, with `live`, a leaderboard that follows the votes. That is a look."""
    if live:
        if Leaderboard.objects.get_or_create(study=study)[1]:
            history.record(study, Event.Kind.SHARING, "Published a live leaderboard")
            looks.record_look(study, ON_PUBLIC_PAGE)
        return
    if study.state != Study.State.CLOSED or not study.closed_at:
        raise UserError("Close the study first, or publish a live leaderboard.")
    Publication.objects.update_or_create(study=study, defaults={"closed_at": study.closed_at})
    history.record(study, Event.Kind.SHARING, "Published the results")


@transaction.atomic
def unpublish(study: Study) -> None:
    if Publication.objects.filter(study=study).delete()[0] + Leaderboard.objects.filter(study=study).delete()[0]:
        history.record(study, Event.Kind.SHARING, "Took the public results down")
