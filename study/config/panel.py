"""The settings of a paid panel."""

import re
from collections.abc import Mapping
from typing import Self
from urllib.parse import quote

from pydantic import Field, field_validator, model_validator

from study.config.sections import Section, Text

PROLIFIC_PARAMETER = "PROLIFIC_PID"
PROLIFIC_COMPLETION = "https://app.prolific.com/submissions/complete?cc={code}"
CONNECT_PARAMETER = "participantId"
# What people and programs leave in a link where an id belongs, in lower case and without punctuation.
PLACEHOLDERS = re.compile(
    r"(your|prolific|participant|panel|user|worker|sona)?p?id(here)?|surveycode|xxx+|null|none|undefined"
)


class Panel(Section):
    parameter: str = Field(PROLIFIC_PARAMETER, description="The link's id parameter.")
    votes: int | None = Field(None, ge=1, description="Pairs per participant, if not the cap per rater.")
    completion_code: Text = Field("", max_length=100, description="Shown once every vote is stored.")
    completion_url: Text = Field(
        "", pattern=r"^(https?://\S+)?$", description="Where to go afterwards; {id} and {code} are filled in."
    )

    @field_validator("parameter")
    @classmethod
    def _is_name(cls, parameter: str) -> str:
        if not re.fullmatch(r"[\w.-]{1,50}", parameter):
            raise ValueError("it should be a name such as PROLIFIC_PID, of up to 50 letters, digits, “_”, “.” and “-”")
        return parameter

    @model_validator(mode="after")
    def _has_way_back(self) -> Self:
        if not self.completion_code and not self.completion_url:
            raise ValueError("a panel needs a completion_code or a completion_url, or nobody can be paid")
        return self

    @property
    def query(self) -> str:
        """What the link must end in: the placeholder of Prolific or SONA. CloudResearch Connect adds the id itself."""
        if self.parameter.upper() == PROLIFIC_PARAMETER or "prolific.co" in self.completion_url:
            return f"?{self.parameter}={{{{%{PROLIFIC_PARAMETER}%}}}}"
        return "" if self.parameter.lower() == CONNECT_PARAMETER.lower() else f"?{self.parameter}=%SURVEY_CODE%"

    @property
    def returns_code(self) -> bool:
        """Whether following the way back leaves a participant with no code to enter."""
        return not self.completion_code or quote(self.completion_code, safe="") in self.way_back("")

    def id_in(self, parameters: Mapping[str, str]) -> str | None:
        """The id among a link's parameters, whose names are in lower case. An unfilled placeholder is none."""
        found = parameters.get(self.parameter.lower(), "")
        if not re.fullmatch(r"[\w.@+=-]{1,100}", found) or found.lower() == self.parameter.lower():
            return None
        return None if PLACEHOLDERS.fullmatch(re.sub(r"[\W_]", "", found.lower())) else found

    def way_back(self, panel_id: str) -> str:
        url = self.completion_url or (PROLIFIC_COMPLETION if self.parameter.upper() == PROLIFIC_PARAMETER else "")
        return url.replace("{id}", quote(panel_id, safe="")).replace("{code}", quote(self.completion_code, safe=""))
