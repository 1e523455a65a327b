"""What a researcher can set for each method, and override for each prompt. Defaults follow the authors' code."""

from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from generation.contract import JSON, GenerationError

S = TypeVar("S", bound=BaseModel)
SchedulerName = Literal["checkpoint", "ddim", "pndm", "euler", "euler-ancestral", "dpm-solver"]
SCHEDULERS = {
    "ddim": "DDIMScheduler",
    "pndm": "PNDMScheduler",
    "euler": "EulerDiscreteScheduler",
    "euler-ancestral": "EulerAncestralDiscreteScheduler",
    "dpm-solver": "DPMSolverMultistepScheduler",
}
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
SCHEDULER_HELP = 'The sampler. "checkpoint" is the one that the model ships with.'
SEED_HELP = "The first seed. Further candidates take the next ones."
REFERENCE_HELP = "Give the prompt's reference photo to a generator that takes one."
Options = dict[str, bool | int | float | str]


def _base_url(endpoint: str) -> str:
    """Settings are stored and exported, so the address may not carry a secret."""
    url = urlsplit(endpoint)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("the endpoint must start with http:// or https:// and name a host")
    if "@" in url.netloc or url.query or url.fragment:
        raise ValueError("the endpoint may hold no password or query; the key belongs in the worker's environment")
    return endpoint.rstrip("/").removesuffix("/chat/completions").removesuffix("/images/generations")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


def refuse_reserved(options: JSON, *reserved: str) -> JSON:
    taken = [name for name in reserved if name in options]
    if taken:
        raise ValueError(f"{taken[0]} cannot be set among the options")
    return options


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class SampleSettings(Strict):
    model: Text = Field(description='A Hugging Face id, a folder, or "diptych/shapes" for the demonstration model.')
    revision: Text | None = Field(None, description="A branch, tag or commit of the model. The latest by default.")
    seed: int = Field(0, ge=0, le=2**31 - 1, description=SEED_HELP)
    steps: int | None = Field(
        None,
        ge=1,
        le=500,
        description="Denoising steps. 50 for Stable Diffusion 1 and 2; any other model needs a value.",
    )
    guidance: float | None = Field(
        None, ge=0, le=50, description="As on the model's card. 7.5 for Stable Diffusion 1 and 2; others need a value."
    )
    width: int | None = Field(None, ge=16, le=4096, multiple_of=8, description="In pixels. The model's by default.")
    height: int | None = Field(None, ge=16, le=4096, multiple_of=8, description="In pixels. The model's by default.")
    negative_prompt: str = Field("", max_length=2000, description="What guidance steers away from.")
    scheduler: SchedulerName = Field("checkpoint", description=SCHEDULER_HELP)
    precision: Literal["auto", "float32", "float16", "bfloat16"] = Field(
        "auto", description='The type of the weights. "auto" is half precision on a GPU and float32 on a CPU.'
    )
    use_reference: bool = Field(True, description=REFERENCE_HELP)
    lora: Text | None = Field(None, description="LoRA weights: a Hugging Face id, a folder or a .safetensors file.")
    lora_file: Text | None = Field(None, description="Their file in that repository or folder, if not the usual one.")
    lora_revision: Text | None = Field(None, description="A branch, tag or commit of them. The latest by default.")
    lora_scale: float = Field(1.0, ge=-10, le=10, description="How strongly they act.")
    options: Options = Field({}, description="Further arguments of the pipeline, such as strength.")

    @field_validator("options")
    @classmethod
    def _not_ours(cls, options: JSON) -> JSON:
        inputs = (
            "prompt",
            "image",
            "control_image",
            "generator",
            "num_images_per_prompt",
            "output_type",
            "return_dict",
        )
        settings = ("num_inference_steps", "guidance_scale", "width", "height", "negative_prompt")
        return refuse_reserved(options, *inputs, *settings)

    @model_validator(mode="after")
    def _lora_is_named(self) -> Self:
        if not self.lora and (self.lora_file or self.lora_revision or self.lora_scale != 1):
            raise ValueError("lora_file, lora_revision and lora_scale need a lora")
        return self


class ComposableSettings(SampleSettings):
    scheduler: SchedulerName = Field("ddim", description=SCHEDULER_HELP)


class StructureSettings(SampleSettings):
    mode: Literal["default", "conjunction"] = Field(
        "default", description='"default" averages values over phrases; "conjunction" averages attention maps.'
    )
    parser: Literal["stanza", "light"] = Field(
        "stanza", description='Finds noun phrases. "stanza" is the original\'s; "light" approximates it offline.'
    )


class Threshold(Strict):
    step: int = Field(ge=0, le=500, description="The timestep's index, from 0.")
    attention: float = Field(gt=0, le=1, description="The peak attention that every target must reach.")


class AttendExciteSettings(SampleSettings):
    targets: Literal["objects", "nouns"] = Field(
        "objects", description='Words to excite. "objects" prefers COCO names and unambiguous nouns; "nouns" takes all.'
    )
    excite_steps: int = Field(25, ge=1, le=500, description="How many of the first timesteps update the latents.")
    step_size: float = Field(20.0, gt=0, le=1000, description="The size of the first update.")
    thresholds: list[Threshold] = Field(
        [Threshold(step=0, attention=0.05), Threshold(step=10, attention=0.5), Threshold(step=20, attention=0.8)],
        max_length=50,
        description="Timesteps at which the latents are refined until every target gets this much attention.",
    )
    max_refinements: int = Field(20, ge=1, le=200, description="The most updates that one refinement makes.")
    map_reduction: Literal[1, 2, 4, 8] = Field(
        4, description="Attention maps are read where their side is this many times shorter than the latents'."
    )


class Part(Strict):
    text: Text = Field(description="What this part asks for.")
    weight: float = Field(1.0, ge=-10, le=10, description="A multiple of the guidance scale. -1 means NOT.")


class Mention(Strict):
    text: Text = Field(description="Whole words of the prompt, in any letter case.")
    occurrence: int = Field(ge=1, description="Which of their occurrences is meant, from 1.")


class Overrides(Strict):
    """Replaces what a method would work out from one prompt. An empty list means plain sampling.

    A plain string among `phrases` or `tokens` means its first occurrence that is not listed earlier.
    """

    parts: list[Text | Part] | None = Field(None, max_length=32, description="Composable Diffusion's parts.")
    phrases: list[Text | Mention] | None = Field(None, max_length=200, description="Structure Diffusion's phrases.")
    tokens: list[Text | Mention] | None = Field(None, max_length=200, description="Attend-and-Excite's words.")


def validated(kind: type[S], values: JSON, subject: str) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = max(error.errors(), key=lambda fault: len(fault["loc"]))  # Of a union's branches, the one that got far.
        place = ".".join(str(step) for step in fault["loc"] if str(step).replace("_", "").isalnum())
        raise GenerationError(f"{subject} are not valid: {place}: {fault['msg']}.") from error
