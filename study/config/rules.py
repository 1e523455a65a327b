"""A study's settings, as the study file and the console both give them."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_serializer, field_validator, model_validator

from study.config import default_texts
from study.config.criteria import (
    CHOICE,
    GRADED,
    MOST_CRITERIA,
    MOST_METHODS,
    SCALE,
    SOLE_NAME,
    Asked,
    Question,
    by_name,
    conflicts,
)
from study.config.panel import Panel
from study.config.practice import Practice
from study.config.sections import Section, Text
from study.config.survey import Survey

LARGEST_GRID = 9


class Voting(Section):
    max_votes_per_rater: int = Field(100, ge=1, le=1_000_000, description="Pairs per rater, attention checks included.")
    methods_per_trial: int = Field(2, ge=1, le=MOST_METHODS, description="How many methods' images a trial shows.")
    samples: int = Field(1, ge=1, le=100, description="Images of each prompt from each method.")
    grid: bool = Field(False, description="Show a method's samples together, as one picture.")
    allow_ties: bool = Field(False, description="Offer “Equally good”.")
    allow_both_bad: bool = Field(False, description="Offer “Both bad”.")
    target_votes: int | None = Field(
        None, ge=1, description="Close at this many counted votes. Set it before you look at win rates."
    )
    votes_per_pair: int | None = Field(
        None, ge=1, le=1000, description="Give every pair this many counted votes, and then close."
    )
    closes_at: datetime | None = Field(None, description="Close at this time (UTC unless it names an offset).")
    adaptive: bool = Field(False, description="Stop dealing decided comparisons. The vote target is the budget.")
    access_code: Text = Field("", max_length=100, description="A code that raters must enter to begin.")
    new_raters_per_address: int = Field(300, ge=1, description="New raters allowed per network address and hour.")

    @field_validator("closes_at", mode="before")
    @classmethod
    def _through_the_day(cls, value: Any) -> Any:
        if isinstance(value, str) and len(value) == len("2000-01-01"):
            value = date.fromisoformat(value)
        return datetime.combine(value, time(23, 59, 59)) if type(value) is date else value

    @field_validator("closes_at")
    @classmethod
    def _in_utc(cls, value: datetime | None) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.votes_per_pair and self.adaptive:
            raise ValueError(
                "votes_per_pair gives every pair the same number of votes, which adaptive dealing does not"
            )
        if self.votes_per_pair and self.target_votes:
            raise ValueError("votes_per_pair and target_votes both say when the study closes; keep one of them")
        if self.adaptive and not self.target_votes:
            raise ValueError("adaptive dealing needs target_votes as its budget")
        if self.grid and not 2 <= self.samples <= LARGEST_GRID:
            raise ValueError(f"a grid shows 2 to {LARGEST_GRID} samples together, and samples is {self.samples}")
        return self


class SuppliedCheck(Section):
    prompt: str = Field(description="The id of a prompt in the pool.")
    good: str = Field(description="An image file that plainly fits it.")
    bad: str = Field(description="One that plainly does not.")


class Checks(Section):
    count: int = Field(8, ge=1, le=100, description="Attention checks per rater.")
    every: int = Field(10, ge=2, description="One check in each run of this many pairs, or closer if needed to fit.")
    exclude_after: int = Field(3, ge=1, description="Exclude a rater who misses this many.")
    pairs: list[SuppliedCheck] = Field([], description="Your own checks, instead of automatic ones.")

    @model_validator(mode="after")
    def _can_exclude(self) -> Self:
        if self.exclude_after > self.count:
            raise ValueError(f"exclude_after ({self.exclude_after}) is more than count ({self.count})")
        return self


class Rules(Section):
    """Everything about a study but its prompts, methods and comparisons."""

    title: Text = Field(default_texts.TITLE, min_length=1, max_length=200, description="Shown to raters.")
    question: Text = Field(default_texts.QUESTION, min_length=1, max_length=300, description="Asked of every pair.")
    criteria: dict[str, Question] = Field({}, max_length=MOST_CRITERIA, description="Instead of one question.")
    baseline: Text | None = Field(None, min_length=1, max_length=60, description="Every other method meets this one.")
    instructions: Text = Field(default_texts.INSTRUCTIONS, max_length=20_000, description="Markdown.")
    consent: Text = Field(default_texts.CONSENT, min_length=1, max_length=50_000, description="Markdown.")
    recruitment: Text = Field("", max_length=2000, description="How raters were found and paid, for the report.")
    creator: Text = Field("", max_length=300, description="Who made the dataset, for its card and croissant.json.")
    license: Text = Field("", max_length=300, description="The dataset's licence, such as CC-BY-4.0.")
    url: Text = Field("", pattern=r"^(https?://\S+)?$", max_length=500, description="The dataset's web address.")
    image_size: int | None = Field(None, ge=64, le=2048, description="The longer side of the images that raters get.")
    fit: Literal["crop", "pad"] | None = Field(None, description="For compared images that differ in shape.")
    language: Literal["en", "zh", "es", "fr", "de", "ja", "ko", "pt", "ar"] = Field(
        "en", description="Of the raters' buttons and notices."
    )
    safety_check: bool = Field(False, description="Withhold what the safety checker flags, for every method alike.")
    simulated: bool = Field(False, description="The votes come from scripts. Results and exports say so.")
    voting: Voting = Field(Voting(), validate_default=True)
    checks: Checks | None = None
    panel: Panel | None = None
    practice: Practice | None = None
    survey: Survey | None = None
    scorers: dict[str, dict[str, Any]] = {}
    question_writer: dict[str, Any] | None = None

    @property
    def quota(self) -> int:
        """How many pairs one rater judges."""
        return (self.panel and self.panel.votes) or self.voting.max_votes_per_rater

    @property
    def asked(self) -> list[Asked]:
        """The criteria in order. There is always one."""
        named = self.criteria or {SOLE_NAME: Question.model_construct(question=self.question)}
        return [Asked.model_construct(name=name, **dict(each)) for name, each in named.items()]

    @property
    def shows_prompt(self) -> bool:
        return not self.criteria or any(each.show_prompt for each in self.criteria.values())

    @property
    def shows_reference(self) -> bool:
        return any(each.show_reference for each in self.criteria.values())

    @field_validator("criteria", mode="before")
    @classmethod
    def _by_name(cls, criteria: Any) -> Any:
        return by_name(criteria)

    @field_serializer("criteria", when_used="json")
    def _in_order(self, criteria: dict[str, Question]) -> list[dict[str, Any]]:
        return [{"name": name} | each.model_dump() for name, each in criteria.items()]

    @field_validator("voting")
    @classmethod
    def _rates_single_images(cls, voting: Voting, info: ValidationInfo) -> Voting:
        kinds = {each.kind for each in info.data.get("criteria", {}).values()}
        unsaid = "methods_per_trial" not in voting.model_fields_set
        return voting.model_copy(update={"methods_per_trial": 1}) if kinds == {SCALE} and unsaid else voting

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        for conflict in self._conflicts():
            raise ValueError(conflict)
        if self.practice:
            self.practice.check(self.asked, self.voting.allow_ties, self.voting.allow_both_bad, self.panel)
        return self

    @model_validator(mode="after")
    def _default_texts_fit(self) -> Self:
        """The usual title and instructions speak of picking one of two images for a text."""
        first, *others = self.asked
        is_usual = first.kind == CHOICE and first.show_prompt and not (others or first.show_reference)
        is_usual = is_usual and self.voting.methods_per_trial == 2 and not self.voting.grid
        for key, (usual, general) in default_texts.USUAL_AND_GENERAL.items():
            if getattr(self, key) in (usual, general):
                self.__dict__[key] = usual if is_usual else general  # The model is frozen.
        return self

    def _conflicts(self) -> Iterator[str]:
        voting, kinds = self.voting, {each.kind for each in self.asked}
        if self.criteria and self.question != default_texts.QUESTION:
            yield "“question” is short for a single criterion, so it cannot stand beside [criteria]; move it there"
        yield from conflicts(self.asked, voting.methods_per_trial)
        if voting.allow_ties and not kinds & {CHOICE, GRADED}:
            yield "voting.allow_ties adds a button to a choice, and no criterion is of kind “choice”"
        if voting.allow_both_bad and CHOICE not in kinds:
            yield "voting.allow_both_bad adds a button to a choice, and no criterion is of kind “choice”"
        if self.baseline and voting.methods_per_trial != 2:
            yield "a baseline meets the other methods one at a time, so it needs voting.methods_per_trial = 2"
        if voting.adaptive and voting.methods_per_trial != 2:
            yield (
                "adaptive dealing stops pairs of methods that are decided, so it needs voting.methods_per_trial = 2; "
                "means, ranks and shares of picks are only fair if all methods are dealt alike"
            )
        if self.checks and self.checks.count * 2 > self.quota:
            yield (
                f"{self.checks.count} attention checks would be over half of each rater's {self.quota} pairs; "
                "lower checks.count or ask for more votes"
            )
