from django.urls import include, path, re_path

from study.console.views import public
from study.rater import practice, survey, visit, votes
from study.server import pages

urlpatterns = [
    path("s/<slug:slug>/vote", votes.vote, name="vote"),
    re_path(r"^i/(?P<name>[0-9a-f]{32})\.jpg$", votes.rendition),
    path("s/<slug:slug>/hand", votes.hand, name="hand"),
    path("s/<slug:slug>/", visit.visit, name="visit"),
    path("s/<slug:slug>/withdraw", visit.withdraw, name="withdraw"),
    path("s/<slug:slug>/practice", practice.answer, name="practice"),
    path("s/<slug:slug>/survey", survey.answer, name="survey"),
    path("s/<slug:slug>/afresh", visit.afresh),
    path("s/<slug:slug>/skipped", visit.skipped),
    path("s/<slug:slug>/pictures/<slug:digest>.jpg", votes.illustration, name="illustration"),
    path("console/", include("study.console.urls")),
    path("results/<slug:slug>/", public.page, name="published"),
    path("health", pages.health),
    path("", pages.front),
]
handler404 = pages.not_found
handler500 = pages.broken
