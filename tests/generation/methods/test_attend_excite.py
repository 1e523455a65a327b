import pytest
import torch
from diffusers import StableDiffusionAttendAndExcitePipeline

from generation import shapes
from generation.contract import ModelUnavailable, Prompt
from generation.recipes import plan

# "bus" is three tokens here, so the targets are at 5 (its last) and 9.
TEXT, TARGETS = "a red bus and a blue dog", [5, 9]
STEP_SIZE = 1000  # Gradients through random weights are faint.


class Oracle(StableDiffusionAttendAndExcitePipeline):
    """diffusers' pipeline, counting each refinement's updates and, on request, cutting maps at the end token."""

    end = None

    def _compute_max_attention_per_index(self, attention_maps, indices):
        return super()._compute_max_attention_per_index(attention_maps[:, :, : self.end], indices)

    def _update_latent(self, *args, **kwargs):
        self.updates += 1
        return super()._update_latent(*args, **kwargs)

    def _perform_iterative_refinement_step(self, **kwargs):
        before = self.updates
        result = super()._perform_iterative_refinement_step(**kwargs)
        self.refinements.append(self.updates - before)
        return result


def make_oracle(pipeline, end=None):
    parts = {name: part for name, part in pipeline.components.items() if name != "image_encoder"}
    oracle = Oracle(**parts, requires_safety_checker=False)
    oracle.end, oracle.updates, oracle.refinements = end, 0, []
    return oracle


def reference(pipeline, thresholds, end=None, seed=0):
    oracle = make_oracle(pipeline, end)
    options = {"num_inference_steps": 3, "max_iter_to_alter": 2, "attn_res": (3, 3), "thresholds": thresholds}
    options["scale_factor"] = STEP_SIZE
    return oracle(TEXT, TARGETS, generator=torch.Generator().manual_seed(seed), **options).images[0], oracle.refinements


def ours(draw, model, thresholds):
    thresholds = [{"step": step, "attention": attention} for step, attention in thresholds.items()]
    return draw("attend-excite", model, TEXT, excite_steps=2, step_size=STEP_SIZE, thresholds=thresholds).image


@pytest.mark.parametrize(
    ("thresholds", "refinements"),
    [({0: 1e-6}, []), ({0: 0.01}, [5]), ({2: 0.99}, [20])],
    ids=["goal already met", "refinement stops early", "refinement reaches its cap"],
)
def test_matches_the_diffusers_pipeline(sd14, stock, draw, gap, thresholds, refinements):
    expected, made = reference(stock(sd14), thresholds)
    image = ours(draw, sd14, thresholds)
    assert made == refinements
    assert gap(image, expected) <= 1
    assert gap(image, draw("sample", sd14, TEXT).image) > 5


def test_stable_diffusion_2_ignores_everything_from_the_end_token(sd21, stock, draw, gap):
    image = ours(draw, sd21, {})
    assert gap(image, reference(stock(sd21), {}, end=11)[0]) <= 1
    assert gap(image, reference(stock(sd21), {})[0]) > 3


def test_a_target_lost_to_truncation_is_dropped_and_recorded(sd14, draw, gap):
    text = "on " * 22 + "dog"
    drawn = draw("attend-excite", sd14, text)
    assert (drawn.details["truncated"], drawn.details["lost_to_truncation"]) == (True, ["dog"])
    assert gap(drawn.image, draw("sample", sd14, text).image) == 0


def test_a_level_without_cross_attention_is_refused(sd14, draw):
    with pytest.raises(ModelUnavailable, match="no cross-attention at map_reduction = 1"):
        draw("attend-excite", sd14, TEXT, map_reduction=1)


def test_images_that_refine_for_different_lengths_in_one_batch_match_the_pipeline(sd14, stock, paint, gap):
    settings = {"model": sd14, "steps": 3, "excite_steps": 2, "step_size": STEP_SIZE}
    recipe = plan("attend-excite", settings | {"thresholds": [{"step": 0, "attention": 0.01}]}, Prompt(TEXT))
    lengths = set()
    for seed, drawn in enumerate(paint([(recipe, seed) for seed in range(4)])):
        expected, made = reference(stock(sd14), {0: 0.01}, seed=seed)
        assert gap(drawn.image, expected) <= 1
        lengths.add(sum(made))
    assert len(lengths) >= 3


def test_matches_the_diffusers_pipeline_on_trained_weights(stock, draw, gap):
    text, generator = "a red circle, a blue square and a green triangle", torch.Generator().manual_seed(0)
    expected = make_oracle(stock(shapes.FOLDER))(
        text, [3, 7, 11], num_inference_steps=3, attn_res=(8, 8), generator=generator
    ).images[0]
    assert gap(draw("attend-excite", shapes.NAME, text, targets="nouns", map_reduction=2).image, expected) <= 1
    assert gap(draw("sample", shapes.NAME, text).image, expected) > 50
