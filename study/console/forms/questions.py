"""The rows of the settings that ask raters something: criteria, practice trials and the survey."""

import re
from typing import Any

from django import forms

from analysis.wording import listed
from study.config import criteria, practice, survey
from study.console.forms.base import Lines, LongText
from study.console.forms.schema import JSON, SchemaForm


class CriterionForm(SchemaForm):
    def __init__(self, data: Any, stored: JSON | None, prefix: str) -> None:
        super().__init__(criteria.Asked, data, stored, prefix)
        self.fields["name"] = forms.CharField(max_length=60, help_text="For tables and files. Raters never see it.")
        self.fields["labels"] = Lines(5, required=False, help_text="One on each line, from worst to best.")
        for name in ("question", "kind", "show_prompt", "show_reference"):
            self.fields[name].help_text = ""
        self.order_fields(["question", "name", "kind", "labels"])

    def clean_labels(self) -> list[str]:
        """The page hides them unless it is a scale."""
        if self.cleaned_data.get("kind") != criteria.SCALE:
            return []
        if len(self.cleaned_data["labels"]) < 2:
            raise forms.ValidationError("A rating needs two or more labels, such as No and Yes.")
        return self.cleaned_data["labels"]


class Answers(forms.CharField):
    """Numbers and words, with commas or spaces between them."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[int | str]:
        parts = re.findall(r"[^\s,]+", super().clean(self.prepare_value(value)).lower())
        return [int(part) if part.isdecimal() else part for part in parts]


class PracticeTrialForm(SchemaForm):
    """`asked` has the names of the criteria, and `pictures` those of the study's example pictures."""

    def __init__(self, asked: list[str], pictures: list[str], data: Any, stored: JSON | None, prefix: str) -> None:
        super().__init__(practice.Example, data, stored, prefix)
        uploaded = f"You have {listed(pictures, len(pictures))}." if pictures else "You have none yet."
        self.fields["images"] = Lines(
            required=False, help_text=f"Names of example pictures, one on each line. They are shuffled. {uploaded}"
        )
        self.fields["reference"].help_text = "An example picture, if the criterion shows a reference photo."
        self.fields["answer"] = Answers(
            label="Right answer",
            required=False,
            max_length=100,
            help_text="The best image's number in that list, or tie; for a ranking, the order, as in 2, 1, 3; "
            "for a rating, the numbers of the labels that are right.",
        )
        self.fields["explanation"] = LongText(
            2, required=False, help_text="Shown after the answer. {2} stands for the second image in that list."
        )
        self.offer("criterion", [*asked, self.initial["criterion"]], "" if len(asked) > 1 else "The study's question")


class SurveyQuestionForm(SchemaForm):
    def __init__(self, data: Any, stored: JSON | None, prefix: str) -> None:
        super().__init__(survey.Question, data, stored, prefix)
        self.fields["options"] = Lines(
            required=False, help_text="One answer on each line. Without any, raters write their own."
        )
