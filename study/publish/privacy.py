"""Keeping the researcher's machine out of what is published."""

from pathlib import PureWindowsPath
from typing import Any

_FREE_TEXT = {"text", "negative_prompt", "description", "parts", "phrases", "tokens", "revised_prompt"}
_PRIVATE = {"folder", "endpoint", "directory", "key_variable"}


def public(value: Any, key: str = "") -> Any:
    """Settings or provenance without the paths of the researcher's machine, and with keys in a fixed order."""
    if isinstance(value, dict):
        return {name: public(value[name], name) for name in sorted(value) if name not in _PRIVATE}
    if isinstance(value, list):
        return [public(item, key) for item in value]
    if key == "command" and "=" in value:
        return "=".join(map(public, value.split("=")))
    if isinstance(value, str) and key not in _FREE_TEXT and (value.startswith("/") or value[1:3] in (":\\", ":/")):
        return PureWindowsPath(value).name
    return value
