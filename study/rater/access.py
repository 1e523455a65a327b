"""Who is asking: the rater behind a cookie or a panel link, and the network that a request comes from."""

import ipaddress
import re

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from study.models import Rater, Study

COOKIE = "rater"
A_YEAR_S = 365 * 24 * 3600


def token(request: HttpRequest) -> str:
    found = request.COOKIES.get(COOKIE, "")
    return found if found.isalnum() else ""


def rater(request: HttpRequest, slug: str) -> Rater | None:
    # This runs for every hand that is dealt, where building a query would cost more than running it.
    mine = "SELECT * FROM study_rater WHERE token = %s"
    for found in Rater.objects.raw(mine, [token(request)]):
        for study in Study.objects.raw("SELECT * FROM study_study WHERE id = %s AND slug = %s", [found.study_id, slug]):
            found.study = study
            return found
    return None


def remember(request: HttpRequest, response: HttpResponse, who: Rater) -> None:
    path = who.study.get_absolute_url()
    response.set_cookie(
        COOKIE, who.token, A_YEAR_S, path=path, secure=request.is_secure(), httponly=True, samesite="Lax"
    )


def panel_id(request: HttpRequest, study: Study) -> str | None:
    """The id in a panel's link. A placeholder that the panel did not fill in, such as {{%PID%}}, is none."""
    if not study.rules.panel:
        return None
    given = {name.lower(): str(value).strip() for name, value in request.GET.items()}
    found = given.get(study.rules.panel.parameter.lower(), "")
    return found if re.fullmatch(r"[\w.@+=-]{1,100}", found) else None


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
