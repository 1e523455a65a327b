"""A study's members, its public page and its history."""

from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from study.actions import accounts, sharing
from study.console import invitations
from study.console.forms.accounts import ShareForm
from study.console.pages import Request, attempt, chosen_id, done, go, paged, posted, show, study_page
from study.errors import UserError
from study.models import Event, Role, Study
from study.queries import leaderboard
from study.server import access
from study.server.guards import address


@study_page(change=Role.OWNER)
def members(request: Request, study: Study) -> HttpResponse:
    form = ShareForm(*posted(request))
    if form.is_valid():
        name, role = form.cleaned_data["username"], Role(form.cleaned_data["role"])
        with attempt(form):
            if name:
                return _set_role(request, study, _colleague(name), role)
            invitations.make(request, study, role)
            return go("sharing", study.slug)
    context = {
        "members": study.members.select_related("user").order_by("-role", "user__username"),
        "unowned": not study.members.filter(role=Role.OWNER).exists(),
        "invitations": study.invitations.all(),
        "public_link": address(request, reverse("published", args=[study.slug])),
        "published": access.published().filter(pk=study.pk).exists(),
        "live": leaderboard.is_live(study),
    }
    return show(
        request, "sharing", "Sharing", tab="sharing", form=form, link=invitations.fresh_link(request, study), **context
    )


@study_page(see=Role.OWNER)
def unshare(request: Request, study: Study) -> HttpResponse:
    with attempt(request):
        if "revoke" in request.POST:
            accounts.revoke(get_object_or_404(study.invitations, pk=chosen_id(request, "revoke")))
            done(request, "Withdrew an invitation")
        elif "member" in request.POST:
            member = get_object_or_404(study.members, pk=chosen_id(request, "member"))
            return _set_role(request, study, member.user, None)
    return go("sharing", study.slug)


@study_page(see=Role.OWNER)
def publish(request: Request, study: Study) -> HttpResponse:
    with attempt(request):
        if request.POST.get("to") == "publish":
            sharing.publish(study)
            done(request, "Published the results")
        elif request.POST.get("to") == "live":
            sharing.publish(study, live=True)
            done(request, "Published a live leaderboard")
        elif request.POST.get("to") == "hide":
            sharing.unpublish(study)
            done(request, "Took the public results down")
    return go("sharing", study.slug)


@study_page()
def log(request: Request, study: Study) -> HttpResponse:
    entries = Event.objects.filter(Q(study=study) | Q(pool=study.pool)).select_related("user").order_by("-id")
    return show(request, "log", "History", tab="sharing", page=paged(request, entries, 50))


def _colleague(name: str) -> User:
    found = User.objects.filter(username=name).first()
    if found is None or accounts.is_guest(found):
        raise UserError(f"Nobody here is called “{name}”. Leave the name empty to get an invitation link.")
    return found


def _set_role(request: Request, study: Study, user: User, role: Role | None) -> HttpResponse:
    sharing.share(study, user, role, by=request.user)
    done(request, f"Shared the study with {user} as {role.label.lower()}" if role else f"Removed {user}")
    return go("sharing", study.slug) if access.studies(request.user).filter(pk=study.pk).exists() else go("index")
