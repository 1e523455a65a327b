import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from generation.shapes import oracle, prompts, scenes
from generation.shapes.scenes import Figure


def as_a_rater_gets_it(image):
    file = io.BytesIO()
    image.resize((512, 512), Image.Resampling.LANCZOS).save(file, "JPEG", quality=85)
    return Image.open(file)


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_reads_every_true_scene_also_from_a_jpeg_enlargement(seed, count):
    rng = random.Random(seed)
    figures = scenes.choose(count, rng)
    image = scenes.render(figures, rng)
    assert sorted(oracle.figures(image)) == sorted(oracle.figures(as_a_rater_gets_it(image))) == sorted(figures)


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("A Red Circle and a blue square", 1),
        ("a blue circle and a red square", 0),
        ("a red circle and a green triangle", 0.5),
        ("a red circle and a red circle", 0.5),
        ("a red circle", 0.5),
        ("a cat", 0),
    ],
)
def test_fidelity_is_the_share_of_named_figures_shown(text, share):
    image = scenes.render([Figure("red", "circle"), Figure("blue", "square")], random.Random(0))
    assert (oracle.fidelity(image, text), oracle.faithful(image, text)) == (share, share == 1)


def test_prompts_differ_and_their_questions_cover_every_figure():
    chosen = prompts.sample(720, seed=1)
    assert len({prompt.text for prompt in chosen}) == 720
    assert prompts.sample(5, seed=1) == chosen[:5] != prompts.sample(5, seed=2)
    for prompt in chosen[:20]:
        asked = [Figure(one["answer"], one["question"].split()[-1].rstrip("?")) for one in prompt.questions]
        assert asked == scenes.named(prompt.text)
