import re

import diffusers
import pytest
import torch
from diffusers.pipelines.stable_diffusion.safety_checker import StableDiffusionSafetyChecker
from PIL import Image
from safetensors.torch import load_file
from transformers import CLIPConfig, CLIPImageProcessorPil

from generation.contract import ModelUnavailable
from generation.painter import Painter

RED, BLUE = Image.new("RGB", (40, 30), "red"), Image.new("RGB", (64, 64), "blue")
PROCESSOR = CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=16)


def checker(threshold):
    """A random checker of the real class, for which a red image is the forbidden concept."""
    torch.manual_seed(0)
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = CLIPConfig(vision_config=tower | {"image_size": 16, "patch_size": 8}, projection_dim=8)
    network = StableDiffusionSafetyChecker(config).requires_grad_(False)
    pooled = network.vision_model(PROCESSOR([RED], return_tensors="pt").pixel_values)[1]
    network.concept_embeds[0] = network.visual_projection(pooled)[0]
    network.concept_embeds_weights[0] = threshold
    return network


@pytest.fixture
def folder(tmp_path):
    checker(0.99).save_pretrained(tmp_path)
    PROCESSOR.save_pretrained(tmp_path)
    return tmp_path


def test_flags_images_of_any_mode_and_leaves_them_alone(folder):
    images = [RED, BLUE, BLUE.convert("RGBA"), RED.convert("P")] * 5
    assert Painter().flag(images, str(folder)) == [True, False, False, True] * 5
    assert RED.getpixel((0, 0)) == (255, 0, 0)


def test_reads_the_published_checkpoints_layout(folder):
    """That is a .bin file from transformers 4, whose vision weights lie one level deeper."""
    weights = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    deeper = {re.sub(r"^(vision_model\.)+", "vision_model." * 2, name): value for name, value in weights.items()}
    torch.save(deeper, folder / "pytorch_model.bin")
    assert Painter().flag([RED, BLUE], str(folder)) == [True, False]


def test_a_missing_checker_passes_nothing(tmp_path):
    with pytest.raises(ModelUnavailable, match="does not exist"):
        Painter().flag([RED], str(tmp_path / "absent"))


def test_a_pipelines_own_checker_blanks_nothing(sd21, stock, draw, gap, tmp_path):
    parts = stock(sd21).components | {"safety_checker": checker(-2), "feature_extractor": PROCESSOR}
    guarded = diffusers.StableDiffusionPipeline(**parts)
    guarded.save_pretrained(tmp_path)
    assert guarded("a cat", num_inference_steps=1).images[0].getbbox() is None
    assert gap(draw("sample", str(tmp_path), "a cat").image, draw("sample", sd21, "a cat").image) == 0
