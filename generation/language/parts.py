"""Composable Diffusion's parts. The papers publish no rule for finding them, so this one is ours."""

import re

OPENERS = "a|an|the|some|one|two|three|four|five|six|seven|eight|nine|ten|[0-9]+"
# An apostrophe opens or closes a quotation only at the edge of a word, unlike the one in "a man's hat".
QUOTED = r"""
    "[^"]*" | “[^”]*” | ``.*?'' | (?<!\w)['‘](?:[^'’]|(?<=\w)['’](?=\w))*['’](?!\w)
"""
JOINT = rf"(?: [,;]\s+(?:and\s+)? | (?<=\s)and\s+ ) (?=(?:{OPENERS})\s)"
QUOTED_OR_JOINT = re.compile(rf"{QUOTED} | (?P<joint>{JOINT})", re.IGNORECASE | re.VERBOSE)


def split(text: str) -> list[str]:
    """Cut at "and", a comma or a semicolon before an article or a number, outside quotations."""
    parts, start = [], 0
    for found in QUOTED_OR_JOINT.finditer(text):
        if found["joint"]:
            parts.append(text[start : found.start()])
            start = found.end()
    return [part.strip() for part in [*parts, text[start:]] if part.strip()]
