"""The settings of `command` and `endpoint` methods."""

import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints, field_validator

from generation import revisions
from generation.contract import JSON, ModelUnavailable, Prompt
from generation.settings import REFERENCE_HELP, SEED_HELP, BaseUrl, Options, Strict, Text, refuse_reserved

IMAGE_KEY_VARIABLE = "DIPTYCH_IMAGE_API_KEY"
# These may change after a method has drawn. A program that has moved is known again by the hash of its files.
OPERATIONAL = ("timeout", "concurrency", "key_variable", "directory")


class OutsideSettings(Strict):
    seed: int = Field(0, ge=0, le=2**31 - 1, description=SEED_HELP)
    timeout: float = Field(1800, gt=0, le=86_400, description="How many seconds one image may take.")
    use_reference: bool = Field(True, description=REFERENCE_HELP)

    model_config = ConfigDict(hide_input_in_errors=True)

    def pin(self, pinned: str) -> str:
        """As `recipes.pin`. Nothing tells which version of a hosted model answers."""
        return ""

    def recipe(self, prompt: Prompt) -> JSON:
        raise NotImplementedError


class CommandSettings(OutsideSettings):
    command: list[Annotated[str, StringConstraints(pattern="^[^\0]*$")]] = Field(
        min_length=1, max_length=200, description="The program and its arguments. No shell reads them."
    )
    directory: Text = Field(".", description="Where the program starts. The study file's folder by default.")
    revision: Text | None = Field(
        None, max_length=80, description="Names the program's version. By default, a hash of the files in `command`."
    )

    def pin(self, pinned: str) -> str:
        found = self.revision or self.files_digest()
        if pinned and found != pinned:
            raise ModelUnavailable(
                "The files that its command names have changed since the method began to draw. Give the new version a "
                f'name of its own or, if it draws the same images, set revision = "{pinned}".'
            )
        return found

    def recipe(self, prompt: Prompt) -> JSON:
        # The same command in another folder may import other code. The path itself would show in datasets.
        place = hashlib.sha256(self.directory.encode()).hexdigest()[:16]
        return {"settings": {"command": self.command}, "place": place, "id": prompt.id}

    def files_digest(self) -> str:
        """Of the scripts and weights among the arguments. An interpreter that lies elsewhere is not counted."""
        directory = Path(self.directory).resolve()
        program, *arguments = (directory / argument.rpartition("=")[2] for argument in self.command)
        paths = [program, *arguments] if program.resolve().is_relative_to(directory) else arguments
        return revisions.files_hash([path for path in paths if revisions.is_file(path)])


class EndpointSettings(OutsideSettings):
    endpoint: BaseUrl = Field(description="The base URL of an OpenAI-compatible API.")
    model: Text = Field(description="The model's name at the endpoint.")
    size: str | None = Field(None, pattern=r"^(auto|\d+x\d+)$", description='Such as "1024x1024".')
    options: Options = Field({}, description="Further fields of the request, such as quality.")
    send_seed: bool = Field(False, description="Add the seed to the request. OpenAI's own API takes none.")
    key_variable: str = Field(
        IMAGE_KEY_VARIABLE, pattern="^[A-Z][A-Z0-9_]*$", description="The environment variable that holds the key."
    )
    concurrency: int = Field(4, ge=1, le=40, description="The most requests that are under way at once.")

    @field_validator("options")
    @classmethod
    def _not_ours(cls, options: JSON) -> JSON:
        return refuse_reserved(options, "model", "prompt", "n", "size", "seed", "stream", "image", "api_key")

    def recipe(self, prompt: Prompt) -> JSON:
        settings = self.model_dump(mode="json", include={"endpoint", "size", "options", "send_seed"})
        return {"model": self.model, "settings": settings}
