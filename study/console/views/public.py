"""The page of results that anyone may see: a closed study's, or the live leaderboard of one that stays open."""

from django.core.cache import cache
from django.db.models import OuterRef, Q, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe

from study.actions.sharing import ON_PUBLIC_PAGE
from study.common.hashing import digest
from study.console.pages import POLICY
from study.console.views.results import dashboard
from study.models import Event, Study
from study.server import access

KEPT_S, COUNTING_S = 10, 2


@require_safe
def page(request: HttpRequest, slug: str) -> HttpResponse:
    """Most requests cost one query. A page is kept for a moment, but never past a line in the study's history."""
    changes = Event.objects.filter(study=OuterRef("pk")).exclude(kind=Event.Kind.LOOK).order_by("-id")
    public = Study.objects.filter(Q(leaderboard__isnull=False) | Q(pk__in=access.published().filter(slug=slug)))
    last_change = Subquery(changes.values("id")[:1])
    found = public.filter(slug=slug).values_list("pk", "salt", last_change).first()
    if found is None:
        raise Http404
    key = f"public:{digest(found, request.GET.get('detail', ''))}"
    kept = cache.get(key)
    if kept is None:
        kept = _render(request, Study.objects.get(pk=found[0]))
        cache.set(key, kept, COUNTING_S if kept[1] else KEPT_S)
    html, is_counting = kept
    headers = {"Content-Security-Policy": POLICY} | ({"Refresh": str(COUNTING_S)} if is_counting else {})
    return HttpResponse(html, headers=headers)


def _render(request: HttpRequest, study: Study) -> tuple[str, bool]:
    """Without the request, so that nothing of one visitor's is kept for the next."""
    context = dashboard(request, study, wait=False, public=ON_PUBLIC_PAGE) | {"study": study, "look_cost": ""}
    return render_to_string("console/public.html", context), context["cached"] is None
