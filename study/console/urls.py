from django.urls import path

from study.console import access
from study.console.pages import page, paged, show
from study.console.views import accounts, results

app_name = "admin"  # The theme's templates link to admin:index, admin:logout and admin:password_change.

urlpatterns = [
    path(
        "",
        page(
            lambda request: show(
                request, "index", "Studies", page=paged(request, access.studies(request.user).order_by("-id"), 30)
            )
        ),
        name="index",
    ),
    path("login/", accounts.login, name="login"),
    path("logout/", accounts.logout, name="logout"),
    path("join/<str:secret>/", accounts.join, name="join"),
    path("guest/<str:secret>/", accounts.guest, name="guest"),
    path("account/", accounts.account, name="password_change"),
    path("account/invite/", accounts.invite, name="invite"),
    path("studies/<slug:slug>/", results.results, name="study"),
    path("studies/<slug:slug>/results/", results.results, name="results"),
]
