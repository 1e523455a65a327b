"""Uploading zips of images, and saying what is to become of them."""

from typing import Any

from django import forms

from analysis.wording import counted
from study.common.validation import unused_name
from study.config.imports import ImportSettings
from study.console.forms.base import Form, Upload, Uploads
from study.console.forms.methods import MethodName
from study.console.forms.schema import JSON, SchemaForm
from study.models import Method, Study
from study.server.middleware import MAX_UPLOAD_BYTES

MOST_ZIPS = 50


class ZipsForm(Form):
    zips = Uploads(
        MAX_UPLOAD_BYTES, ".zip", "One zip for each method; you can choose several at once.", label="Zip files"
    )

    def clean_zips(self) -> list[Any]:
        if len(self.cleaned_data["zips"]) > MOST_ZIPS:
            raise forms.ValidationError(f"Upload at most {MOST_ZIPS} zips at a time.")
        return self.cleaned_data["zips"]


class PhotosForm(Form):
    photos = Upload(MAX_UPLOAD_BYTES, ".zip", "A zip with one photo for each prompt.", label="Zip file")


class PhotoTermsForm(Form):
    """What there is to decide once a zip of reference photos has been matched."""

    moved = forms.BooleanField(
        label="Let photos go to other prompts than they have now",
        required=False,
        help_text="Only to correct a wrong match. Otherwise a photo never follows an id to another text.",
    )

    def __init__(self, found: JSON, data: Any) -> None:
        super().__init__(data)
        if not found.get("had"):
            del self.fields["moved"]


class NamingForm(SchemaForm):
    """How the names in one zip are to be read."""

    def __init__(self, role: str, said: JSON, data: Any) -> None:
        super().__init__(ImportSettings, data, said, f"naming-{role}", fixed={"folder": "", "description": ""})


class ZipNamesForm(Form):
    """A method's name for each zip that could be matched and, if it has images, whether these replace them."""

    def __init__(self, study: Study, zips: list[JSON], data: Any) -> None:
        super().__init__(data, prefix="name")
        self.study, self.zips = study, [found for found in zips if "error" not in found]
        taken = set(study.methods.exclude(kind=Method.IMPORT).values_list("name", flat=True))
        for found in self.zips:
            name = unused_name(found["method"], taken)
            taken.add(name)
            self.fields[found["role"]] = MethodName(
                "Name of the method", initial=name, help_text="Raters never see it."
            )
            if found["had"]:
                self.fields[f"{found['role']}-mode"] = _mode_field(found)

    def fields_of(self, role: str) -> list[forms.BoundField]:
        return [self[name] for name in (role, f"{role}-mode") if name in self.fields]

    def clean(self) -> None:
        names = [self.cleaned_data[found["role"]] for found in self.zips if found["role"] in self.cleaned_data]
        if not self.zips or len(set(names)) < len(names):
            raise forms.ValidationError("Each zip needs a method name of its own.")

    def needs_another_look(self) -> bool:
        """Whether a zip was given the name of a method with images, so that replacing has yet to be offered."""
        names = [name for found in self.zips for name in [self.cleaned_data[found["role"]]] if name != found["method"]]
        return self.study.methods.filter(name__in=names, kind=Method.IMPORT, outputs__isnull=False).exists()

    def imports(self) -> list[JSON]:
        chosen = []
        for found in self.zips:
            name = self.cleaned_data[found["role"]]
            mode = self.cleaned_data.get(f"{found['role']}-mode", "") if name == found["method"] else ""
            chosen.append({"role": found["role"], "method": name, "mode": mode, "pairing": found["pairing"]})
        return chosen


def _mode_field(found: JSON) -> forms.Field:
    """A zip that overlaps is taken for a correction, after which none of the old images should stay."""
    others = found["had"] - found["overlap"]
    lost = f", which leaves {counted(others, 'prompt')} without an image" if others else ""
    swapped = f", and those for {counted(found['overlap'], 'prompt')} are replaced" if found["overlap"] else ""
    return forms.ChoiceField(
        label=f"“{found['method']}” has images for {counted(found['had'], 'prompt')} already",
        choices=[
            ("replace", f"Replace: none of them stays{lost}."),
            ("add", f"Add: those for {counted(others, 'prompt')} stay{swapped}."),
        ],
        initial="replace" if found["overlap"] else "add",
        widget=forms.RadioSelect,
        help_text="To keep both sets, give these another name.",
    )
