"""The settings of the practice trials that come before a rater's own, and may be a test to pass."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from study.config.criteria import CHOICE, GRADED, METHODS_PER_TRIAL, MOST_METHODS, RANK, SCALE, Asked
from study.config.panel import Panel
from study.config.sections import Section, Text

# Images are shuffled, so an explanation says {2} for the place at which the second of `images` was shown.
IMAGE_NUMBER = re.compile(r"\{(\d{1,3})\}")

FileName = Annotated[Text, Field(min_length=1, max_length=255)]


class Example(Section):
    criterion: Text = Field("", description="Whose question is asked. Needed where the study has several.")
    prompt: Text = Field("", max_length=2000, description="The text that the images were made from.")
    images: list[FileName] = Field(
        min_length=1, max_length=MOST_METHODS, description="Image files. Raters see them shuffled."
    )
    reference: Text = Field("", max_length=255, description="An image file, where the criterion shows a reference.")
    answer: list[StrictInt | Literal["tie", "both_bad"]] = Field(
        min_length=1, description="The best image's number, the order from best to worst, or the right ratings."
    )
    explanation: Text = Field(min_length=1, max_length=500, description="Shown after the rater has answered.")

    @field_validator("images", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("answer", mode="before")
    @classmethod
    def _numbers_or_words(cls, value: Any) -> Any:
        values = value if isinstance(value, list) else [value]
        if not all(type(each) is int or each in ("tie", "both_bad") for each in values):
            raise ValueError('it should be a number such as 1, "tie" or "both_bad", or a list of those')
        return values

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if len(set(self.images)) < len(self.images):
            raise ValueError("it shows one image twice")
        for number in IMAGE_NUMBER.findall(self.explanation):
            if not 1 <= int(number) <= len(self.images):
                raise ValueError(f"its explanation speaks of image {{{number}}}, which it does not have")
        return self

    def criterion_among(self, asked: Sequence[Asked]) -> Asked:
        for criterion in asked:
            if criterion.name == self.criterion or (not self.criterion and len(asked) == 1):
                return criterion
        raise ValueError(f"its criterion must be one of {', '.join(criterion.name for criterion in asked)}")

    def check(self, criterion: Asked, even: Sequence[str]) -> None:
        """`even` has the answers that the study offers besides the images."""
        count, kind = len(self.images), criterion.kind
        if criterion.show_prompt and not self.prompt:
            raise ValueError("it needs a prompt, since its criterion shows one")
        if criterion.show_reference != bool(self.reference):
            raise ValueError("it needs a reference exactly when its criterion has show_reference = true")
        fitting = METHODS_PER_TRIAL[kind]
        if count not in fitting:
            wanted = f"{fitting[0]} to {fitting[-1]}" if len(fitting) > 1 else fitting[0]
            raise ValueError(f"a criterion of the kind “{kind}” takes {wanted} of `images`, not {count}")
        numbers: list[int | str] = list(range(1, (len(criterion.labels) if kind == SCALE else count) + 1))
        if kind == RANK:
            if len(self.answer) != count or set(self.answer) != set(numbers):
                raise ValueError(f"its answer must list all its images from best to worst, as in {numbers}")
            return
        offered = numbers + {CHOICE: [*even], GRADED: ["tie"]}.get(kind, [])
        if not set(self.answer) < set(offered):
            raise ValueError(f"its answer must be among {', '.join(map(str, offered))}, and leave a wrong one")


class Practice(Section):
    trials: list[Example] = Field(min_length=1, max_length=20, description="Shown in this order.")
    must_get_right: int = Field(0, ge=0, description="How many must be right to go on. With 0, everyone goes on.")
    failed_completion_code: Text = Field("", max_length=100, description="For a panel's participants who fail.")
    failed_completion_url: Text = Field(
        "", pattern=r"^(https?://\S+)?$", description="Where they go; {id} and {code} are filled in."
    )

    @model_validator(mode="after")
    def _can_be_passed(self) -> Self:
        if self.must_get_right > len(self.trials):
            raise ValueError(f"must_get_right ({self.must_get_right}) is more than its {len(self.trials)} trials")
        return self

    @property
    def pictures(self) -> list[str]:
        names = (name for trial in self.trials for name in (*trial.images, trial.reference))
        return list(dict.fromkeys(name for name in names if name))

    def check(self, asked: Sequence[Asked], allow_ties: bool, allow_both_bad: bool, panel: Panel | None) -> None:
        """Raise a ValueError if the practice does not suit the rest of the study."""
        even = [word for word, allowed in (("tie", allow_ties), ("both_bad", allow_both_bad)) if allowed]
        for number, trial in enumerate(self.trials, 1):
            try:
                trial.check(trial.criterion_among(asked), even)
            except ValueError as error:
                raise ValueError(f"practice trial {number} does not fit the study: {error}") from None
        if panel and self.must_get_right and not (self.failed_completion_code or self.failed_completion_url):
            raise ValueError(
                "participants who fail the practice must be able to go back to their panel and be paid for their "
                "time; give practice.failed_completion_code or practice.failed_completion_url"
            )

    def way_out(self, panel: Panel) -> Panel:
        """The panel as those who fail leave by it. Its own address serves only if their code can be put into it."""
        shared = panel.completion_url if "{code}" in panel.completion_url else ""
        way = {"completion_code": self.failed_completion_code, "completion_url": self.failed_completion_url or shared}
        return panel.model_copy(update=way)
