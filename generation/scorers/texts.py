"""Tokenize prompts for a model that reads only so many tokens."""

from typing import Any


def tokenize(tokenizer: Any, texts: list[str], limit: int, padding: str = "longest") -> tuple[Any, list[bool]]:
    """Padded tokens, at most `limit` per text, and whether each text lost any."""
    lengths = map(len, tokenizer(texts, truncation=True, max_length=limit + 1).input_ids)
    tokens = tokenizer(texts, padding=padding, truncation=True, max_length=limit, return_tensors="pt")
    return tokens, [length > limit for length in lengths]
