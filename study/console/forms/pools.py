"""Uploading, editing, sampling and merging prompts."""

import json
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.core.files import File

from study.console.forms.base import Form, LongText, Upload
from study.inputs import limits
from study.models import Method, Pool, Prompt
from study.server import access
from study.server.middleware import MAX_UPLOAD_BYTES
from study.workers import supervisor

TABLES = ".txt,.csv,.tsv,.xlsx,.xls,.json,.jsonl,.parquet"


class NewPoolName(forms.CharField):
    def __init__(self, label: str = "Name of the new pool") -> None:
        super().__init__(label=label, max_length=100)

    def validate(self, value: str) -> None:
        super().validate(value)
        if not value.isprintable():
            raise forms.ValidationError("Use printable characters only.")
        if Pool.objects.filter(name=value).exists():
            raise forms.ValidationError("That name is taken. Choose another.")


class PromptFiles(Form):
    """`extras` are the fields that most people can leave alone."""

    template_name = "console/parts/prompt_files.html"
    extras = ("questions", "photos", "longest", "source", "licence")

    file = Upload(
        limits.PROMPT_BYTES,
        f"{TABLES},.zip",
        "Text with a prompt on each line; or CSV, Excel or JSON with a column called prompt, and optionally id and "
        "category; or a zip of text files. You see what was understood before anything is saved.",
        label="Prompts",
    )
    questions = Upload(
        limits.PROMPT_BYTES, TABLES, "For the TIFA scorer: id, question, choices, answer.", required=False
    )
    photos = Upload(
        MAX_UPLOAD_BYTES, ".zip", "A zip of reference photos, to show beside edits or for FID.", required=False
    )
    longest = forms.BooleanField(label="Keep only each photo's longest caption", required=False)
    source = forms.CharField(required=False, max_length=2000, help_text="Reports and datasets credit it.")
    licence = forms.CharField(required=False, max_length=2000)

    def uploads(self) -> dict[str, File]:
        return {role: self.cleaned_data[role] for role in ("file", "questions", "photos") if self.cleaned_data[role]}

    def options(self) -> dict[str, Any]:
        return {key: self.cleaned_data[key] for key in ("longest", "source", "licence")}


class NewPoolForm(PromptFiles):
    name = NewPoolName("Name")
    field_order = ["name"]


class AddPromptsForm(PromptFiles):
    replace = forms.BooleanField(
        label="Replace the pool's contents",
        required=False,
        help_text="Reword and remove prompts until the pool equals the file. "
        "Images stay with their texts, so those of a reworded or removed prompt go.",
    )


class CreditForm(Form):
    source = LongText(rows=2, required=False, max_length=2000, help_text="Reports and datasets credit it.")
    licence = forms.CharField(required=False, max_length=2000)


class SampleForm(Form):
    name = NewPoolName()
    size = forms.IntegerField(label="Number of prompts", min_value=1)
    equal = forms.BooleanField(
        label="Take equally many from each category", required=False, help_text="Otherwise each keeps its share."
    )
    seed = forms.IntegerField(min_value=0, max_value=2**31, initial=0, help_text="The same seed gives the same sample.")


class MergeForm(Form):
    pools = forms.ModelMultipleChoiceField(Pool.objects.none(), widget=forms.CheckboxSelectMultiple)
    name = NewPoolName()
    similar = forms.BooleanField(
        label="Look for near-duplicates",
        required=False,
        help_text="A sentence encoder finds prompts that say much the same, and you decide which to leave out. "
        "Exact repeats are always left out.",
    )
    threshold = forms.FloatField(
        label="Least similarity", min_value=0.5, max_value=1, initial=0.9, help_text="The cosine of two embeddings."
    )

    def __init__(self, user: User, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields["pools"].queryset = access.pools(user).order_by("name")  # type: ignore[attr-defined]
        self.initial["similar"] = supervisor.can_have_worker()
        if not supervisor.can_have_worker():
            self.fields["similar"].disabled = self.fields["threshold"].disabled = True
            self.fields["similar"].help_text += f" {supervisor.NEEDS_EXTRA}"

    def clean_pools(self) -> list[Pool]:
        chosen = list(self.cleaned_data["pools"])
        if len(chosen) < 2:
            raise forms.ValidationError("Choose at least two pools.")
        return chosen


class PromptForm(Form):
    key = forms.CharField(label="Id", max_length=limits.LENGTHS["id"], help_text="Images are matched by it.")
    text = LongText(max_length=limits.LENGTHS["text"])
    keep_images = forms.BooleanField(
        label="Keep its imported images if the text changes",
        required=False,
        help_text="Only for a correction, such as a typing error. The images must have been made for the new text.",
    )
    category = forms.CharField(required=False, max_length=limits.LENGTHS["category"])
    overrides = LongText(
        rows=2,
        required=False,
        help_text='What methods should use instead of their own parse, as JSON: {"parts": ["a cat", "rain"], '
        '"phrases": ["a red car"], "tokens": ["cat"]}. An empty list means plain sampling.',
    )

    def __init__(self, pool: Pool, prompt: Prompt | None, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.pool, self.prompt = pool, prompt
        if prompt:
            overrides = json.dumps(prompt.overrides, ensure_ascii=False) if prompt.overrides else ""
            self.initial = {"key": prompt.key, "text": prompt.text, "category": prompt.category, "overrides": overrides}
            self.fields["key"].disabled = True
        if not (prompt and prompt.draws.filter(method__kind=Method.IMPORT).exists()):
            del self.fields["keep_images"]

    def clean_key(self) -> str:
        if not self.prompt and self.pool.prompts.filter(key=self.cleaned_data["key"]).exists():
            raise forms.ValidationError("The pool has a prompt with this id already.")
        return self.cleaned_data["key"]


class QuestionForm(Form):
    question = forms.CharField(required=False)
    choices = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "yes | no"}))
    answer = forms.CharField(required=False)
    element = forms.CharField(required=False)
    element_type = forms.CharField(label="Type", required=False)


def question_forms(questions: list[dict[str, Any]], data: Any) -> forms.BaseFormSet:
    rows = [question | {"choices": " | ".join(question["choices"])} for question in questions]
    factory = forms.formset_factory(QuestionForm, extra=2, max_num=limits.QUESTIONS, absolute_max=limits.QUESTIONS)
    return factory(data, initial=rows, prefix="questions")


def edited_questions(rows: forms.BaseFormSet, stored: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Untouched rows stay exactly as they were, and a row whose question was cleared goes."""
    edited = []
    for index, row in enumerate(rows):
        if not row.has_changed():
            edited += stored[index : index + 1]
        elif row.cleaned_data["question"]:
            edited.append(row.cleaned_data)
    return edited
