import json
import struct
import zlib

import pytest
from PIL import ExifTags, Image

from study.inputs.embedded import Recorded, in_image
from tests.support.folders import graph, parameters, picture

TEXT = "un café, très chaud"
FLUX = {
    "1": {"inputs": {"guider": ["2", 0]}},
    "2": {"inputs": {"conditioning": ["3", 0]}},
    "3": {"inputs": {"clip_l": ["4", 0], "t5xxl": ["4", 0]}},
    "4": {"inputs": {"value": TEXT}},
    "5": {"inputs": {"text": "an old idea"}},
}


@pytest.mark.parametrize(
    "chunks",
    [
        {"parameters": parameters(TEXT)},
        {"parameters": f"{TEXT} <lora:film:0.8>\nSteps: 9, Seed: 1"},
        {"parameters": json.dumps({"sui_image_params": {"prompt": TEXT, "negativeprompt": "blurry"}})},
        {"invokeai_metadata": json.dumps({"positive_prompt": TEXT, "negative_prompt": "blurry"})},
        {"prompt": graph(TEXT)},
        {"prompt": json.dumps(FLUX)},
        {"prompt": json.dumps({"6": {"class_type": "CLIPTextEncode", "inputs": {"text": TEXT}}})},
        {"Prompt": TEXT},
    ],
)
def test_the_prompt_is_told_from_negative_and_unused_ones(chunks):
    assert in_image(picture(1, **chunks)) == Recorded((TEXT,))


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF"])
def test_prompts_in_exif(kind):
    comment, model = Image.Exif(), Image.Exif()
    comment.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = b"UNICODE\0" + parameters(TEXT).encode("utf-16-be")
    model[ExifTags.Base.Model] = f"prompt:{graph(TEXT)}"
    assert (
        in_image(picture(1, kind=kind, exif=comment.tobytes()))
        == in_image(picture(1, kind=kind, exif=model))
        == Recorded((TEXT,))
    )


def test_text_after_the_pixels_counts():
    data, chunk = picture(1), b"tEXtprompt\0a cat"
    data = data[:-12] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[-12:]
    assert in_image(data).prompts == ("a cat",)


def test_a_description_is_only_a_remark():
    assert in_image(picture(1, Description="made on Monday", Software="mine")) == Recorded((), ("made on Monday",))


@pytest.mark.parametrize("data", [b"", b"not an image", picture(1)[:20], picture(1, prompt='{"1": {"inputs": [1]}}')])
def test_a_broken_file_says_nothing(data):
    assert in_image(data) == Recorded()
