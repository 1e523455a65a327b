import pytest

from generation.language.parts import split


@pytest.mark.parametrize(
    "parts",
    [
        ["a black and white cat"],
        ["salt and pepper, bread and another thing"],
        ['a sign that says "a cat and a dog"'],
        ["a sign that says 'it's a cat and a dog'"],
        ["a sign that says “one, two, three of us”"],
        ["a band a wand"],
        ["1,000 birds"],
        ["A man's hat", "THE dog's bone", "3 boys' kites"],
        ['a "big" cat', 'two "small" dogs'],
    ],
)
@pytest.mark.parametrize("joint", [" and ", ", and ", ", ", "; ", " AND "])
def test_cuts_before_articles_and_numbers_outside_quotations(parts, joint):
    assert split(joint.join(parts)) == parts
