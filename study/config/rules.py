"""A study's settings, as the study file and the console both give them."""

from datetime import UTC, date, datetime, time
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from study.config import default_texts
from study.config.panel import Panel
from study.config.sections import Section, Text


class Voting(Section):
    max_votes_per_rater: int = Field(100, ge=1, le=1_000_000, description="Pairs per rater, attention checks included.")
    allow_ties: bool = Field(False, description="Offer “Equally good”.")
    allow_both_bad: bool = Field(False, description="Offer “Both bad”.")
    target_votes: int | None = Field(
        None, ge=1, description="Close at this many counted votes. Set it before you look at win rates."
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
    def _has_budget(self) -> Self:
        if self.adaptive and not self.target_votes:
            raise ValueError("adaptive dealing needs target_votes as its budget")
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
    voting: Voting = Voting()
    checks: Checks | None = None
    panel: Panel | None = None
    scorers: dict[str, dict[str, Any]] = {}
    question_writer: dict[str, Any] | None = None

    @property
    def quota(self) -> int:
        """How many pairs one rater judges."""
        return (self.panel and self.panel.votes) or self.voting.max_votes_per_rater

    @model_validator(mode="after")
    def _checks_fit(self) -> Self:
        if self.checks and self.checks.count * 2 > self.quota:
            raise ValueError(
                f"{self.checks.count} attention checks would be over half of each rater's {self.quota} pairs; "
                "lower checks.count or ask for more votes"
            )
        return self
