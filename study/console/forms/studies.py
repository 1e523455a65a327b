"""Creating, copying, configuring and deleting a study."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile

from analysis.errors import InputError
from analysis.text import decode_text
from study.config import studyfile
from study.config.rules import Checks, Rules
from study.console.forms.base import Form, Upload
from study.console.forms.pools import PromptFiles
from study.errors import UserError
from study.models import Pool, Study
from study.server import access, untrusted_settings
from study.server.advice import for_console

# No such folder exists, so parsing a study file can mistake no model's name for a folder in it.
NOWHERE = Path(settings.HOME, "nowhere")
# By the name of the preset.
DESIGNS = {
    "": "One question about two images",
    "three-criteria": "Three questions about two images",
    "editing": "Two edits beside the original photo",
    "ratings": "Ratings of single images",
    "ranking": "Rankings of four images",
}


class NewSlug(forms.CharField):
    def __init__(self) -> None:
        help_text = "Letters, digits and hyphens. It is part of the raters' link, so it should name no method."
        super().__init__(label="Short name", max_length=60, help_text=help_text)
        self.widget.attrs |= {"placeholder": "my-study", "autofocus": True}

    def clean(self, value: Any) -> str:
        try:
            slug = studyfile.check_slug("-".join(super().clean(value).split()))
        except UserError as error:
            raise forms.ValidationError(str(error)) from None
        if Study.objects.filter(slug=slug).exists():
            raise forms.ValidationError("That name is taken. Choose another.")
        return slug


class PoolChoice(forms.ModelChoiceField):
    def __init__(self, user: User, **options: Any) -> None:
        super().__init__(access.own_pools(user).order_by("name"), required=False, **options)


class NewStudyForm(PromptFiles):
    slug = NewSlug()
    design = forms.ChoiceField(
        choices=DESIGNS, required=False, help_text="A start. Every question can be changed under Settings."
    )
    question = forms.CharField(
        max_length=300, required=False, initial=Rules().question, help_text="Raters answer this for every pair."
    )
    checks = forms.BooleanField(
        label="Screen raters with attention checks",
        required=False,
        initial=True,
        help_text="A few trials show an image for an unrelated prompt. Raters who miss three do not count.",
    )

    def __init__(self, user: User, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if access.own_pools(user).exists():
            self.fields["pool"] = PoolChoice(user, label="Or use one of your pools", empty_label="")
            self.fields["file"].required = False
        self.order_fields(["slug", "design", "question", "file", "pool", "checks"])

    def clean_question(self) -> str:
        if not self.cleaned_data["question"] and not self.cleaned_data.get("design"):
            raise forms.ValidationError("This field is required.")
        return self.cleaned_data["question"]

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["file"]) == bool(self.cleaned_data.get("pool")):
            self.add_error("file", "Choose either a file of prompts or a pool.")

    def rules(self) -> Rules:
        design = self.cleaned_data["design"]
        if design:
            rules = studyfile.parse(files("study").joinpath(f"presets/{design}.toml").read_text("utf-8"), NOWHERE).rules
        else:
            rules = Rules(question=self.cleaned_data["question"], checks=Checks())
        return rules if self.cleaned_data["checks"] else rules.model_copy(update={"checks": None})


class StudyFileForm(Form):
    """Cleans to the file's `text` and `rules`, and the `pool` that the study is to use."""

    file = Upload(studyfile.MAX_BYTES, ".toml", "A study.toml.", label="Study file")

    def __init__(self, user: User, study: Study | None, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.user, self.study = user, study
        if study is None:
            self.fields["pool"] = PoolChoice(user, label="Prompts", empty_label="The pool that the file names")

    def clean(self) -> None:
        if self.errors:
            return
        try:
            self._read(self.cleaned_data["file"])
        except (UserError, InputError) as error:
            self.add_error(None, for_console(str(error)))

    def _read(self, upload: UploadedFile) -> None:
        self.text = decode_text(upload.read(), upload.name or "The file")
        file = studyfile.parse(self.text, NOWHERE)
        untrusted_settings.check_file(file, self.study)
        if self.study and file.slug != self.study.slug:
            raise UserError(f"This file describes the study “{file.slug}”, not “{self.study}”.")
        if not self.study and Study.objects.filter(slug=file.slug).exists():
            raise UserError(f"The slug “{file.slug}” is taken. To update a study, upload the file in its settings.")
        self.pool, self.rules = self._pool(file.prompts), file.rules

    def _pool(self, name: str) -> Pool:
        if self.study and name != self.study.pool.name:
            raise UserError(f'Another pool would cost the study its images. Keep prompts = "{self.study.pool}".')
        chosen = self.study.pool if self.study else self.cleaned_data["pool"]
        pool = chosen or access.own_pools(self.user).filter(name=name.replace("\0", "")).first()
        if pool:
            return pool
        raise UserError(f"You have no pool called “{name}”. Upload the prompts under Pools, then choose them here.")


class CopyStudyForm(Form):
    slug = NewSlug()
    own_pool = forms.BooleanField(
        label="Give the copy its own prompts",
        required=False,
        help_text="Otherwise the two studies share one pool, and an edit to a prompt reaches both.",
    )

    def __init__(self, may_share_pool: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.initial = {"own_pool": not may_share_pool}
        self.fields["own_pool"].disabled = not may_share_pool


class DeleteStudyForm(Form):
    slug = forms.CharField(label="Type the study's name to confirm")

    def __init__(self, study: Study, voted: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.study = study
        if voted:
            self.fields["with_votes"] = forms.BooleanField(label="Delete its votes too")

    def clean_slug(self) -> str:
        if self.cleaned_data["slug"] != self.study.slug:
            raise forms.ValidationError(f"That is not “{self.study}”.")
        return self.study.slug
