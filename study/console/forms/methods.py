"""Defining methods, and uploading their images."""

from typing import Any

from django import forms
from django.contrib.auth.models import User

from generation import registry
from study.config import recipes
from study.console.forms.base import Form
from study.console.forms.schema import JSON, SchemaForm
from study.inputs.naming import KEYS
from study.models import Method, Role, Study
from study.server import access


def kinds() -> dict[str, str]:
    """What each kind that makes its own outputs does, among those that a form may define."""
    summaries = {kind: plugin.summary for kind, plugin in registry.methods().items() if kind not in registry.OUTSIDE}
    return summaries | {Method.SELECT: "Best of N: a scorer picks among other methods' candidates"}


class MethodName(forms.CharField):
    def __init__(self, label: str = "Name", **options: Any) -> None:
        super().__init__(label=label, max_length=60, **options)

    def validate(self, value: str) -> None:
        super().validate(value)
        if not value.isprintable():
            raise forms.ValidationError("Use printable characters only.")


class MethodForm(SchemaForm):
    """For a new method of the kind, or with `name` for that one."""

    def __init__(self, study: Study, kind: str, data: Any, stored: JSON, name: str = "") -> None:
        of_folder = {"folder": stored.get("folder", "")} | {key: stored.get(key) for key in KEYS}
        fixed = of_folder if kind == Method.IMPORT else {}
        super().__init__(recipes.method_kinds()[kind], data, stored, "method", fixed=fixed)
        self.study = study
        if not name:
            self.fields = {"name": MethodName(help_text="For tables and figures. Raters never see it.")} | self.fields
        if "model" in self.fields:
            self.fields[
                "model"
            ].help_text = "A Hugging Face id such as CompVis/stable-diffusion-v1-4, or diptych/shapes."
        if kind == Method.SELECT:
            sources = [(other.name,) * 2 for other in study.methods.exclude(kind=Method.SELECT)]
            scorers = [(scorer, f"{scorer}: {plugin.summary}") for scorer, plugin in registry.scorers().items()]
            self.fields["from"] = forms.MultipleChoiceField(
                label="Choose from", choices=sources, widget=forms.CheckboxSelectMultiple
            )
            self.fields["scorer"] = forms.ChoiceField(choices=scorers)

    def clean_name(self) -> str:
        if self.study.methods.filter(name=self.cleaned_data["name"]).exists():
            raise forms.ValidationError("The study has a method of this name already.")
        return self.cleaned_data["name"]

    def clean_from(self) -> list[str]:
        """The order breaks ties, and checkboxes cannot show it, so the same choice keeps the same order."""
        chosen, before = self.cleaned_data["from"], self.initial["from"] or []
        return before if set(chosen) == set(before) else chosen


class RenameForm(Form):
    name = MethodName(help_text="For tables and figures. It can change until the method has votes.")


class CopyMethodForm(Form):
    study = forms.ModelChoiceField(Study.objects.none(), label="Into the study", empty_label=None)
    name = MethodName()

    def __init__(self, user: User, method: Method, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.initial = {"name": method.name}
        self.fields["study"].queryset = access.studies(user, Role.EDITOR).order_by("-id")  # type: ignore[attr-defined]

    def clean(self) -> None:
        if not self.errors and self.cleaned_data["study"].methods.filter(name=self.cleaned_data["name"]).exists():
            self.add_error("name", "That study has a method of this name already.")
