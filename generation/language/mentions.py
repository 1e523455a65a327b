"""Between the words that a researcher writes and places in a prompt."""

import re
from collections.abc import Sequence

from generation.contract import JSON, GenerationError

Span = tuple[int, int]


def occurrences(text: str, words: str) -> list[Span]:
    """Everywhere that `words` stand whole in `text`, whatever the letter case and spacing."""
    pattern = r"\s+".join(map(re.escape, words.split()))
    return [found.span(1) for found in re.finditer(rf"(?<![a-z0-9])(?=({pattern})(?![a-z0-9]))", text, re.IGNORECASE)]


def locate(text: str, mentions: Sequence[str | JSON]) -> list[Span]:
    spans: list[Span] = []
    for mention in mentions:
        words = mention if isinstance(mention, str) else mention["text"]
        places = occurrences(text, words)
        if not places:
            raise GenerationError(f'The override "{words}" does not occur as whole words in "{text}".')
        if isinstance(mention, dict):
            places = places[mention["occurrence"] - 1 : mention["occurrence"]]
        unused = [place for place in places if place not in spans]
        if not unused:
            raise GenerationError(f'The overrides name "{words}" more often than it occurs in "{text}".')
        spans.append(unused[0])
    return spans


def describe(text: str, spans: Sequence[Span]) -> list[str | JSON]:
    """The inverse of `locate`: plain strings, except where one would point at the wrong occurrence."""
    mentions: list[str | JSON] = []
    for index, span in enumerate(spans):
        words = text[slice(*span)]
        places = occurrences(text, words)
        earlier = places[: places.index(span)]
        plain = all(place in spans[:index] for place in earlier)
        mentions.append(words if plain else {"text": words, "occurrence": len(earlier) + 1})
    return mentions
