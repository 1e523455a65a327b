import pytest

TEXT = "a red car and a blue dog"


@pytest.mark.parametrize(
    ("overrides", "weights"),
    [
        ({}, {"a red car": 7.5, "a blue dog": 7.5}),
        (
            {"parts": ["a car", {"text": "red", "weight": -1}, {"text": "the dog", "weight": 0.4}]},
            {"a car": 7.5, "red": -7.5, "the dog": 3},
        ),
    ],
)
def test_matches_its_formula(sd, slow, draw, gap, overrides, weights):
    def predict(z, t):
        empty = slow.eps(z, t, "")
        return empty + sum(weight * (slow.eps(z, t, part) - empty) for part, weight in weights.items())

    ours = draw("composable", sd, TEXT, overrides=overrides, scheduler="checkpoint").image
    assert gap(ours, slow.run(predict)) <= 1
    assert gap(ours, draw("sample", sd, TEXT).image) > 10


def test_samples_with_ddim_as_its_authors_do(sd14, draw):
    assert draw("composable", sd14, TEXT).details["scheduler"] == "DDIMScheduler"


def test_truncation_is_judged_by_the_parts(sd14, draw):
    part = "a " + "red " * 12 + "dog"
    assert not draw("composable", sd14, f"{part} and {part}", steps=1).details["truncated"]
    assert draw("composable", sd14, f"a cat and a {'red ' * 22}dog", steps=1).details["truncated"]
