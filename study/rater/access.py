"""Who is asking: the rater behind a cookie or a panel link, and the network that a request comes from."""

import ipaddress
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from study.models import Rater, Study

# The cookie holds the tokens of those who took part in this browser, the newest first. A page's links and forms name
# its rater by a seat, the start of their token, so that each tab keeps its own.
COOKIE, SEAT = "rater", "seat"
SEAT_LENGTH, MOST_SEATS = 6, 12
A_YEAR_S = 365 * 24 * 3600


def seat_of(token: str) -> str:
    return token[:SEAT_LENGTH]


def token(request: HttpRequest) -> str:
    seat = _seat(request)
    for found in _tokens(request):
        if not seat or seat == seat_of(found):
            return found
    return ""


def same_seat(request: HttpRequest, slug: str, **more: str | list[str]) -> str:
    """The study's page, for the rater of this request."""
    seat = _seat(request)
    query = urlencode(({SEAT: seat} if seat else {}) | more, doseq=True)
    return f"/s/{slug}/?{query}" if query else f"/s/{slug}/"


def rater(request: HttpRequest, slug: str) -> Rater | None:
    # This runs for every hand that is dealt, where building a query would cost more than running it.
    mine = "SELECT * FROM study_rater WHERE token = %s"
    for found in Rater.objects.raw(mine, [token(request)]):
        for study in Study.objects.raw("SELECT * FROM study_study WHERE id = %s AND slug = %s", [found.study_id, slug]):
            found.study = study
            return found
    return None


def remember(request: HttpRequest, response: HttpResponse, who: Rater) -> None:
    tokens = [who.token, *_others(request, who)][:MOST_SEATS]
    set_cookie(request, response, who.study, COOKIE, ".".join(tokens))


def forget(request: HttpRequest, response: HttpResponse, who: Rater) -> None:
    set_cookie(request, response, who.study, COOKIE, ".".join(_others(request, who)))


def forget_all(response: HttpResponse, study: Study) -> None:
    response.delete_cookie(COOKIE, path=study.get_absolute_url())


def set_cookie(request: HttpRequest, response: HttpResponse, study: Study, name: str, value: str) -> None:
    path = study.get_absolute_url()
    response.set_cookie(name, value, A_YEAR_S, path=path, secure=request.is_secure(), httponly=True, samesite="Lax")


def is_panel_link(request: HttpRequest, study: Study) -> bool:
    panel = study.rules.panel
    return panel is not None and panel.parameter.lower() in _parameters(request)


def panel_id(request: HttpRequest, study: Study) -> str | None:
    panel = study.rules.panel
    return panel.id_in(_parameters(request)) if panel else None


def returning_participant(request: HttpRequest, study: Study) -> Rater | None:
    """The rater whose panel link this is, by the settings that they joined under."""
    parameters = _parameters(request)
    ids = [value for name, value in parameters.items() if name != SEAT and "\0" not in value]
    for found in study.raters.filter(panel_id__in=ids[:20]):
        if any(panel and panel.id_in(parameters) == found.panel_id for panel in (found.panel, study.rules.panel)):
            return found
    return None


def network(request: HttpRequest) -> str:
    """The address that the outermost trusted proxy saw; for IPv6 its /64, which one subscriber has to themselves."""
    hops = [*request.META.get("HTTP_X_FORWARDED_FOR", "").split(","), request.META.get("REMOTE_ADDR", "")]
    hops = [hop.strip() for hop in hops if hop.strip()] or [""]
    seen = hops[max(0, len(hops) - 1 - settings.PROXIES)]
    try:
        address = ipaddress.ip_address(seen)
    except ValueError:
        return seen
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.ip_network((address, 64), strict=False))
    return str(address)


def _seat(request: HttpRequest) -> str:
    return request.POST.get(SEAT) or request.GET.get(SEAT) or ""


def _tokens(request: HttpRequest) -> list[str]:
    return [found for found in request.COOKIES.get(COOKIE, "").split(".") if found.isalnum()]


def _others(request: HttpRequest, who: Rater) -> list[str]:
    return [found for found in _tokens(request) if found != who.token]


def _parameters(request: HttpRequest) -> dict[str, str]:
    return {name.lower(): str(value).strip() for name, value in request.GET.items()}
