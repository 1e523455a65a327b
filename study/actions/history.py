"""The log of who changed what in the console."""

from django.contrib.auth.models import User

from study.models import Change, Pool, Study


def record(user: User, text: str, subject: Study | Pool) -> None:
    Change.objects.create(user=user, text=text, **{"study" if isinstance(subject, Study) else "pool": subject})
