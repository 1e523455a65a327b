"""Runs scorers: loads each once, checks what goes in and comes out, and feeds it in batches."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib.metadata import version
from typing import Any, TypeVar

from PIL.Image import Image
from pydantic import BaseModel, ValidationError

from generation import registry
from generation.contract import JSON, GenerationError, Prompt, Scored
from generation.devices import loading, out_of_memory
from generation.scorers.catalog import FidSettings

BATCH = 16
KEPT = 6  # Scorers held in memory. Beyond that, the one unused for longest goes.
LIBRARIES = ("torch", "transformers", "pillow")
NEEDS = {"questions": "TIFA questions", "reference": "reference photo"}
FID = registry.Plugin(FidSettings, "generation.scorers.fid.Fid", "Fréchet distance between two sets of images.")

S = TypeVar("S", bound=BaseModel)


class Judge:
    """One per worker. A scorer is a class that takes its settings and has `score(items)`; see docs/scorers.md."""

    def __init__(self) -> None:
        self._load = lru_cache(maxsize=KEPT)(_load)
        self._batch: dict[str, int] = {}

    def score(self, name: str, settings: JSON, items: Sequence[tuple[Prompt, Image]]) -> list[Scored]:
        plugin = _plugin(name)
        for prompt, _ in items:
            for need in sorted(plugin.needs):
                if not getattr(prompt, need):
                    raise GenerationError(f'The prompt has no {NEEDS.get(need, need)}, which "{name}" needs.')
        scorer = self._scorer(name, plugin, settings)
        scores: list[Scored] = []
        while batch := items[len(scores) : len(scores) + self._batch.get(name, BATCH)]:
            try:
                scores += _checked(name, scorer.score([(p, image.convert("RGB")) for p, image in batch]), len(batch))
            except Exception as error:
                if not out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise GenerationError(f'There is not enough memory for "{name}" to score one image.') from error
                self._batch[name] = len(batch) // 2
        return scores

    def provenance(self, name: str, settings: JSON) -> JSON:
        """What, besides prompt and image, determines this scorer's values. Built-in scorers load no weights for it."""
        return self._provenance(name, _plugin(name), settings)

    def fid(self, settings: JSON, images: Iterable[Image], references: Iterable[Image]) -> Scored:
        """The Fréchet distance between two sets, each read once. Its details are its whole provenance."""
        scored = self._scorer("fid", FID, settings).distance(images, references)
        _checked("fid", [scored], 1)
        return Scored(scored.value, self._provenance("fid", FID, settings) | scored.details)

    def _scorer(self, name: str, plugin: registry.Plugin, settings: JSON) -> Any:
        return self._load(name, plugin, parse_settings(plugin.settings, settings, name).model_dump_json())

    def _provenance(self, name: str, plugin: registry.Plugin, settings: JSON) -> JSON:
        scorer = self._scorer(name, plugin, settings)
        return {
            "scorer": name,
            "settings": parse_settings(plugin.settings, settings, name).model_dump(mode="json"),
            "libraries": {library: version(library) for library in getattr(scorer, "libraries", LIBRARIES)},
            **getattr(scorer, "provenance", {}),
        }


def parse_settings(kind: type[S], settings: JSON, owner: str) -> S:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise GenerationError(f"The settings of {owner} are not valid ({faults}).") from error


def _plugin(name: str) -> registry.Plugin:
    plugins = registry.scorers()
    if name not in plugins:
        raise GenerationError(f'There is no scorer "{name}". The scorers are {", ".join(plugins)}.')
    return plugins[name]


def _load(name: str, plugin: registry.Plugin, settings: str) -> Any:
    with loading(name):
        return plugin.load()(plugin.settings.model_validate_json(settings))


def _checked(name: str, scores: Sequence[Scored], expected: int) -> list[Scored]:
    if len(scores) != expected:
        raise GenerationError(f'"{name}" returned {len(scores)} scores for {expected} images.')
    if not all(math.isfinite(scored.value) for scored in scores):
        raise GenerationError(f'"{name}" returned a score that is not a finite number.')
    return [Scored(float(scored.value), scored.details) for scored in scores]
