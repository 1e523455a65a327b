"""The settings of a short survey. Every question may be left unanswered."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from study.config.sections import Section, Text

When = Literal["before", "after"]


class Question(Section):
    question: Text = Field(min_length=1, max_length=300, description="Shown to raters.")
    options: list[Annotated[Text, Field(min_length=1, max_length=200)]] = Field(
        [], max_length=20, description="The answers to choose from. Without them, raters write their own."
    )
    when: When = Field("after", description="Before or after the trials.")

    @model_validator(mode="after")
    def _is_choice(self) -> Self:
        if len(self.options) == 1 or len(set(self.options)) < len(self.options):
            raise ValueError("options must be two or more different answers; leave them out for free text")
        return self


class Survey(Section):
    questions: list[Question] = Field(min_length=1, max_length=20, description="Asked in this order.")

    def asked(self, when: When) -> list[Question]:
        return [question for question in self.questions if question.when == when]

    @model_validator(mode="after")
    def _asks_once(self) -> Self:
        if len({(each.question, each.when) for each in self.questions}) < len(self.questions):
            raise ValueError("a question is asked twice on one page")
        return self
