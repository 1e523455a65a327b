"""The built-in scorers and their settings. Importing this module does not import torch."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator

from generation.registry import Plugin
from generation.settings import Strict, Text

SENTENCE_MODEL = "sentence-transformers/all-mpnet-base-v2"
API_KEY_VARIABLE = "DIPTYCH_LLM_API_KEY"


class RevisionSettings(Strict):
    revision: Text | None = Field(None, description="A branch, tag or commit of the model. Default: the newest.")


class TifaSettings(RevisionSettings):
    model: Text = Field("Salesforce/blip-vqa-base", description="The BLIP model that answers: a hub id or a folder.")
    matching_model: Text = Field(
        SENTENCE_MODEL, description="The sentence encoder that maps an answer to the nearest choice."
    )


class ImageRewardSettings(RevisionSettings):
    model: Text = Field(
        "THUDM/ImageReward", description="A hub id or a folder with ImageReward.pt and med_config.json."
    )
    tokenizer_model: Text = Field(
        "google-bert/bert-base-uncased", description="A hub id or a folder with BERT's tokenizer."
    )


class ClipSettings(RevisionSettings):
    model: Text = Field("openai/clip-vit-base-patch32", description="A CLIP model: a hub id or a folder.")


class PhotoSettings(Strict):
    size: int = Field(
        256, ge=64, le=2048, description="Images and photos are cropped to a central square and resized to this side."
    )


class LpipsSettings(PhotoSettings):
    network: Literal["alex", "vgg", "squeeze"] = Field("alex", description="The network whose features are compared.")


class FidSettings(PhotoSettings, RevisionSettings):
    model: Text | None = Field(
        None,
        description="A transformers vision model to take features from. Default: the usual Inception v3.",
    )


class WriterSettings(RevisionSettings):
    model: Text = Field(description="The language model that writes: a hub id, a folder, or its name at the endpoint.")
    endpoint: str | None = Field(
        None, description=f"The base URL of an OpenAI-compatible API. Its key is read from {API_KEY_VARIABLE}."
    )
    filter_model: Text = Field(
        "allenai/unifiedqa-v2-t5-large-1363200",
        description="The T5 model that must answer a question correctly from the prompt for it to be kept.",
    )
    max_tokens: int = Field(1500, ge=16, le=8192, description="The most tokens that the model may write for a prompt.")

    model_config = ConfigDict(hide_input_in_errors=True)

    @field_validator("endpoint")
    @classmethod
    def plain_url(cls, endpoint: str | None) -> str | None:
        """Settings are stored and exported, so the address may not carry a secret."""
        if endpoint is None:
            return None
        url = urlsplit(endpoint)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("the endpoint must start with http:// or https:// and name a host")
        if "@" in url.netloc or url.query or url.fragment:
            raise ValueError(f"the endpoint may hold no password or query; put the key in {API_KEY_VARIABLE}")
        return endpoint.rstrip("/").removesuffix("/chat/completions")


SCORERS = {
    "tifa": Plugin(
        settings=TifaSettings,
        path="generation.scorers.tifa.Tifa",
        summary="The share of the prompt's questions that a vision model answers correctly.",
        needs=frozenset({"questions"}),
    ),
    "image-reward": Plugin(
        settings=ImageRewardSettings,
        path="generation.scorers.image_reward.ImageReward",
        summary="A reward model trained on human preferences.",
    ),
    "clip": Plugin(
        settings=ClipSettings,
        path="generation.scorers.clip.Clip",
        summary="The cosine between CLIP's embeddings of prompt and image.",
    ),
    "lpips": Plugin(
        settings=LpipsSettings,
        path="generation.scorers.lpips.Lpips",
        summary="Perceptual distance from the prompt's reference photo. Lower is better.",
        needs=frozenset({"reference"}),
    ),
    "psnr": Plugin(
        settings=PhotoSettings,
        path="generation.scorers.pixels.Psnr",
        summary="Peak signal-to-noise ratio against the prompt's reference photo, in decibels.",
        needs=frozenset({"reference"}),
    ),
    "ssim": Plugin(
        settings=PhotoSettings,
        path="generation.scorers.pixels.Ssim",
        summary="Structural similarity to the prompt's reference photo.",
        needs=frozenset({"reference"}),
    ),
}

LOWER_IS_BETTER = frozenset({"lpips"})
