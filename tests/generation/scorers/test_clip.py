import json

import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoModel, AutoProcessor, AutoTokenizer, CLIPImageProcessorPil, CLIPModel

from benchmarks import checkpoints
from generation.contract import ModelUnavailable, Prompt
from generation.revisions import resolve


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return checkpoints.clip(tmp_path_factory.mktemp("clip"))


@torch.no_grad()
def test_the_score_is_clips_logit_without_its_temperature(judge, tiny, photos):
    items = list(zip(map(Prompt, ["a cat", "a cup of coffee", "a cat", "東京"]), photos, strict=True))
    model, tokenizer, processor = (
        kind.from_pretrained(tiny["model"]) for kind in (CLIPModel, AutoTokenizer, CLIPImageProcessorPil)
    )
    expected = [
        model(**tokenizer(prompt.text, return_tensors="pt"), **processor(photo, return_tensors="pt")).logits_per_image
        for prompt, photo in items
    ]
    expected = (torch.cat(expected)[:, 0] / model.logit_scale.exp()).tolist()
    assert [scored.value for scored in judge.score("clip", tiny, items)] == pytest.approx(expected, abs=1e-5)


def test_a_prompt_past_77_tokens_is_cut_and_recorded(judge, tiny, photos):
    fits, long = judge.score("clip", tiny, [(Prompt("a " * n), photos[0]) for n in (75, 76)])
    assert (fits.details, long.details) == ({"truncated": False}, {"truncated": True})
    assert long.value == pytest.approx(fits.value, abs=1e-5)


def test_provenance_names_the_revision_and_libraries(judge, tiny):
    provenance = judge.provenance("clip", tiny)
    assert provenance["revision"] == resolve(tiny["model"])
    assert provenance["libraries"]["transformers"] == transformers.__version__


def test_a_model_of_another_kind_is_not_filled_with_random_weights(judge, tiny, tmp_path, photos):
    model = CLIPModel.from_pretrained(tiny["model"])
    model.save_pretrained(tmp_path, state_dict={k: v for k, v in model.state_dict().items() if "vision" not in k})
    with pytest.raises(ModelUnavailable, match="weights of a CLIPModel"):
        judge.score("clip", {"model": str(tmp_path)}, [(Prompt("a cat"), photos[0])])


def test_a_folder_without_its_tokenizer_is_refused(judge, tmp_path, photos):
    settings = checkpoints.clip(tmp_path)
    for file in tmp_path.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(ModelUnavailable, match="tokenizer"):
        judge.score("clip", settings, [(Prompt("a cat"), photos[0])])


def test_a_folder_that_changed_is_not_scored_under_its_old_revision(judge, tmp_path, photos):
    settings, items = checkpoints.clip(tmp_path), [(Prompt("a cat"), photos[0])]
    before = judge.provenance("clip", settings)["revision"]
    (tmp_path / "notes.txt").write_text("changed")
    with pytest.raises(ModelUnavailable, match="have revision"):
        judge.score("clip", settings, items)
    assert len(judge.score("clip", settings, items)) == 1
    assert judge.provenance("clip", settings)["revision"] == resolve(str(tmp_path)) != before


def test_nobody_is_asked_whether_to_run_a_checkpoints_code(judge, tmp_path, photos, monkeypatch):
    settings, asked = checkpoints.clip(tmp_path), []
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}}))
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or "no")
    with pytest.raises(ModelUnavailable, match="custom code"):
        judge.fid(settings, photos, photos)
    assert asked == []


def test_pickled_weights_may_hold_only_tensors(judge, tmp_path, photos):
    settings = checkpoints.clip(tmp_path)
    torch.save(load_file(tmp_path / "model.safetensors") | {"more": Prompt("")}, tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ModelUnavailable, match="Weights only load failed"):
        judge.score("clip", settings, [(Prompt("a cat"), photos[0])])


@torch.no_grad()
def test_siglip_matches_transformers_on_real_images(judge, hub, real_data):
    name = hub("google/siglip-base-patch16-224")
    images = [
        Image.open(real_data / path).convert("RGB")
        for path in ("imagereward-sample/1.webp", "tifa-sample/coco_301091.jpg")
    ]
    texts = ["A painting of an ocean with clouds and birds.", "a surfer"]
    model, processor = AutoModel.from_pretrained(name), AutoProcessor.from_pretrained(name)
    logits = model(**processor(text=texts, images=images, padding="max_length", return_tensors="pt")).logits_per_text
    expected = (logits - model.logit_bias) / model.logit_scale.exp()
    found = judge.score("clip", {"model": name}, list(zip(map(Prompt, texts), images, strict=True)))
    assert [scored.value for scored in found] == pytest.approx(expected.diag().tolist(), abs=1e-4)
    assert expected.argmax(dim=1).tolist() == [0, 1]


@torch.no_grad()
def test_pickscore_is_the_logit_of_its_clip_model(judge, tiny, photos):
    model, processor = CLIPModel.from_pretrained(tiny["model"]), AutoProcessor.from_pretrained(tiny["model"])
    expected = model(**processor(text="a cat", images=photos, return_tensors="pt")).logits_per_text[0].tolist()
    found = judge.score(
        "pickscore", tiny | {"processor_model": tiny["model"]}, [(Prompt("a cat"), one) for one in photos]
    )
    assert [scored.value for scored in found] == pytest.approx(expected, abs=1e-3)
