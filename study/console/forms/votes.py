"""Uploading a file of votes that were cast elsewhere."""

from typing import Any

from django import forms

from study.console.forms.base import Form, Lines, Upload
from study.models import Study
from study.models.imported_votes import LONGEST_SOURCE

MOST_BYTES = 500 * 10**6


class Meanings(Lines):
    """Lines such as “rater = worker”. Only the side that `split` leaves whole may hold an equals sign itself."""

    def __init__(self, split: Any, **options: Any) -> None:
        super().__init__(2, required=False, max_length=2000, **options)
        self.split = split

    def clean(self, value: Any) -> Any:
        meanings: dict[str, str] = {}
        for line in super().clean(value):
            key, _, meaning = (part.strip().lower() for part in self.split(line, "="))
            if not key or not meaning or key in meanings:
                raise forms.ValidationError(f"Each line needs a name of its own, “=” and a meaning; “{line}” does not.")
            meanings[key] = meaning
        return meanings


class EarlierVotesForm(Form):
    file = Upload(
        MOST_BYTES,
        ".csv,.tsv,.xlsx,.xls,.json,.jsonl,.parquet",
        "CSV, Excel, JSON Lines or Parquet. Its methods and prompts must be the study's.",
        label="File of votes",
    )
    source = forms.CharField(
        required=False,
        max_length=LONGEST_SOURCE,
        help_text="Their name in the results, if not the file's.",
    )
    criterion = forms.ChoiceField(required=False)
    columns = Meanings(
        str.partition,
        label="Names of its columns",
        help_text="Only if they are not understood. One on each line, as in: rater = worker",
    )
    choices = Meanings(
        str.rpartition,
        label="Meanings of its answers",
        help_text="Only if they are not understood. One on each line, as in: 1 = left",
    )

    def __init__(self, study: Study, *arguments: Any) -> None:
        super().__init__(*arguments)
        if len(study.rules.criteria) > 1:
            names = [("", "As the file says"), *((name, name) for name in study.rules.criteria)]
            self.fields["criterion"] = forms.ChoiceField(choices=names, required=False)
        else:
            del self.fields["criterion"]

    def options(self) -> dict[str, Any]:
        return {key: value for key, value in self.cleaned_data.items() if value and key != "file"}
