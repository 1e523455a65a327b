"""Trying a study's methods and scorers on one prompt, in this process, before hours are spent on them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from PIL.Image import Image

from generation import devices, recipes, registry
from generation.contract import GenerationError
from generation.outside.request import Request
from study.actions import candidates
from study.media import originals
from study.models import Candidate, Method, Prompt, Study
from study.workers import drawing
from study.workers.state import WorkerState, as_contract

T = TypeVar("T")


@dataclass(frozen=True)
class Attempt:
    """`seconds` is for one image, and None if nothing was drawn. `difference` is from the stock pipeline's image."""

    image: Image
    seconds: float | None
    device: str = ""
    peak_bytes: int | None = None
    dtype: str = ""
    difference: float | None = None
    """The mean, in levels out of 255."""


class Rehearsal:
    def __init__(self) -> None:
        self.state = WorkerState()

    def draw(self, method: Method, prompt: Prompt) -> Attempt:
        pinned = recipes.pin(method.kind, method.settings, method.revision)
        if method.kind in registry.OUTSIDE:
            # A program's first image includes its loading. An endpoint's second would only cost money.
            count = 2 if method.kind == "command" else 1
            return self._order(method, drawing.requests_for(method, pinned, prompt, count))
        return self._paint(drawing.requests_for(method, pinned, prompt, 1)[0])

    def score(self, study: Study, scorer: str, prompt: Prompt, images: list[Image]) -> tuple[list[float], Attempt]:
        self.state.find_device()
        needs = registry.scorer(scorer).needs
        if "questions" in needs and not prompt.questions and study.rules.question_writer:
            prompt.questions = self.state.writer(study.rules.question_writer).write(prompt.text)
        judge, settings = self.state.judge, study.scorer_settings(scorer)
        items = [(as_contract(prompt, "reference" in needs), image) for image in images]
        devices.forget_peak()
        judge.score(scorer, settings, items[:1])  # This loads the model.
        scores, seconds = _timed(lambda: judge.score(scorer, settings, items))
        attempt = Attempt(images[0], seconds / len(images), self.state.device, devices.peak_bytes())
        return [scored.value for scored in scores], attempt

    def _paint(self, request: Request) -> Attempt:
        from generation import stock

        self.state.find_device()
        painter, recipe = self.state.painter, request.recipe
        photos = {recipe["reference"]: request.photo} if request.photo else {}
        painter.load(recipe)
        devices.forget_peak()
        (_, drawn), seconds = _timed(lambda: next(painter.draw([(recipe, request.seed)], photos=photos)))
        peak, dtype, difference = devices.peak_bytes(), drawn.details["dtype"], None
        if recipe["kind"] == "sample":
            painter.unload()
            theirs = stock.draw(recipe, request.seed, dtype, request.photo)
            difference = float(np.abs(np.asarray(drawn.image, float) - np.asarray(theirs, float)).mean())
            devices.free_memory()
        return Attempt(drawn.image, seconds, self.state.device, peak, dtype, difference)

    def _order(self, method: Method, requests: list[Request]) -> Attempt:
        """The images are kept, so that `generate` neither draws nor pays for them again."""
        seconds = None
        for request in requests:
            if method.kind == "command" or not candidates.find([request.key]):
                failures, seconds = _timed(partial(drawing.order, method, [request], self.state))
                if failures:
                    raise GenerationError(failures[request.key])
        return Attempt(originals.picture(Candidate.objects.get(key=requests[0].key).image.path), seconds)


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    began = time.perf_counter()
    return work(), time.perf_counter() - began
