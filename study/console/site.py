"""Django's admin site in Unfold's theme, which gives the console its login, frame and navigation."""

from typing import Any

from django.http import HttpRequest
from unfold.sites import UnfoldAdminSite

from study.console.forms.accounts import LoginForm

# The theme's Alpine.js evaluates its attributes, and its colours come in a <style>. Inline scripts stay forbidden.
POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class Console(UnfoldAdminSite):
    """No model is registered: the admin's own pages would write to tables behind the actions' backs."""

    login_form = LoginForm
    login_template = "console/login.html"

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def get_sidebar_list(self, request: HttpRequest) -> list[dict[str, Any]]:
        section = request.path.split("/")[2]
        places = [("Studies", "compare", ""), ("Pools", "list_alt", "pools/"), ("Account", "person", "account/")]
        current = f"{section}/" if section in ("pools", "account") else ""
        items = [
            {
                "title": title,
                "icon": icon,
                "link": f"/console/{path}",
                "active": path == current,
                "has_permission": True,
            }
            for title, icon, path in places
        ]
        return [{"items": items}]


site = Console("console")
