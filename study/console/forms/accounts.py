"""Logging in, joining and changing a password."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth import forms as auth
from django.contrib.auth.models import User

from study.actions import throttle
from study.console.forms.base import Form
from study.models import Role
from study.rater.access import network

PERIOD = timedelta(minutes=15)
# One network cannot use up an account's allowance, so it cannot lock its owner out.
TRIES_PER_NETWORK, TRIES_PER_ACCOUNT = 10, 50
PASSWORD_HELP = "At least 10 characters, and not a common one."


class LoginForm(Form, auth.AuthenticationForm):
    error_messages = auth.AuthenticationForm.error_messages | {"invalid_login": "That name and password do not match."}

    def clean(self) -> dict[str, Any]:
        assert self.request
        allowances = [
            ("login from", network(self.request), TRIES_PER_NETWORK),
            ("login as", self.cleaned_data.get("username", "").casefold(), TRIES_PER_ACCOUNT),
        ]
        if not all(throttle.allow(*allowance, PERIOD) for allowance in allowances):
            raise forms.ValidationError("There have been too many failed logins. Try again in 15 minutes.")
        cleaned = super().clean()
        for action, who, _ in allowances:
            throttle.refund(action, who)
        return cleaned


class JoinForm(auth.UserCreationForm):
    template_name = Form.template_name

    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Colleagues share studies with you by this name. No spaces."}

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields["password1"].help_text = PASSWORD_HELP
        self.fields["password2"].label, self.fields["password2"].help_text = "Password again", ""


class PasswordForm(Form, auth.PasswordChangeForm):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields["old_password"].widget.attrs.pop("autofocus")
        self.fields["new_password1"].help_text = PASSWORD_HELP
        self.fields["new_password2"].label, self.fields["new_password2"].help_text = "New password again", ""


class ShareForm(Form):
    username = forms.CharField(
        required=False, max_length=150, help_text="Leave it empty to get an invitation link for somebody new."
    )
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int, initial=Role.EDITOR)


class TokenForm(Form):
    name = forms.CharField(label="Name of a new token", max_length=60, help_text="Say where you use it, as in cluster.")
