import base64
import io
import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from generation.contract import GenerationError, ModelUnavailable, Prompt


@pytest.fixture(scope="module")
def smol(hub, tmp_path_factory):
    """The real weights, set to see an image as one tile and not as seventeen, which would take a minute each."""
    cached = snapshot_download(
        hub("HuggingFaceTB/SmolVLM-256M-Instruct"), allow_patterns=["*.json", "*.safetensors", "*.jinja"]
    )
    path = Path(shutil.copytree(cached, tmp_path_factory.mktemp("smol") / "model")) / "preprocessor_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"do_image_splitting": False}))
    return str(path.parent)


def test_the_score_is_the_probability_that_transformers_gives_to_yes(judge, smol, real_data):
    image = Image.open(real_data / "imagereward-sample" / "1.webp").convert("RGB")
    texts = ["a painting of an ocean", "a red bus <image>"]
    right, wrong = judge.score("vqascore", {"model": smol}, [(Prompt(text), image) for text in texts])
    processor, model = (
        AutoProcessor.from_pretrained(smol),
        AutoModelForImageTextToText.from_pretrained(smol, dtype=torch.float32),
    )
    question = f'Does this figure show "{texts[0]}"? Please answer yes or no.'
    asked = f"<|im_start|>User:<image>{question}<end_of_utterance>\nAssistant:"
    inputs = processor(text=asked, images=[image], return_tensors="pt")
    logits = model.generate(**inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True).logits[0][0]
    expected = logits.softmax(-1)[processor.tokenizer.convert_tokens_to_ids(["ĠYes", "Yes"])].sum().item()
    assert right.value == pytest.approx(expected, abs=1e-3)
    assert right.value > 0.5 > wrong.value


def completion(**chances):
    listed = [{"token": token, "logprob": math.log(chance), "bytes": None} for token, chance in chances.items()]
    logprobs = {"content": [listed[0] | {"top_logprobs": listed}]} if listed else None
    return 200, json.dumps(
        {"choices": [{"message": {"content": "Yes"}, "logprobs": logprobs, "finish_reason": "length"}]}
    )


def test_an_endpoint_is_asked_for_its_token_probabilities(judge, api, photos):
    settings = {"model": "big", "endpoint": api.url}
    api.replies = [completion(No=0.7, Yes=0.2, yes=0.05), completion(No=1.0)]
    first, second = (judge.score("vqascore", settings, [(Prompt("a {cat}"), photos[2])])[0] for _ in range(2))
    assert (first.value, second.value, second.details) == (pytest.approx(0.2), 0, {"listed": False})
    _, key, body = api.requests[0]
    image, text = body["messages"][0]["content"]
    assert (key, body["logprobs"]) == ("Bearer sk-secret", True)
    assert text["text"] == 'Does this figure show "a {cat}"? Please answer yes or no.'
    sent = Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].partition(",")[2])))
    assert sent.tobytes() == photos[2].tobytes()


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [(completion(), ModelUnavailable, "no token probabilities"), (completion(The=0.9), GenerationError, "yes or no")],
)
def test_an_answer_that_holds_no_probability_is_not_a_score(judge, api, photos, reply, kind, message):
    api.replies = [reply]
    with pytest.raises(kind, match=message):
        judge.score("vqascore", {"model": "big", "endpoint": api.url}, [(Prompt("a cat"), photos[2])])
