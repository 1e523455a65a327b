"""What a worker keeps between jobs: its loaded models and running programs, and the flag that asks it to stop."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.conf import settings

from generation import contract, devices, registry
from generation.quiet import quieten
from study.media import originals
from study.models import Prompt, Worker

if TYPE_CHECKING:
    from generation.painter import Painter
    from generation.questions import Writer
    from generation.scorers.judge import Judge


class WorkerState:
    """Models are imported on first use, so that other jobs run without torch.

    A GPU has room for one large model, so drawing, scoring and an outside program each put the others away.
    """

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.device = Worker.NO_DEVICE
        self._held: tuple[object, Any] | None = None

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise contract.Cancelled

    def find_device(self) -> None:
        """Raises if the machine has a GPU that cannot be used."""
        if self.device == Worker.NO_DEVICE:
            with devices.loading("PyTorch"):
                quieten()
                self.device = devices.device_name(devices.best_device())

    @property
    def painter(self) -> "Painter":
        from generation.painter import Painter

        return self._hold("painter", Painter)

    @property
    def judge(self) -> "Judge":
        from generation.scorers.judge import Judge

        return self._hold("judge", Judge)

    def writer(self, chosen: dict[str, Any]) -> "Writer":
        from generation.questions import Writer

        return self._hold(("writer", chosen), lambda: Writer(chosen))

    def outside(self, kind: str, chosen: dict[str, Any]) -> Any:
        """The generator of a `command` or an `endpoint` method. Methods that differ only in their seed share it."""
        from study.inputs.pixels import decode

        plugin, receipts = registry.method(kind), settings.HOME / "receipts"
        return self._hold(
            (kind, chosen | {"seed": 0}), lambda: plugin.load()(plugin.settings(**chosen), decode, receipts)
        )

    def release(self) -> None:
        if self._held and hasattr(self._held[1], "close"):
            self._held[1].close()
        self._held = None
        if self.device != Worker.NO_DEVICE:
            devices.free_memory()

    def _hold(self, name: object, make: Callable[[], Any]) -> Any:
        if self._held and self._held[0] != name:
            self.release()
        self._held = self._held or (name, make())
        return self._held[1]


def as_contract(prompt: Prompt, with_reference: bool = False) -> contract.Prompt:
    reference = originals.picture(prompt.reference.path) if with_reference and prompt.reference else None
    return contract.Prompt(prompt.text, prompt.questions, prompt.overrides, reference, prompt.key)
