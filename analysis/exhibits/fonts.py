"""Finding the system's fonts for scripts that Matplotlib's own font lacks, such as Chinese, Japanese and Korean."""

from collections.abc import Iterable
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

OWN = "DejaVu Sans"


def _held(path: str, letters: set[str]) -> set[str]:
    # Bitmap fonts, such as those for emoji, cannot be scaled or embedded, and some files are damaged.
    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        if font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():
            return {letter for letter in letters if font.get_char_index(ord(letter))}
    return set()


def _unlike_our_own(path: str) -> tuple[bool, bool, str]:
    font = font_manager.ttfFontProperty(FT2Font(path))
    return (font.style, font.weight) != ("normal", 400), "serif" in font.name.lower(), path


def families(texts: Iterable[str]) -> list[str]:
    """Our own font, then as few of the system's as hold the rest of the texts' characters."""
    lacking = {letter for letter in "".join(texts) if letter.isprintable()}
    lacking -= _held(font_manager.findfont(OWN), lacking)
    chosen = [OWN]
    # Matplotlib's list is cached for good, and would miss a font that was installed to mend a figure.
    holdings = {path: _held(path, lacking) for path in font_manager.findSystemFonts()} if lacking else {}
    useful = sorted((path for path, held in holdings.items() if held), key=_unlike_our_own)
    while any(holdings[path] & lacking for path in useful):
        best = max(useful, key=lambda path: len(holdings[path] & lacking))
        lacking -= holdings[best]
        if best not in {font.fname for font in font_manager.fontManager.ttflist}:
            font_manager.fontManager.addfont(best)
        chosen.append(FT2Font(best).family_name)
    return chosen
