"""Parts of speech from lexicons that ship inside their packages, so that nothing is downloaded."""

import re
from functools import cache
from typing import NamedTuple

from generation.devices import loading

TAGGER = "textblob+lemminflect"
WORD = re.compile(r"(?<=\w)['’]s\b|[^\W_]+(?:-[^\W_]+|['’](?!s\b)[^\W_]+)*|\S", re.IGNORECASE)
BEFORE_NOUNS = {"DT", "PRP$", "POS", "CD", "JJ"}
NOMINAL = ("NN", "JJ", "VBN", "VBG")


class Word(NamedTuple):
    text: str
    tag: str  # Penn Treebank
    start: int
    end: int

    @property
    def is_noun(self) -> bool:
        return self.tag.startswith("NN")


@cache
def senses(word: str) -> dict[str, tuple[str, ...]]:
    """A lower-case word's lemmas under each part of speech that it can be, such as {"NOUN": …, "VERB": …}."""
    with loading(TAGGER):
        from lemminflect import getAllLemmas

    return getAllLemmas(word)


def tag(text: str) -> list[Word]:
    with loading(TAGGER):
        from textblob.en import parser

    found = list(WORD.finditer(text))
    tagged = parser.find_tags([word[0].lower().replace("’", "'") for word in found])
    # The tagger calls anything it does not know a noun, symbols included.
    tags = [tag if word == "," or re.search(r"[^\W_]", word) else "." for word, tag in tagged]
    for index, (word, _) in enumerate(tagged):
        if _stands_as_noun(tags, index) and "NOUN" in senses(word):
            tags[index] = "NN"
    return [Word(word[0], tag, *word.span()) for word, tag in zip(found, tags, strict=True)]


def _stands_as_noun(tags: list[str], index: int) -> bool:
    """The lexicon has one tag for each word, so it misses the nouns in "two sinks", "bus stop" and "peel an orange"."""
    before, tag, after, later = ["", *tags, "", ""][index : index + 4]
    if tag == "VB":
        return before in {*BEFORE_NOUNS, "NN"}
    if tag in ("VBP", "VBZ", "MD"):
        return before in BEFORE_NOUNS
    modifies = after.startswith(NOMINAL) or (after in ("CC", ",") and later.startswith(NOMINAL))
    return tag in ("JJ", "RB") and before in BEFORE_NOUNS and not modifies
