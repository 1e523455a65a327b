"""Getting in and out, and looking after one's account."""

from typing import Any

from django.contrib import auth, messages
from django.contrib.auth.views import LoginView, LogoutView
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.cache import never_cache

from study.actions import accounts, tokens
from study.console import invitations
from study.console.forms.accounts import JoinForm, LoginForm, PasswordForm, TokenForm
from study.console.pages import Request, attempt, chosen_id, done, go, open_page, page, posted, refuse, show
from study.server import access

logout = LogoutView.as_view(next_page="console:login")


@open_page
def login(request: Request) -> HttpResponseBase:
    context = {"title": "Log in", "first_run": not accounts.any_exist()}
    view = LoginView.as_view(form_class=LoginForm, template_name="console/login.html", extra_context=context)
    return view(request)


@open_page
def join(request: Request, secret: str) -> HttpResponse:
    """Opening the link uses nothing up, so a chat program's preview of it does no harm."""
    invitation = accounts.find_invitation(secret)
    if invitation is None:
        return refuse(request, "This link no longer works", accounts.SPENT, 404)
    known = request.user.is_authenticated and not accounts.is_guest(request.user)
    if known and not invitation.study:
        return refuse(request, "You already have an account", "Pass this link on to the person it is for.", 403)
    form = None if known else JoinForm(*posted(request))
    if request.method == "POST" and (form is None or form.is_valid()):
        user = form.save(commit=False) if form else request.user
        with attempt(request):
            accounts.accept(invitation, user)
            auth.login(request, user)
            request.session.set_expiry(None)
            return go("study", invitation.study.slug) if invitation.study else go("index")
    return show(request, "join", "Welcome", invitation=invitation, form=form)


@open_page
def guest(request: Request, secret: str) -> HttpResponse:
    member = accounts.guest_behind(secret)
    if member is None:
        return refuse(request, "This link has expired", "Run the demonstration again for a new one.", 404)
    if not (request.user.is_authenticated and access.studies(request.user).filter(pk=member.study_id).exists()):
        auth.login(request, member.user)
        request.session.set_expiry(accounts.GUEST_LIFE)
    return go("results", member.study.slug)


@page
def account(request: Request) -> HttpResponse:
    if request.method == "POST":
        access.require_researcher(request.user)
    form = PasswordForm(request.user, *posted(request))
    if form.is_valid():
        accounts.set_password(request.user, form.cleaned_data["new_password1"])
        auth.update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is changed, and your other sessions have ended.")
        return go("account")
    return _account(request, form=form)


@page
def invite(request: Request) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied("Only administrators invite people to the site. Owners can invite them to a study.")
    if "revoke" in request.POST:
        accounts.revoke(get_object_or_404(request.user.invitations, pk=chosen_id(request, "revoke")))
    elif request.method == "POST":
        invitations.make(request)
    return go("account")


@page
@never_cache
def api_tokens(request: Request) -> HttpResponse:
    """A new secret is in the answer to its POST and nowhere else, so not in the session either."""
    access.require_researcher(request.user)
    if "revoke" in request.POST:
        with attempt(request):
            name = get_object_or_404(request.user.tokens, pk=chosen_id(request, "revoke")).name
            tokens.revoke(request.user, name)
            done(request, f"Revoked the token “{name}”")
    elif request.method == "POST":
        form = TokenForm(request.POST)
        if form.is_valid():
            with attempt(form):
                return _account(request, secret=tokens.create(request.user, form.cleaned_data["name"]))
        return _account(request, token_form=form)
    return go("account")


def _account(request: Request, **given: Any) -> HttpResponse:
    context = {
        "form": PasswordForm(request.user),
        "link": invitations.fresh_link(request),
        "invitations": request.user.invitations.filter(study=None),
        "token_form": TokenForm(),
        "tokens": request.user.tokens.order_by("id"),
    }
    return show(request, "account", "Account", **context | given)
