"""Which prompt a file's name stands for."""

import hashlib
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from urllib.parse import quote

from study.inputs.rows import PromptRow

MAX_STEM = 200
MIN_CUT_TEXT = 80

_NUMBERED = re.compile(r"(.*[^0-9]|)([0-9]{1,18})", re.DOTALL)
_WINDOWS_DEVICE = r"(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))"


def file_stem(prompt_id: str) -> str:
    """A name for a prompt's file that any system can store, and that differs from every other id's in any case.

    Ids of lower-case letters, digits, `-` and `_` stay as they are. Other characters are percent-encoded, and an id
    with capitals gains `~` and a number that says where they are. One that would be too long ends in its hash.
    """
    stem = re.sub(rf"~|^\.|\.$|^{_WINDOWS_DEVICE}.", lambda match: f"%{ord(match[0]):02X}", quote(prompt_id, safe=""))
    capitals = sum(1 << at for at, letter in enumerate(prompt_id) if "A" <= letter <= "Z")
    if capitals:
        stem += f"~{capitals:x}"
    if len(stem) > MAX_STEM:
        stem = f"{stem[: MAX_STEM - 34]}~~{hashlib.sha256(prompt_id.encode()).hexdigest()[:32]}"
    return stem


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2.png before 10.png."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]{1,40})", name.lower()))], name


def words(text: str) -> str:
    """What is left of a text however its spaces, case and punctuation were changed to make a file name."""
    folded = unicodedata.normalize("NFC", text).casefold()
    return re.sub(r"[\s_!-/:-@\[-`{-~‘’“”–—…]+", "", folded) or folded


def numbered(name: str) -> tuple[str, int] | None:
    """The text before a name's closing number, and that number."""
    match = _NUMBERED.fullmatch(re.sub(r"~[0-9a-f]+$", "", name).casefold())
    return (match[1], int(match[2])) if match else None


def whole_number(written: str) -> str:
    """An id as it was before a spreadsheet or pandas made 12.0 of it."""
    return re.sub(r"^([0-9]+)\.0+$", r"\1", written)


def quoted(text: str) -> str:
    """A prompt, short enough for a message."""
    line = " ".join(text.split())
    return f"“{line}”" if len(line) <= 70 else f"“{line[:67]}…”"


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _unpadded(name: str) -> str:
    return re.sub(r"(?<![0-9])0+(?=[0-9]+$)", "", _composed(name).casefold().strip())


class Names:
    """Looks names up in a pool. Each lookup gives the ids that fit most closely, so more than one is ambiguous."""

    def __init__(
        self, prompts: Mapping[str, str], categories: Mapping[str, str] | None = None, *, by_row: bool = False
    ) -> None:
        """`prompts` and `categories` are by id, in the pool's order. `by_row` says that the file gave no ids."""
        self.prompts = prompts
        self.categories = categories or {}
        self.by_row = by_row and all(key == str(row) for row, key in enumerate(prompts, 1))
        # A large pool's indexes take seconds to build, and an import seldom needs them all.
        self._ids = cache(lambda spelling: _index(zip(prompts, prompts, strict=True), spelling))
        self._texts = cache(lambda spelling: _index(prompts.items(), spelling))

    @classmethod
    def of(cls, rows: Sequence[PromptRow]) -> "Names":
        categories = {row.id: row.category for row in rows if row.category}
        return cls({row.id: row.text for row in rows}, categories, by_row=all(row.by_row for row in rows))

    def by_id(self, name: str) -> list[str]:
        exact = self._ids(file_stem).get(name) or self._ids(_composed).get(name)
        return exact or self._ids(_unpadded).get(_unpadded(name), [])

    def by_text(self, text: str) -> list[str]:
        return self._texts(_composed).get(text) or self._texts(words).get(words(text), [])

    def by_name(self, name: str, *, cut: bool = False) -> list[str]:
        """`by_text` for a file's name. One that is known to be `cut`, or is very long, may be the start of a text."""
        whole = self.by_text(name)
        if whole or not (cut or len(words(name).encode()) >= MIN_CUT_TEXT):
            return whole
        return self._by_start(words(name))

    def in_category(self, name: str) -> list[str]:
        return self._by_category.get(words(name), []) if self._by_category else []

    @cached_property
    def _by_category(self) -> dict[str, list[str]]:
        return _index(((key, category) for key, category in self.categories.items() if category), cache(words))

    def _by_start(self, start: str) -> list[str]:
        first = bisect_left(self._sorted_texts, start)
        fitting = [text for text in self._sorted_texts[first : first + 2] if text.startswith(start)]
        return [prompt_id for text in fitting for prompt_id in self._texts(words)[text]]

    @cached_property
    def _sorted_texts(self) -> list[str]:
        return sorted(self._texts(words))


def _index(texts: Iterable[tuple[str, str]], spelling: Callable[[str], str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for prompt_id, text in texts:
        index[spelling(text)].append(prompt_id)
    return dict(index)
