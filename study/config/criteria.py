"""The questions that raters answer in each trial."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from study.config.sections import Section, Text

KINDS = CHOICE, GRADED, RANK, SCALE = "choice", "graded", "rank", "scale"
SOLE_NAME = "preference"  # Of the criterion that a top-level `question` stands for.
MOST_CRITERIA, MOST_LABELS, MOST_METHODS = 10, 10, 6
METHODS_PER_TRIAL = {
    CHOICE: range(2, MOST_METHODS + 1),
    GRADED: range(2, 3),
    RANK: range(2, MOST_METHODS + 1),
    SCALE: range(1, 2),
}

Label = Annotated[Text, Field(min_length=1, max_length=100)]


class Question(Section):
    """One [criteria.NAME] table."""

    question: Text = Field(min_length=1, max_length=300, description="What raters are asked.")
    kind: Literal["choice", "graded", "rank", "scale"] = Field("choice", description="How they answer.")
    show_prompt: bool = Field(True, description="Show the prompt with this question.")
    show_reference: bool = Field(False, description="Show the prompt's reference photo beside the images.")
    labels: list[Label] = Field([], max_length=MOST_LABELS, description="The steps of a scale, from worst to best.")

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: Any) -> Any:
        return kind.strip().lower() if isinstance(kind, str) else kind

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if self.kind != SCALE and self.labels:
            raise ValueError(f'labels are the steps of kind = "scale", and this criterion is a {self.kind}')
        if self.kind == SCALE and len(self.labels) < 2:
            raise ValueError('a scale needs two or more labels, from worst to best, such as labels = ["No", "Yes"]')
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("two of its labels are the same, so raters could not tell them apart")
        return self


class Asked(Question):
    """A question under its name."""

    name: str


def by_name(criteria: Any) -> Any:
    """Criteria are stored as a list, since PostgreSQL does not keep the order of an object's keys."""
    if isinstance(criteria, dict):
        named = list(criteria.items())
    elif isinstance(criteria, list) and all(isinstance(each, dict) and "name" in each for each in criteria):
        named = [(each["name"], {key: each[key] for key in each if key != "name"}) for each in criteria]
    else:
        raise ValueError("each criterion needs a table of its own, such as [criteria.quality]")
    for name, table in named:
        if not isinstance(table, dict | Question):
            raise ValueError(f"“{name}” belongs in a criterion's own table, such as [criteria.quality]")
        if not isinstance(name, str) or not re.fullmatch(r"\w([\w -]{0,58}\w)?", name):
            raise ValueError(f"a criterion's name is up to 60 letters, digits, spaces, “-” and “_”, not “{name}”")
    # Files of votes are read whatever their letter case, and votes on two criteria must never be pooled.
    if len({name.casefold() for name, _ in named}) < len(named):
        raise ValueError("two criteria have the same name, apart from letter case")
    return dict(named)


def conflicts(asked: Sequence[Asked], methods_per_trial: int) -> Iterator[str]:
    """Why these questions cannot be asked, in this order, about so many methods' images."""
    scales = [each for each in asked if each.kind == SCALE]
    others = [each for each in asked if each.kind != SCALE]
    if scales and others:
        yield (
            f"the criterion “{scales[0].name}” rates one image and “{others[0].name}” compares several, but all "
            "criteria are asked about the same images; make two studies of them"
        )
    for each in asked:
        fitting = METHODS_PER_TRIAL[each.kind]
        if methods_per_trial not in fitting:
            needs = f"{fitting[0]} to {fitting[-1]}" if len(fitting) > 1 else fitting[0]
            hint = '; to rate single images, give a criterion kind = "scale"' if methods_per_trial == 1 else ""
            yield (
                f"the criterion “{each.name}” is of kind “{each.kind}”, which needs voting.methods_per_trial to be "
                f"{needs}, not {methods_per_trial}{hint}"
            )
    for earlier, later in pairwise(asked):
        if earlier.show_prompt and not later.show_prompt:
            yield (
                f"the criterion “{later.name}” hides the prompt, but raters have read it under “{earlier.name}” by "
                "then; put the criteria that hide the prompt first"
            )
