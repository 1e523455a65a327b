"""Cache keys."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """A hash of JSON values that ignores the order of keys. Stored rows hold these, so it must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def look_of(prompt: int, pixels_a: str, pixels_b: str) -> int:
    """A number for what a rater sees, whichever methods are behind it and whichever way round."""
    return int(digest(prompt, *sorted([pixels_a, pixels_b]))[:15], 16)
