"""Who is calling, and what they may reach. The rules are those of study.server.access."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet, Value
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja.errors import HttpError

from study.actions import states
from study.common.progress import chunks
from study.errors import UserError
from study.models import Draw, Image, Pool, Role, Study, Upload
from study.server import access


@dataclass(frozen=True)
class Caller:
    """Without a `user` it is a program that has opened this machine's home, and may reach all that commands can."""

    user: User | None

    def studies(self, least: int = Role.VIEWER) -> QuerySet[Study]:
        return access.studies(self.user, least) if self.user else Study.objects.annotate(role=Value(Role.OWNER))

    def study(self, slug: str, least: int = Role.VIEWER) -> Study:
        """With the caller's `role` in it."""
        found = self.studies().filter(slug=slug).select_related("pool").first()
        if found is None:
            raise HttpError(404, f"There is no study “{slug}”, or it has not been shared with you.")
        if self.user and least > Role.VIEWER:
            access.study(self.user, slug, least)
        states.close_if_due(found)
        return found

    def pools(self) -> QuerySet[Pool]:
        return access.pools(self.user) if self.user else Pool.objects.all()

    def own_pools(self) -> QuerySet[Pool]:
        return access.own_pools(self.user) if self.user else Pool.objects.all()

    def pool(self, pk: int, *, editing: bool = False) -> Pool:
        found = get_object_or_404(self.pools(), pk=pk)
        if self.user and editing:
            access.require_pool_editor(self.user, found)
        return found

    def held(self, hashes: Iterable[str]) -> dict[str, int]:
        """The ids of those images that the caller has sent, or can see in a study. Others' stay hidden."""
        found: dict[str, int] = {}
        seen = set(self.studies().values_list("id", flat=True)) if self.user else set()
        for some in chunks(set(hashes)):
            stored = dict(Image.objects.filter(sha256__in=some).values_list("id", "sha256"))
            own = set(stored)
            if self.user:
                own = set(Upload.objects.filter(image__in=stored, user=self.user).values_list("image", flat=True))
                own |= {image for image, study in _uses(stored.keys() - own) if study in seen}
            found |= {stored[pk]: pk for pk in own}
        return found

    def images(self, hashes: Iterable[str]) -> dict[str, int]:
        wanted = set(hashes)
        found = self.held(wanted)
        for sha256 in sorted(wanted - found.keys()):
            raise UserError(f"You have not uploaded an image with the hash {sha256}. Upload it first.")
        return found

    def unshared(self, image_ids: Iterable[int]) -> set[int]:
        """Those that are in no study which the caller may not edit."""
        own, found = set(self.studies(Role.EDITOR).values_list("id", flat=True)), set(image_ids)
        return found - {image for some in chunks(found) for image, study in _uses(some) if study not in own}


def _uses(image_ids: Iterable[int]) -> Iterable[Any]:
    """Pairs of an image's id and a study's."""
    return Draw.objects.filter(candidate__image__in=image_ids).values_list("candidate__image", "method__study")


def role_in(study: Study) -> Role:
    """For a study that came from a Caller."""
    return Role(study.role)  # type: ignore[attr-defined]


class Request(HttpRequest):
    """One that has passed the gate. `json` is its body, as it was sent."""

    auth: Caller
    json: Any
