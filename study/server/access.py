"""Who may see and change what. Every page fetches its study, pool, request or image through here.

What somebody may not see is “not found”, so that its existence stays hidden too.
"""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Case, Exists, F, IntegerField, OuterRef, Q, QuerySet, Subquery, Value, When
from django.http import Http404
from django.shortcuts import get_object_or_404

from study.actions.accounts import is_guest
from study.models import Draw, Image, Job, JobRequest, Member, Pool, Prompt, Role, Study


def studies(user: User, least: int = Role.VIEWER) -> QuerySet[Study]:
    """The studies in which the user has at least that role, each with its `role`."""
    members = Member.objects.filter(study=OuterRef("pk"))
    role = Subquery(members.filter(user=user).values("role"))
    unowned = When(~Exists(members.filter(role=Role.OWNER)), then=Value(Role.OWNER))
    ranked = Study.objects.annotate(
        role=Case(unowned, default=role, output_field=IntegerField()) if user.is_superuser else role
    )
    return ranked.filter(role__gte=least)


def study(user: User, slug: str, least: int) -> tuple[Study, int]:
    found = get_object_or_404(studies(user).select_related("pool"), slug=slug)
    role: int = found.role  # type: ignore[attr-defined]
    if role < least:
        raise PermissionDenied(f"You need to be an {Role(least).label.lower()} of this study to do that.")
    return found, role


def published() -> QuerySet[Study]:
    return Study.objects.filter(state=Study.State.CLOSED, publication__closed_at=F("closed_at"))


def require_researcher(user: User) -> None:
    if is_guest(user):
        raise PermissionDenied("The demonstration's guest can only look. Log in with an account of your own.")


def own_pools(user: User) -> QuerySet[Pool]:
    """Those on which the user may build a study. Building on somebody else's would keep them from editing it."""
    return Pool.objects.filter(Q(owner=user) | Q(owner=None) if user.is_superuser else Q(owner=user))


def pools(user: User) -> QuerySet[Pool]:
    return Pool.objects.filter(Q(id__in=own_pools(user)) | Q(id__in=studies(user).values("pool")))


def may_edit_pool(user: User, pool: Pool) -> bool:
    """An edit reaches every study of the pool, so it takes the right to edit each of them."""
    users = set(pool.studies.values_list("id", flat=True))
    if users:
        return users <= set(studies(user, Role.EDITOR).filter(pool=pool).values_list("id", flat=True))
    return own_pools(user).filter(pk=pool.pk).exists()


def require_pool_editor(user: User, pool: Pool) -> None:
    if not may_edit_pool(user, pool):
        raise PermissionDenied("A study that you may not edit uses this pool. Make a copy, and change that.")


def role_to_download(what: str) -> int:
    """The payment list holds panel ids."""
    return Role.EDITOR if what == "payments" else Role.VIEWER


def job_request(user: User, key: str, *, to_continue: bool = False) -> tuple[JobRequest, Job]:
    """The user's own request, for as long as they keep the right to what it is about."""
    found = get_object_or_404(JobRequest.objects.select_related("job__study"), user=user, key=key)
    job = found.job
    if job is None:
        raise Http404
    if job.study and job.kind == "export-study":
        study(user, job.study.slug, role_to_download(job.arguments["what"]))
    elif job.study:
        study(user, job.study.slug, Role.EDITOR if to_continue else Role.VIEWER)
    if Pool.objects.filter(id__in=job.arguments.get("pools", [])).exclude(id__in=pools(user)).exists():
        raise Http404
    return found, job


def image(of: Study, pk: int) -> Image:
    """One of the study's candidates, grids or photos. Studies share images, so an id alone proves nothing."""
    found = get_object_or_404(Image, pk=pk)
    drawn = Draw.objects.filter(candidate__image=pk).values_list("method__study", flat=True)
    if of.pk in drawn or found.slots.filter(item__study=of).exists() or found.tiles.filter(item__study=of).exists():
        return found
    if Prompt.objects.filter(reference=pk, pool=of.pool_id).exists():
        return found
    raise Http404
