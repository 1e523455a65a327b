"""Uploading a file of scores."""

from django import forms

from study.console.forms.base import Form, Upload

LARGEST_FILE = 20 * 10**6  # It is read while the page waits.


class ScoresForm(Form):
    file = Upload(
        LARGEST_FILE,
        ".csv,.tsv,.xlsx,.json,.jsonl,.parquet",
        "A table with the columns prompt (its id or text) and method, and a column of numbers for each metric.",
        label="Your own scores",
    )
    lower_is_better = forms.CharField(
        required=False,
        max_length=2000,
        help_text="The names of any metrics that are distances, with commas between them.",
    )

    def clean_lower_is_better(self) -> list[str]:
        return [name for name in self.cleaned_data["lower_is_better"].split(",") if name.strip()]
