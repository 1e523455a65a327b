"""Finding prompts by their words."""

import re
import unicodedata

from django.db.models import Q

SIGMAS = {"Σ", "σ", "ς"}


def containing(query: str) -> Q:
    """In any letter case. SQLite, and PostgreSQL in some locales, know the cases of English letters only."""
    if query.isascii():
        return Q(text__icontains=query)
    return Q(text__regex="".join(map(_any_case, unicodedata.normalize("NFC", query))))


def _any_case(letter: str) -> str:
    """An accent may also be stored as a character of its own."""
    cases = {letter, letter.lower(), letter.upper(), letter.casefold()}
    if cases & SIGMAS:
        cases |= SIGMAS
    spellings = {unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")}
    return f"(?:{'|'.join(map(re.escape, sorted(spellings)))})"
