import numpy as np

from generation.recipes import plan
from generation.shapes import FOLDER, NAME, oracle, prompts

PROMPTS = prompts.sample(24, seed=5)


def faithful_share(paint, **settings):
    drawn = paint([(plan("sample", {"model": NAME} | settings, one), seed) for seed, one in enumerate(PROMPTS)])
    return np.mean([oracle.faithful(result.image, one.text) for result, one in zip(drawn, PROMPTS, strict=True)])


def test_it_is_nearly_always_right_with_guidance_and_often_wrong_without(paint):
    assert faithful_share(paint, steps=8, guidance=3) > 0.85
    assert 0.35 < faithful_share(paint, steps=4, guidance=1) < 0.75


def test_it_is_an_ordinary_pipeline_that_takes_any_text(stock):
    assert stock(FOLDER)("Crème brûlée in 東京 🙂", num_inference_steps=1).images[0].size == (64, 64)
