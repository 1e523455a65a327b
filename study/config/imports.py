"""The settings of a method whose images are imported."""

from typing import Literal

from pydantic import Field

from study.config.sections import Section, Text


class ImportSettings(Section):
    folder: Text = Field("", description="A folder or zip of images, relative to the study file.")
    description: Text = Field("", max_length=2000, description="How the images were made, for reports and datasets.")
    match_by: Literal["manifest", "embedded", "sidecars", "names", "earlier"] | None = Field(
        None, description="Heed only this evidence. Usually all of it is checked against the rest."
    )
    name_pattern: Text | None = Field(
        None, min_length=1, max_length=200, description="Where a path names its prompt, as in img_{id} or {prompt}/*."
    )
    numbers: Literal["ids", "rows"] | None = Field(
        None, description="Whether numbers are the prompts' ids or their places in the pool."
    )
    first_number: int | None = Field(
        None, ge=-1, le=10**18, description="The number of the first prompt's first image, even if that is missing."
    )
    images_per_prompt: int | None = Field(
        None, ge=1, le=10**6, description="How many numbers of one running count go to each prompt."
    )
