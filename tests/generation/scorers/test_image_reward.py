import pytest
import torch
from PIL import Image
from transformers import BlipTextModel, BlipVisionModel

from benchmarks import checkpoints
from generation.contract import ModelUnavailable, Prompt
from generation.scorers import image_reward
from generation.scorers.catalog import ImageRewardSettings


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return checkpoints.image_reward(tmp_path_factory.mktemp("reward"))


def test_the_official_checkpoint_gives_the_published_scores(judge, hub, real_data):
    settings = {"model": hub("THUDM/ImageReward")}
    prompt = Prompt("a painting of an ocean with clouds and birds, day time, low depth field effect")
    items = [(prompt, Image.open(real_data / "imagereward-sample" / f"{n}.webp")) for n in (1, 2, 3, 4)]
    scores = [scored.value for scored in judge.score("image-reward", settings, items)]
    assert scores == pytest.approx([0.581, 0.275, -1.413, -2.030], abs=0.005)


@torch.inference_mode()
def test_a_batch_scores_as_the_stock_classes_score_each_image(judge, tiny, photos):
    items = list(zip(map(Prompt, ["a cat", "a cup of coffee", "a cat"]), photos, strict=False))
    scorer = image_reward.ImageReward(ImageRewardSettings(**tiny))
    network, expected = scorer.network.cpu(), []
    assert isinstance(network.vision, BlipVisionModel) and isinstance(network.text, BlipTextModel)
    for prompt, photo in items:
        seen = network.vision(image_reward.preprocess(photo)[None])[0]
        ids = scorer.tokenizer(prompt.text, return_tensors="pt").input_ids
        state = network.text(input_ids=ids, encoder_hidden_states=seen)[0][:, 0]
        reward = torch.nn.Sequential(*network.head.values())(state).item()
        expected.append((reward - 0.16717362830052426) / 1.0333394966054072)
    assert [scored.value for scored in judge.score("image-reward", tiny, items)] == pytest.approx(expected, abs=1e-4)
    assert abs(expected[0] - expected[2]) > 0.01


def test_a_prompt_past_35_tokens_is_cut_and_recorded(judge, tiny, photos):
    fits, long = judge.score("image-reward", tiny, [(Prompt("a " * n), photos[0]) for n in (33, 34)])
    assert (fits.details, long.details) == ({"truncated": False}, {"truncated": True})
    assert long.value == pytest.approx(fits.value, abs=1e-5)


@pytest.mark.parametrize(("width", "left"), [(225, 0), (227, 2), (229, 2), (230, 3)])
def test_an_odd_margin_is_rounded_as_torchvision_rounds_it(width, left):
    image = Image.new("RGB", (width, 224))
    image.putpixel((100, 7), (255, 0, 0))
    assert divmod(image_reward.preprocess(image)[0].argmax().item(), 224) == (7, 100 - left)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("mlp.layers.7.bias"), "Missing key"),
        (lambda weights: weights.update(extra=torch.zeros(1)), "Unexpected key"),
        (lambda weights: weights.update(code=Prompt("")), "Weights only load failed"),
    ],
)
def test_a_checkpoint_that_is_not_exactly_the_weights_is_refused(judge, tmp_path, photos, change, message):
    settings = checkpoints.image_reward(tmp_path)
    weights = torch.load(tmp_path / "ImageReward.pt")
    change(weights)
    torch.save(weights, tmp_path / "ImageReward.pt")
    with pytest.raises(ModelUnavailable, match=message):
        judge.score("image-reward", settings, [(Prompt("a cat"), photos[0])])


def test_another_models_tokenizer_is_refused(judge, tiny, tmp_path, photos):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ncat\ndog\n")
    with pytest.raises(ModelUnavailable, match="is not the tokenizer"):
        judge.score("image-reward", tiny | {"tokenizer_model": str(tmp_path)}, [(Prompt("a cat"), photos[0])])
