"""The built-in scorers and their settings. Importing this module does not import torch."""

from typing import Literal

from pydantic import ConfigDict, Field

from generation.registry import Plugin
from generation.settings import BaseUrl, Strict, Text

SENTENCE_MODEL = "sentence-transformers/all-mpnet-base-v2"
API_KEY_VARIABLE = "DIPTYCH_LLM_API_KEY"
ENDPOINT_HELP = f"The base URL of an OpenAI-compatible API. Its key is read from {API_KEY_VARIABLE}."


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
    model: Text = Field("openai/clip-vit-base-patch32", description="A CLIP or SigLIP model: a hub id or a folder.")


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
    endpoint: BaseUrl | None = Field(None, description=ENDPOINT_HELP)
    filter_model: Text = Field(
        "allenai/unifiedqa-v2-t5-large-1363200",
        description="The T5 model that must answer a question correctly from the prompt for it to be kept.",
    )
    max_tokens: int = Field(1500, ge=16, le=8192, description="The most tokens that the model may write for a prompt.")

    model_config = ConfigDict(hide_input_in_errors=True)


class PickScoreSettings(RevisionSettings):
    model: Text = Field("yuvalkirstain/PickScore_v1", description="The trained CLIP model: a hub id or a folder.")
    processor_model: Text = Field(
        "laion/CLIP-ViT-H-14-laion2B-s32B-b79K",
        description="A hub id or a folder with its tokenizer and preprocessing.",
    )


class VqaScoreSettings(RevisionSettings):
    model: Text = Field(
        "Qwen/Qwen2.5-VL-7B-Instruct",
        description="A vision-language model: a hub id, a folder, or its name at the endpoint.",
    )
    endpoint: BaseUrl | None = Field(None, description=ENDPOINT_HELP)
    template: str = Field(
        'Does this figure show "{prompt}"? Please answer yes or no.',
        pattern=r"\{prompt\}",
        max_length=2000,
        description="What the model is asked. The prompt takes the place of {prompt}.",
    )
    precision: Literal["auto", "float32", "float16", "bfloat16"] = Field(
        "auto", description='The type of a local model\'s weights. "auto" is bfloat16 on a GPU and float32 on a CPU.'
    )

    model_config = ConfigDict(hide_input_in_errors=True)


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
        summary="The cosine between the embeddings of prompt and image, from CLIP, SigLIP or a model like them.",
    ),
    "pickscore": Plugin(
        settings=PickScoreSettings,
        path="generation.scorers.clip.PickScore",
        summary="A CLIP model trained on people's choices between generated images.",
    ),
    "vqascore": Plugin(
        settings=VqaScoreSettings,
        path="generation.scorers.vqascore.scorer",
        summary='The probability that a vision-language model says "Yes", the image shows the prompt.',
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
