"""The settings that matter once strangers can reach the site."""

from collections.abc import Iterator

from django.conf import settings
from django.core import checks

from study.server.doctor import Finding

FIXES = {
    "security.W009": "Unset DIPTYCH_SECRET_KEY to have one made, or give it 50 or more random characters.",
    "security.W018": "Unset DIPTYCH_DEBUG.",
}


def public() -> Iterator[Finding]:
    if not settings.PUBLIC_URL:
        fix = "To host a public study, set DIPTYCH_URL and put a TLS proxy in front. See docs/hosting.md."
        yield Finding("ok", "There is no public address.", fix)
        if settings.DEBUG:
            yield Finding("warning", "Error pages show code and settings to anyone.", FIXES["security.W018"])
    elif not settings.SECURE_SSL_REDIRECT:
        fix = "Put a TLS proxy in front, and begin DIPTYCH_URL with https://. See docs/hosting.md."
        yield Finding("failure", f"{settings.PUBLIC_URL} sends passwords and raters' cookies unencrypted.", fix)
    else:
        yield from list(_faults()) or [Finding("ok", f"The settings for {settings.PUBLIC_URL} are safe.")]


def _faults() -> Iterator[Finding]:
    if not settings.PROXIES:
        message = "An https address needs a proxy, and with none trusted every page redirects to itself."
        yield Finding("failure", message, "Unset DIPTYCH_PROXIES, or set it to the number of proxies in front.")
    if "*" in settings.ALLOWED_HOSTS:
        yield Finding("warning", "The site answers under any host name.", "Name the hosts in DIPTYCH_HOSTS.")
    for problem in checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True):
        if problem.is_serious(checks.WARNING) and not problem.is_silenced():
            fix = FIXES.get(problem.id or "") or problem.hint or "See `diptych check --deploy`."
            yield Finding("failure", problem.msg, fix)
