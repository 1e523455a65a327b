import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generation import registry
from generation.contract import GenerationError, Prompt
from generation.recipes import explain, plan

SHAPES = {"model": "diptych/shapes"}
DERIVING = {"composable": SHAPES, "structure": SHAPES | {"parser": "light"}, "attend-excite": SHAPES}
TEXT = "a red car door and a red car"


@pytest.mark.parametrize("kind", DERIVING)
@pytest.mark.parametrize(
    "prompt", [Prompt(" Quickly. "), Prompt(TEXT, overrides={"parts": [], "phrases": [], "tokens": []})]
)
def test_a_method_with_nothing_to_do_shares_the_recipe_of_plain_sampling(kind, prompt):
    assert plan(kind, DERIVING[kind], prompt) == plan("sample", SHAPES, prompt)


def test_one_part_under_another_sampler_is_not_the_checkpoints_plain_sampling(sd14):
    recipe = plan("composable", {"model": sd14}, Prompt("a cat"))
    assert recipe != plan("sample", {"model": sd14}, Prompt("a cat"))
    assert recipe == plan("sample", {"model": sd14, "scheduler": "ddim"}, Prompt("a cat"))


@pytest.mark.parametrize("kind", DERIVING)
def test_a_recipe_holds_every_setting_but_the_seed(kind):
    recipe = plan(kind, DERIVING[kind] | {"seed": 5}, Prompt(TEXT))
    assert recipe == json.loads(json.dumps(plan(kind, DERIVING[kind], Prompt(TEXT))))
    unused = {"use_reference", "lora", "lora_file", "lora_revision", "lora_scale", "options"}
    assert {"model", "revision", "seed", *unused, *recipe["settings"]} == set(
        registry.method(kind).settings.model_fields
    )
    assert len(recipe["revision"]) == 40


def test_overrides_replace_what_is_derived_and_are_recorded():
    prompt = Prompt(TEXT, overrides={"tokens": ["DOOR", {"text": "car", "occurrence": 2}], "parts": ["a door"]})
    recipe = plan("attend-excite", SHAPES, prompt)
    assert (recipe["tokens"], recipe["parser"]) == (["door", {"text": "car", "occurrence": 2}], "override")
    assert plan("composable", SHAPES, prompt)["parts"] == ["a door"]
    assert plan("structure", DERIVING["structure"], prompt)["parser"] == "light"


def test_a_phrase_keeps_its_place_when_its_words_also_stand_earlier():
    phrases = explain("structure", DERIVING["structure"], Prompt(TEXT))["phrases"]
    assert phrases == ["a red car door", {"text": "a red car", "occurrence": 2}]


def assert_round_trip(text):
    for kind, settings in DERIVING.items():
        found = explain(kind, settings, Prompt(text))
        derived, overridden = plan(kind, settings, Prompt(text)), plan(kind, settings, Prompt(text, overrides=found))
        assert derived | {"parser": ""} == overridden | {"parser": ""}


@given(
    st.lists(
        st.sampled_from(["a ", "red ", "dog", "Dog ", "and ", "'s ", ", ", ". ", '"', "İ", "-", "_", "2 ", "\n", "猫"])
    )
)
def test_what_is_explained_can_be_given_back_as_overrides(pieces):
    assert_round_trip("".join(pieces))


def test_every_diverse_1k_prompt_is_planned(real_data):
    texts = json.loads((real_data / "diverse-1k" / "1k_prompts.json").read_bytes()).values()
    for text in texts:
        assert_round_trip(text)
    active = {
        kind: sum(plan(kind, DERIVING[kind], Prompt(text))["kind"] == kind for text in texts) for kind in DERIVING
    }
    assert active == {"composable": 256, "structure": 999, "attend-excite": 1011}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tokens": ["ca"]}, '"ca" does not occur as whole words'),
        ({"tokens": ["door", "door"]}, "more often than it occurs"),
        ({"tokens": [{"text": "car", "occurrence": 3}]}, "more often than it occurs"),
        ({"tokens": "car"}, "tokens: Input should be a valid list"),
        ({"token": ["car"]}, "token: Extra inputs"),
        ({"parts": [{"text": "a", "weight": float("nan")}]}, "weight: Input should be a finite number"),
        ({"parts": [" "]}, "at least 1 character"),
    ],
)
def test_bad_overrides_are_named(overrides, message):
    with pytest.raises(GenerationError, match=message):
        plan("attend-excite", SHAPES, Prompt(TEXT, overrides=overrides))


def test_planning_and_the_oracle_do_not_import_torch():
    code = f"""
import sys
from generation import recipes, registry
from generation.shapes import oracle, prompts
registry.scorers()
for kind, settings in {DERIVING}.items():
    assert recipes.plan(kind, settings, prompts.sample(1)[0])["kind"] == kind
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
