from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from study.actions import accounts, sharing, tokens
from study.console.forms.accounts import TRIES_PER_NETWORK
from study.models import Invitation, Role, Throttle
from tests.support.console import PASSWORD


def join(person, link, name, password=PASSWORD):
    return person.post(link, username=name, password1=password, password2=password)


def shown_link(person):
    return person.page.select_one("[aria-label='Invitation link']")["value"]


def test_the_first_link_makes_one_administrator(researcher, make_study):
    accounts.guest_pass(make_study())
    earlier, link = (f"join/{accounts.invite(None)}/" for _ in range(2))
    assert "Nobody has an account yet" in researcher().get("").text
    assert "too short" in join(researcher(), link, "ada", "x7!").text
    assert "trial" in join(researcher(), link, "ada").text
    assert [join(researcher(), spent, "eve").status for spent in (link, earlier)] == [404, 404]
    assert list(User.objects.filter(is_superuser=True).values_list("username", flat=True)) == ["ada"]


def test_the_first_link_dies_with_an_account_from_the_command_line(researcher):
    link = f"join/{accounts.invite(None)}/"
    User.objects.create_superuser("root", password=PASSWORD)
    assert join(researcher(), link, "eve").status == 404


def test_an_invitation_gives_its_role_once(own_study, ada, researcher):
    study = own_study()
    link = shown_link(ada.get("studies/trial/sharing/").press("Share", role=Role.VIEWER))
    assert link.split("/")[-2] not in str(list(Invitation.objects.values()))
    assert "ada invites you" in researcher().get(link).text
    assert join(researcher(), link, "bob").path == "/console/studies/trial/"
    assert join(researcher(), link, "eve").status == 404
    assert dict(study.members.values_list("user__username", "role")) == {"ada": Role.OWNER, "bob": Role.VIEWER}
    assert not User.objects.get(username="bob").is_superuser
    assert "ada Shared the study with bob as viewer" in ada.get("studies/trial/log/").text


def test_an_invitation_never_lowers_a_role(own_study, ada):
    study = own_study()
    ada.get(f"join/{accounts.invite(ada.user, study, Role.VIEWER)}/").press("Join as ada")
    assert study.members.get().role == Role.OWNER


@pytest.mark.parametrize("end", ["withdrawn", "expired", "its sender removed"])
def test_an_invitation_ends(own_study, ada, researcher, end):
    study = own_study()
    link = shown_link(ada.get("studies/trial/sharing/").press("Share"))
    if end == "withdrawn":
        ada.press("Withdraw")
    elif end == "expired":
        Invitation.objects.update(expires_at=timezone.now())
    else:
        bob = researcher("bob").user
        sharing.share(study, bob, Role.OWNER, by=ada.user)
        sharing.share(study, ada.user, None, by=bob)
    assert join(researcher(), link, "eve").status == 404


def test_only_administrators_invite_to_the_site(researcher, ada):
    assert ada.post("account/invite/").status == 403
    link = shown_link(researcher("root", True).get("account/").press("Make an invitation link"))
    assert ada.post(link).status == 403
    assert "Run your first study" in join(researcher(), link, "bob").text


def test_a_guests_link_expires_and_cannot_be_altered(make_study, researcher, monkeypatch):
    secret = accounts.guest_pass(make_study())
    assert researcher().get(f"guest/x{secret}/").status == 404
    monkeypatch.setattr(accounts, "GUEST_LIFE", timedelta(seconds=-1))
    assert researcher().get(f"guest/{secret}/").status == 404


def test_logins_are_throttled_by_network_without_keeping_it(ada, researcher):
    def log_in(password, address="192.0.2.7"):
        data = {"username": "ada", "password": password}
        return researcher().client.post("/console/login/", data, REMOTE_ADDR=address)

    assert {log_in(PASSWORD).status_code for _ in range(TRIES_PER_NETWORK + 1)} == {302}
    assert all("do not match" in log_in("wrong").text for _ in range(TRIES_PER_NETWORK))
    assert "too many" in log_in(PASSWORD).text
    assert log_in(PASSWORD, "192.0.2.8").status_code == 302
    assert "192.0.2" not in str(list(Throttle.objects.values()))


def test_a_new_password_ends_other_sessions(ada, researcher):
    laptop = researcher().post("login/", username="ada", password=PASSWORD)
    assert laptop.path == "/console/"
    new = dict.fromkeys(["new_password1", "new_password2"], "another long one")
    assert "is changed" in ada.get("account/").press("Change password", old_password=PASSWORD, **new).text
    assert laptop.get("").path.startswith("/console/login/")
    assert ada.press("Log out").get("").path.startswith("/console/login/")


def test_a_token_is_shown_once_and_only_its_holder_revokes_it(ada, researcher):
    secret = ada.get("account/").press("Make a token", name="cluster").page.select_one(".copy input")["value"]
    assert tokens.holder(secret) == ada.user and "no-store" in ada.response["Cache-Control"]
    assert secret not in str(dict(ada.client.session))
    assert "already a token called" in ada.press("Make a token", name="cluster").text
    assert "cluster" in ada.get("account/").text and secret.encode() not in ada.content
    assert researcher("eve").post("account/tokens/", revoke=ada.user.tokens.get().pk).status == 404
    assert "Revoked" in ada.press("Revoke cluster").text and tokens.holder(secret) is None
