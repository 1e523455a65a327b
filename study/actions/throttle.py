"""Limits on how often something may be tried, kept without storing who tried."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac

from study.models import Throttle

HOUR = timedelta(hours=1)


def allow(action: str, who: str, limit: int, period: timedelta = HOUR) -> bool:
    """Count an attempt at `action` by `who`, and say whether it is within `limit` for the current period."""
    now = timezone.now()
    forget_lapsed()
    key = _key(action, who)
    Throttle.objects.bulk_create([Throttle(key=key, expires_at=now + period)], ignore_conflicts=True)
    return bool(Throttle.objects.filter(key=key, count__lt=limit).update(count=F("count") + 1))


def refund(action: str, who: str) -> None:
    """Take back an attempt that turned out to be honest, such as a right password."""
    Throttle.objects.filter(key=_key(action, who), count__gt=0).update(count=F("count") - 1)


def forget_lapsed() -> None:
    Throttle.objects.filter(expires_at__lte=timezone.now()).delete()


def _key(action: str, who: str) -> str:
    """Twenty bits of a keyed hash: even with the key, thousands of IPv4 addresses fit each row."""
    return f"{action} {salted_hmac(action, who, algorithm='sha256').hexdigest()[:5]}"
