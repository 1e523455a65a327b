"""Tokens, with which programs use the API as their owner. Only a hash of each secret is stored."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from study.actions.accounts import is_guest
from study.common.hashing import digest
from study.errors import UserError
from study.models import Token

PREFIX = "diptych_"  # So that people and scanners know a leaked one for what it is.
MOST = 50
USE_NOTED_EVERY = timedelta(minutes=5)


def create(user: User, name: str) -> str:
    """The new token's secret, which cannot be looked up again."""
    name, secret = name.strip(), PREFIX + secrets.token_urlsafe(32)
    if is_guest(user):
        raise UserError("The demonstration's guest cannot have a token.")
    if not 0 < len(name) <= 60 or not name.isprintable():
        raise UserError("A token's name must be 1 to 60 printable characters.")
    if user.tokens.count() >= MOST:
        raise UserError(f"An account can have {MOST} tokens at most. Revoke one first.")
    if not Token.objects.get_or_create(user=user, name=name, defaults={"key": digest(secret)})[1]:
        raise UserError(f"There is already a token called “{name}”. Revoke it, or choose another name.")
    return secret


def revoke(user: User, name: str) -> None:
    if not user.tokens.filter(name=name).delete()[0]:
        raise UserError(f"{user} has no token called “{name}”.")


def holder(secret: str) -> User | None:
    token = Token.objects.filter(key=digest(secret), user__is_active=True).select_related("user").first()
    if token is None:
        return None
    now = timezone.now()
    if token.used_at is None or now - token.used_at > USE_NOTED_EVERY:
        Token.objects.filter(pk=token.pk).update(used_at=now)
    return token.user
