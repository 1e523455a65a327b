"""The settings of a paid panel."""

from typing import Self
from urllib.parse import quote

from pydantic import Field, model_validator

from study.config.sections import Section, Text

PROLIFIC_PARAMETER = "PROLIFIC_PID"
PROLIFIC_COMPLETION = "https://app.prolific.com/submissions/complete?cc={code}"


class Panel(Section):
    parameter: str = Field(PROLIFIC_PARAMETER, pattern=r"^[\w.-]{1,50}$", description="The link's id parameter.")
    votes: int | None = Field(None, ge=1, description="Pairs per participant, if not the cap per rater.")
    completion_code: Text = Field("", max_length=100, description="Shown once every vote is stored.")
    completion_url: Text = Field(
        "", pattern=r"^(https?://\S+)?$", description="Where to go afterwards; {id} and {code} are filled in."
    )

    @model_validator(mode="after")
    def _has_way_back(self) -> Self:
        if not self.completion_code and not self.completion_url:
            raise ValueError("a panel needs a completion_code or a completion_url, or nobody can be paid")
        return self

    @property
    def query(self) -> str:
        """What the panel's link must end in. Prolific fills in its own placeholder."""
        placeholder = f"{{{{%{self.parameter}%}}}}" if self.parameter == PROLIFIC_PARAMETER else "ID"
        return f"?{self.parameter}={placeholder}"

    def way_back(self, panel_id: str) -> str:
        url = self.completion_url or (PROLIFIC_COMPLETION if self.parameter == PROLIFIC_PARAMETER else "")
        return url.replace("{id}", quote(panel_id, safe="")).replace("{code}", quote(self.completion_code, safe=""))
