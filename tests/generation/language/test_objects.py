import pytest

from generation.language.objects import COCO, targets


def test_there_are_eighty_coco_names():
    assert len(COCO) == 80


@pytest.mark.parametrize(
    ("text", "rule", "expected"),
    [
        ("A Dog and a house near a mountain", "objects", ["Dog", "mountain"]),
        ("knives, mice and buses by a bathroom sink", "objects", ["knives", "mice", "buses", "bathroom", "sink"]),
        ("two hot dogs under a traffic light", "objects", ["dogs", "light"]),
        ("an orange cat peeling an orange", "objects", ["cat", "orange"]),
        ("a ship in a storm", "objects", ["ship", "storm"]),
        ("a red circle and a blue triangle", "objects", ["triangle"]),
        ("a red circle and a blue triangle", "nouns", ["circle", "triangle"]),
        ("very quickly → ★", "objects", []),
    ],
)
def test_takes_the_first_tier_that_is_not_empty(text, rule, expected):
    assert [text[start:end] for start, end in targets(text, rule)] == expected
