"""What a worker keeps between jobs: its loaded models, and the flag that asks it to stop."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any

from generation import contract
from study.media import originals
from study.models import Prompt

if TYPE_CHECKING:
    from generation.painter import Painter
    from generation.questions import Writer
    from generation.scorers.judge import Judge


class WorkerState:
    """Models are imported on first use, so that light jobs run without torch."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._writer: tuple[dict[str, Any], Writer] | None = None

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise contract.Cancelled

    @cached_property
    def painter(self) -> "Painter":
        from generation.painter import Painter

        return Painter()

    @cached_property
    def judge(self) -> "Judge":
        from generation.scorers.judge import Judge

        return Judge()

    def writer(self, settings: dict[str, Any]) -> "Writer":
        from generation.questions import Writer

        if self._writer is None or self._writer[0] != settings:
            self._writer = (settings, Writer(settings))
        return self._writer[1]


def as_contract(prompt: Prompt, with_reference: bool = False) -> contract.Prompt:
    reference = originals.picture(prompt.reference.path) if with_reference and prompt.reference else None
    return contract.Prompt(prompt.text, prompt.questions, prompt.overrides, reference)
