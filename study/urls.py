from django.urls import include, path, re_path

from study.console.views import results
from study.web import site, visit, votes

urlpatterns = [
    path("s/<slug:slug>/vote", votes.vote, name="vote"),
    re_path(r"^i/(?P<name>[0-9a-f]{32})\.jpg$", votes.rendition),
    path("s/<slug:slug>/hand", votes.hand, name="hand"),
    path("s/<slug:slug>/", visit.visit, name="visit"),
    path("s/<slug:slug>/withdraw", visit.withdraw, name="withdraw"),
    path("console/", include("study.console.urls", namespace="console")),
    path("results/<slug:slug>/", results.public, name="published"),
    path("health", site.health),
    path("", site.front),
]
handler404 = site.not_found
handler500 = site.broken
