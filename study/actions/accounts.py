"""Accounts, which come about only through a link that works once, and the demonstration's guest."""

import secrets
from dataclasses import replace
from datetime import timedelta

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.contrib.auth.models import User
from django.core import signing
from django.db import transaction
from django.utils import timezone

from study.actions import history, sharing
from study.common import actor
from study.common.hashing import digest
from study.errors import UserError
from study.models import Event, Invitation, Member, Role, Study

INVITATION_LIFE = timedelta(days=7)
GUEST_LIFE = timedelta(days=1)
GUEST = "demo guest"  # No form accepts a name with a space, so nobody can take this one.
SPENT = "This link has been used, withdrawn or has expired. Ask for a new one."


def is_guest(user: User) -> bool:
    return user.username == GUEST


def any_exist() -> bool:
    """Whether anyone can log in. The guest cannot."""
    return User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists()


@transaction.atomic
def invite(sender: User | None, study: Study | None = None, role: int | None = None) -> str:
    """The secret for a new link, which is not stored. Without a sender it makes the site's first account."""
    secret, expiry = secrets.token_urlsafe(24), timezone.now() + INVITATION_LIFE
    Invitation.objects.create(
        key=digest(secret), first=sender is None, sender=sender, study=study, role=role, expires_at=expiry
    )
    if study and role:
        history.record(study, Event.Kind.SHARING, f"Made an invitation for a new {Role(role).label.lower()}")
    return secret


def find_invitation(secret: str) -> Invitation | None:
    found = Invitation.objects.filter(key=digest(secret), expires_at__gt=timezone.now()).first()
    return None if found and found.first and any_exist() else found


@transaction.atomic
def revoke(invitation: Invitation) -> None:
    if invitation.study:
        history.record(invitation.study, Event.Kind.SHARING, "Withdrew an invitation")
    invitation.delete()


def forget_lapsed() -> None:
    Invitation.objects.filter(expires_at__lte=timezone.now()).delete()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Use an invitation up for an account, which may be new and unsaved."""
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0] or (invitation.first and any_exist()):
        raise UserError(SPENT)
    if invitation.first:
        Invitation.objects.filter(first=True).delete()
        user.is_superuser = user.is_staff = True
    user.save()
    study, role = invitation.study, invitation.role
    if study and role and invitation.sender and not study.members.filter(user=user, role__gte=role).exists():
        with actor.acting(replace(actor.current(), user_id=invitation.sender.pk)):  # It is the sender who shares.
            sharing.share(study, user, role, by=invitation.sender)


def set_password(user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])


def guest_pass(study: Study) -> str:
    """A secret that lets its holder view the study, and nothing else, for GUEST_LIFE."""
    guest, _ = User.objects.get_or_create(username=GUEST, defaults={"password": make_password(None)})
    member, _ = Member.objects.get_or_create(study=study, user=guest, defaults={"role": Role.VIEWER})
    return signing.dumps(member.pk, salt=GUEST)


def guest_behind(secret: str) -> Member | None:
    try:
        pk = signing.loads(secret, salt=GUEST, max_age=GUEST_LIFE)
    except signing.BadSignature:
        return None
    return Member.objects.filter(pk=pk, user__username=GUEST).first()
