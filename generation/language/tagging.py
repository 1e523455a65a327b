"""Parts of speech from lexicons that ship inside their packages, so that nothing is downloaded."""

import re
from functools import cache
from typing import NamedTuple

from generation.devices import loading

TAGGER = "textblob+lemminflect"
WORD = re.compile(r"(?<=\w)['’]s\b|[^\W_]+(?:-[^\W_]+|['’](?!s\b)[^\W_]+)*|\S", re.IGNORECASE)
BEFORE_NOUNS = {"DT", "PRP$", "POS", "CD", "JJ"}
MISTAKEN_FOR = {"VB", "VBP", "VBZ", "JJ", "RB", "MD"}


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
    tags = [tag if re.search(r"[^\W_]", word) else "." for word, tag in tagged]
    for index, (word, _) in enumerate(tagged):
        if _ends_noun_phrase(word, tags, index):
            tags[index] = "NN"
    return [Word(word[0], tag, *word.span()) for word, tag in zip(found, tags, strict=True)]


def _ends_noun_phrase(word: str, tags: list[str], index: int) -> bool:
    """The lexicon has one tag for each word, so it misses the nouns in "two sinks" and "peeling an orange"."""
    if index == 0 or tags[index - 1] not in BEFORE_NOUNS or tags[index] not in MISTAKEN_FOR:
        return False
    following = [*tags[index + 1 : index + 3], ".", "."]
    continues = following[0].startswith(("NN", "JJ", "VBN", "VBG")) if tags[index] != "VBZ" else False
    listed = tags[index] == "JJ" and following[0] in ("CC", ".") and following[1].startswith(("JJ", "NN", "VBN"))
    return not continues and not listed and "NOUN" in senses(word)
