"""Cache keys."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """A hash of JSON values that ignores the order of keys. Stored rows hold these, so it must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def fingerprint_of(prompt: int, *pixels: str) -> int:
    """A number for what a rater sees, whichever methods are behind it and in whichever order."""
    return int(digest(prompt, *sorted(pixels))[:15], 16)
