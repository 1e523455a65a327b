"""A list of like forms, whose rows can be added, moved and removed without JavaScript and without saving."""

from collections.abc import Callable
from typing import Any

from study.console.forms.schema import JSON, SchemaForm

MakeRow = Callable[[Any, JSON | None, str], SchemaForm]


class Rows:
    """A row keeps its key wherever it moves, and the page sends the keys in order. console/parts/rows.html shows it.

    `make` takes the posted data, the row's stored values and its prefix.
    """

    def __init__(
        self, make: MakeRow, data: Any, stored: list[JSON], prefix: str, most: int, *, frozen: bool = False
    ) -> None:
        self.make, self.prefix, self.most, self.frozen = make, prefix, most, frozen
        by_key = {str(at): values for at, values in enumerate(stored)}
        sent = by_key if data is None or frozen else data.getlist(f"{prefix}-rows")
        keys = [key for key in sent if key.isascii() and key.isdecimal() and len(key) < 5][:most]
        self.forms = {key: make(data, by_key.get(key), f"{prefix}-{key}") for key in keys}
        for form in self.forms.values() if frozen else ():
            form.freeze(form.fields)

    def __len__(self) -> int:
        return len(self.forms)

    @property
    def errors(self) -> bool:
        return any(form.errors for form in self.forms.values())

    @property
    def values(self) -> list[JSON | None]:
        return [form.values for form in self.forms.values()]

    @property
    def next_key(self) -> str:
        return str(max(map(int, self.forms), default=-1) + 1)

    def rearrange(self, button: str, new: JSON | None = None) -> bool:
        """Do what a button says, such as “survey up 2”. An added row starts as `new`. Returns whether it was ours."""
        prefix, verb, key, *_ = [*button.split(), "", "", ""]
        if prefix != self.prefix or self.frozen:
            return False
        keys = list(self.forms)
        if verb == "add" and len(keys) < self.most:
            key = self.next_key
            self.forms[key] = self.make(None, new, f"{prefix}-{key}")
        elif verb == "remove":
            self.forms.pop(key, None)
        elif verb in ("up", "down") and key in keys:
            at = keys.index(key)
            keys.insert(max(at + (1 if verb == "down" else -1), 0), keys.pop(at))
            self.forms = {key: self.forms[key] for key in keys}
        return True
