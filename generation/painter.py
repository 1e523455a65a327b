"""Turns recipes and seeds into images, in batches, with one model in memory."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, cast

from PIL.Image import Image

from generation import models, registry
from generation.contract import JSON, Cancelled, Drawn, GenerationError
from generation.devices import free_memory, out_of_memory
from generation.lora import Lora
from generation.settings import SampleSettings

if TYPE_CHECKING:
    from generation.safety import Checker

SAFETY_MODEL = "CompVis/stable-diffusion-safety-checker"

Request = tuple[JSON, int]
ModelKey = tuple[str, str, str, Lora | None]


class Painter:
    """One for each worker."""

    def __init__(self) -> None:
        self._loaded: dict[ModelKey, models.Model] = {}
        self._batch_sizes: dict[tuple[ModelKey, str], int] = {}
        self._checker: Checker | None = None

    def draw(
        self,
        requests: Sequence[Request],
        *,
        cancelled: Callable[[], bool] = lambda: False,
        photos: Mapping[str, Image] = {},
    ) -> Iterator[tuple[int, Drawn]]:
        """Yield each request's index and image as its batch finishes. Nothing is blanked: see `flag`.

        `photos` holds the reference photos that the recipes name.
        """

        def check() -> None:
            if cancelled():
                raise Cancelled

        groups: dict[tuple[ModelKey, str], list[int]] = defaultdict(list)
        for index, (recipe, _) in enumerate(requests):
            alike = json.dumps([recipe["kind"], recipe["settings"], "reference" in recipe], sort_keys=True)
            groups[_model_key(recipe), alike].append(index)
        requests = [
            (recipe | {"photo": photos[recipe["reference"]]} if "reference" in recipe else recipe, seed)
            for recipe, seed in requests
        ]
        for group in sorted(groups, key=lambda group: (group[0] not in self._loaded, repr(group))):
            waiting = groups[group]
            while waiting:
                check()
                done = self._draw_some(group, [requests[index] for index in waiting], check)
                yield from zip(waiting, done, strict=False)
                waiting = waiting[len(done) :]

    def flag(self, images: Sequence[Image], safety_model: str = SAFETY_MODEL) -> list[bool]:
        """The safety checker's verdict on each image. `safety_model` is a hub id or an absolute folder."""
        from generation.safety import Checker

        if self._checker is None or self._checker.name != safety_model:
            self._checker = Checker(safety_model)
        return self._checker.flag(images)

    def load(self, recipe: JSON) -> None:
        """Load a recipe's model ahead of drawing, so that the two can be timed apart."""
        self._model(_model_key(recipe))

    def unload(self) -> None:
        """Make room on the GPU for something else."""
        if self._loaded:
            self._loaded.clear()
            free_memory()

    def _draw_some(self, group: tuple[ModelKey, str], waiting: list[Request], check: Callable[[], None]) -> list[Drawn]:
        """Draw as many of the first requests as fit in memory."""
        first = waiting[0][0]
        plugin = registry.method(first["kind"])
        settings = plugin.settings(model=first["model"], revision=first["revision"], **first["settings"])
        model = self._model(group[0])
        # Some pipelines read a list of photos as several references for every prompt.
        most = 1 if "photo" in first else model.batch_size(cast(SampleSettings, settings))
        while True:
            batch = waiting[: self._batch_sizes.get(group, most)]
            try:
                method = plugin.load()(model, settings, [recipe for recipe, _ in batch])
                return method.draw([seed for _, seed in batch], check)
            except Exception as error:
                if not out_of_memory(error):
                    raise
            # Only here, outside the handler, has the traceback let go of the failed batch's tensors.
            free_memory()
            if len(batch) > 1:
                self._batch_sizes[group] = len(batch) // 2
            elif not model.offload_more():
                raise GenerationError(f'There is not enough memory to draw even one image with "{model.name}".')

    def _model(self, key: ModelKey) -> models.Model:
        if key not in self._loaded:
            self.unload()
            self._loaded[key] = models.load(*key)
        return self._loaded[key]


def _model_key(recipe: JSON) -> ModelKey:
    weights = Lora(**recipe["lora"]) if "lora" in recipe else None
    return recipe["model"], recipe["revision"], recipe["settings"]["precision"], weights
