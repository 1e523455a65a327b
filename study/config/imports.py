"""The settings of a method whose images are imported."""

from pydantic import Field

from study.config.sections import Section, Text


class ImportSettings(Section):
    folder: Text = Field("", description="A folder or zip of images, relative to the study file.")
    description: Text = Field("", max_length=2000, description="How the images were made, for reports and datasets.")
