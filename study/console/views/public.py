"""The page of results that anyone may see: a closed study's, or the live leaderboard of one that stays open."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.cache import cache
from django.db.models import OuterRef, Q, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_safe

from study.actions.sharing import ON_PUBLIC_PAGE
from study.common.hashing import digest
from study.console.pages import POLICY
from study.console.views.results import dashboard
from study.models import Event, Study
from study.server import access

KEPT_S, RELOAD_S = 10, 2
STALE = timedelta(minutes=1)


class Kept(NamedTuple):
    """A page that `is_waiting` has no numbers or stale ones, and serves only until the count after `counted_at`."""

    html: str
    is_waiting: bool
    counted_at: datetime | None


@require_safe
def page(request: HttpRequest, slug: str) -> HttpResponse:
    """Most requests cost one query. A page is kept for a moment, but never past a line in the study's history."""
    changes = Event.objects.filter(study=OuterRef("pk")).exclude(kind=Event.Kind.LOOK).order_by("-id")
    public = Study.objects.filter(Q(leaderboard__isnull=False) | Q(pk__in=access.published().filter(slug=slug)))
    facts = (
        public.filter(slug=slug)
        .values_list("pk", "salt", Subquery(changes.values("id")[:1]), "cached_results__counted_at")
        .first()
    )
    if facts is None:
        raise Http404
    pk, salt, last_change, counted_at = facts
    key = f"public:{digest(salt, last_change, request.GET.get('detail', ''))}"
    kept = cache.get(key)
    if kept is None or (kept.is_waiting and kept.counted_at != counted_at):
        kept = Kept(*_render(request, Study.objects.get(pk=pk)), counted_at)
        cache.set(key, kept, KEPT_S)
    headers = {"Content-Security-Policy": POLICY} | ({"Refresh": str(RELOAD_S)} if kept.is_waiting else {})
    return HttpResponse(kept.html, headers=headers)


def _render(request: HttpRequest, study: Study) -> tuple[str, bool]:
    """The template does not get the request, so that nothing of one visitor's is kept for the next."""
    context = dashboard(request, study, wait=False, public=ON_PUBLIC_PAGE)
    cached = context["cached"]
    is_waiting = cached is None or (not context["current"] and timezone.now() - cached.counted_at > STALE)
    return render_to_string("console/public.html", context | {"study": study, "look_cost": ""}), is_waiting
