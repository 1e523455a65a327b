"""What a user can say about a folder's names, and the refusal that asks for it."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from analysis.errors import InputError

Evidence = Literal["manifest", "embedded", "sidecars", "names", "earlier"]

_SOURCES = {
    "manifest": "the manifest",
    "embedded": "the prompts saved in the files",
    "sidecars": "the text files beside them",
    "names": "their names",
    "earlier": "their earlier import",
}


@dataclass(frozen=True)
class Naming:
    """The keys of an `import` method that say how to read its folder. None leaves that to the evidence."""

    match_by: Evidence | None = None
    name_pattern: str | None = None
    numbers: Literal["ids", "rows"] | None = None
    first_number: int | None = None
    images_per_prompt: int | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Naming":
        return cls(**{key: settings.get(key) for key in KEYS})


KEYS = tuple(field.name for field in fields(Naming))


class Gaps(NamedTuple):
    """Of a method that has images already: the ids of the prompts that it lacks, and how its numbers were read."""

    lacking: Collection[str]
    counting: Naming


class Reading(NamedTuple):
    """One way to read a folder: what it would give, and the keys of Naming that choose it."""

    shows: str
    keys: dict[str, Any]


class Unclear(InputError):
    """The files can be read in more than one way. A command prints the keys, and the console makes buttons of them."""

    def __init__(self, problem: str, readings: Sequence[Reading] = ()) -> None:
        self.problem, self.readings = problem, list(readings)
        lines = [f"- If {reading.shows}, set {_as_toml(reading.keys)}." for reading in readings]
        super().__init__("\n".join([problem, *lines]))


class Moved(Unclear):
    """An image was imported for one text, and its name now points at another."""


def _as_toml(keys: dict[str, Any]) -> str:
    return " and ".join(f"`{key} = {json.dumps(value, ensure_ascii=False)}`" for key, value in keys.items())


def in_words(sources: Sequence[Evidence]) -> str:
    """What images were matched by."""
    return " and ".join(_SOURCES[source] for source in sources)
