"""The layout of forms, and fields that several of them need."""

from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile


class Form(forms.Form):
    template_name = "console/parts/fields.html"


class LongText(forms.CharField):
    """Browsers send line breaks as CRLF, which would make an untouched text look edited."""

    def __init__(self, rows: int = 3, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows}), **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Lines(LongText):
    """A list of texts, one on each line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        lines = super().clean(self.prepare_value(value)).split("\n")
        return [line.strip() for line in lines if line.strip()]


class Upload(forms.FileField):
    """The page's script reads `data-limit`, and refuses a larger file before it is sent."""

    def __init__(self, limit: int, accept: str, help_text: str, **options: Any) -> None:
        self.limit, self.limit_text = limit, f"{limit // 10**9} GB" if limit >= 10**9 else f"{limit // 10**6} MB"
        widget = forms.FileInput({"accept": accept, "data-limit": limit, "data-limit-text": self.limit_text})
        super().__init__(widget=widget, help_text=f"{help_text} Up to {self.limit_text}.", **options)

    def validate(self, value: UploadedFile | None) -> None:
        super().validate(value)
        if value and (value.size or 0) > self.limit:
            raise forms.ValidationError(f"{value.name} is larger than the limit of {self.limit_text}.")


class Uploads(Upload):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.widget.allow_multiple_selected = self.widget.attrs["multiple"] = True

    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        return [Upload.clean(self, file, initial) for file in data or [None]]
