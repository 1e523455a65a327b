"""Forms made from the pydantic classes that also check the study file, so that the two cannot drift apart."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cache
from typing import Any

from django import forms
from pydantic import BaseModel, ValidationError

from study.common.validation import problem_of
from study.console.forms.base import Form, LongText

JSON = dict[str, Any]

LONG_TEXT = 2000
LABELS = {
    "max_votes_per_rater": "Pairs per rater",
    "closes_at": "Closing time (UTC)",
    "adaptive": "Adaptive dealing",
    "completion_url": "Completion URL",
    "failed_completion_url": "Failed completion URL",
    "from": "Choose from",
    "show_prompt": "Show the prompt",
    "show_reference": "Show the reference photo",
}
CHOICES = {
    "en": "English",
    "zh": "Chinese",
    "es": "Spanish",
    "fr": "French",
    "de": "German",
    "ja": "Japanese",
    "ko": "Korean",
    "pt": "Portuguese",
    "ar": "Arabic",
    "choice": "Choice: pick the best image",
    "graded": "Graded: much better, slightly better or equal",
    "rank": "Ranking: put the images in order",
    "scale": "Rating: give one image a label",
    "before": "Before the trials",
    "after": "After the trials",
}


class SchemaForm(Form):
    """A field for each of the model's that is not in `fixed`, which gives those their values. It cleans to `values`.

    With a `switch`, a checkbox of that label turns the whole section on; while it is off, `values` is None.
    With `only`, the form and its `values` have just those fields, and another form has the rest.
    """

    values: JSON | None

    def __init__(
        self,
        model: type[BaseModel],
        data: Any,
        stored: JSON | None,
        prefix: str,
        *,
        fixed: JSON | None = None,
        switch: str = "",
        only: Collection[str] | None = None,
    ) -> None:
        super().__init__(data, prefix=prefix)
        self.model, self.fixed = model, fixed or {}
        self.names = [name for name in _properties(model) if only is None or name in only]
        self.specs = {name: _properties(model)[name] for name in self.names if name not in self.fixed}
        if switch:
            self.fields["on"] = forms.BooleanField(label=switch, required=False, initial=stored is not None)
        for name, spec in self.specs.items():
            value = (stored or {}).get(name, spec.get("default"))
            self.initial[name] = datetime.fromisoformat(value) if value and spec.get("format") == "date-time" else value
            label = LABELS.get(name, name.replace("_", " ").capitalize())
            self.fields[name] = _field(spec, label=label, required=False, help_text=spec.get("description", ""))

    def freeze(self, names: Collection[str]) -> None:
        """These keep their stored values, whatever is posted."""
        for name in self.fields.keys() & names:
            self.fields[name].disabled = True

    def offer(self, name: str, choices: Iterable[str], blank: str) -> None:
        """Make a text field a choice among names."""
        field, options = self.fields[name], [("", blank), *((each, each) for each in dict.fromkeys(choices) if each)]
        self.fields[name] = forms.ChoiceField(
            choices=options, label=field.label, help_text=field.help_text, required=False
        )

    def unbind(self) -> None:
        """Show what was typed, and find no fault with it yet."""
        if self.is_bound:
            for each in self:
                each.initial = each.field.bound_data(each.data, each.initial)
            self.is_bound = False

    def clean(self) -> None:
        self.values = None
        if not self.cleaned_data.get("on", True):
            self.errors.clear()
        elif not self.errors:
            given = {name: self.cleaned_data[name] for name in self.specs}
            given = {name: value for name, value in given.items() if _is_given(value, self.specs[name])}
            try:
                checked = self.model.model_validate(given | self.fixed)
            except ValidationError as error:
                for fault in error.errors():
                    self._explain(fault)
            else:
                whole = checked.model_dump(mode="json", by_alias=True)
                self.values = {name: whole[name] for name in self.names if name in whole}

    def _explain(self, fault: Any) -> None:
        name = fault["loc"][0] if fault["loc"] and fault["loc"][0] in self.fields else None
        empty = fault["type"] == "missing" or fault["input"] in ("", [])
        problem = "this is required" if empty else problem_of(fault)
        self.add_error(name, f"{problem[0].upper()}{problem[1:]}.")


@cache
def _properties(model: type[BaseModel]) -> dict[str, JSON]:
    """Each field's JSON schema, with `X | None` written as X and `nullable`."""
    found = {}
    for name, spec in model.model_json_schema()["properties"].items():
        options = [option for option in spec.get("anyOf", []) if option.get("type") != "null"]
        found[name] = spec | options[0] | {"nullable": True} if len(options) == 1 else spec
    return found


def _is_given(value: Any, spec: JSON) -> bool:
    """An empty field means the default, except that a plain text can really be empty."""
    return value is not None and (value != "" or not spec.get("nullable"))


def _field(spec: JSON, **options: Any) -> forms.Field:
    bounds: JSON = {"min_value": spec.get("minimum"), "max_value": spec.get("maximum")}
    if "enum" in spec:
        values = {str(value): value for value in spec["enum"]}
        choices = [(text, CHOICES.get(text, text)) for text in [""] * spec.get("nullable", False) + list(values)]
        return forms.TypedChoiceField(choices=choices, coerce=values.__getitem__, empty_value=None, **options)
    match spec.get("type"), spec.get("format"):
        case "boolean", _:
            return forms.BooleanField(**options)
        case "integer", _:
            return forms.IntegerField(**bounds, **options)
        case "number", _:
            return forms.FloatField(**bounds, **options)
        case "string", "date-time":
            widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")
            return forms.DateTimeField(widget=widget, **options)
        case "string", _ if _is_prose(spec):
            return LongText(rows=4 if spec["default"] else 2, **options)
        case "string", _:
            return forms.CharField(**options)
    options["help_text"] += " As JSON."
    return forms.JSONField(widget=forms.Textarea({"rows": 2}), **options)


def _is_prose(spec: JSON) -> bool:
    """A model's name may be long too, but has no text as its default or may not be empty."""
    longest = spec.get("maxLength", 0)
    return longest > LONG_TEXT or (longest == LONG_TEXT and spec.get("default") == "")
