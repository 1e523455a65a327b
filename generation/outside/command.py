"""Any program as a method: it is started once, and asked for one image at a time."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from generation.contract import JSON, Drawn, GenerationError, ModelUnavailable
from generation.outside.program import Program, Stopped
from generation.outside.request import Decoder, Outcome, Request
from generation.outside.settings import CommandSettings

FALSE_STARTS = 5
LARGEST_FILE = 2**28
LONGEST_DETAILS = 10_000


class Command:
    def __init__(self, settings: CommandSettings, decode: Decoder, receipts: Path) -> None:
        self.settings, self._decode = settings, decode
        self._program: Program | None = None
        self._files = ""
        self._has_drawn = False
        self._false_starts = 0

    def draw(self, requests: Sequence[Request], check: Callable[[], None]) -> Iterator[Outcome]:
        """After one seed has failed, a recipe's other seeds are not tried: each might hang for as long."""
        failed: dict[str, GenerationError] = {}
        if self._files != self.settings.files_digest():
            self.close()
        for request in requests:
            recipe = json.dumps(request.recipe, sort_keys=True)
            outcome = failed.get(recipe) or self._attempt(request, check)
            if isinstance(outcome, GenerationError):
                failed[recipe] = outcome
            yield request.key, outcome

    def close(self) -> None:
        if self._program:
            self._program.close()
            self._program = None

    def _attempt(self, request: Request, check: Callable[[], None]) -> Drawn | GenerationError:
        if not (self._program and self._program.running):
            self.close()
            self._files = self.settings.files_digest()
            self._program = Program(self.settings.command, self.settings.directory)
        try:
            with tempfile.TemporaryDirectory(prefix="diptych-", ignore_cleanup_errors=True) as folder:
                return self._ask(self._program, request, Path(folder), check)
        except Stopped as error:
            self._false_starts += 1
            if not self._has_drawn and self._false_starts >= FALSE_STARTS:
                self._false_starts = 0
                raise ModelUnavailable(f"It failed {FALSE_STARTS} times and has drawn nothing. {error}") from error
            return error
        except GenerationError as error:
            return error

    def _ask(self, program: Program, request: Request, folder: Path, check: Callable[[], None]) -> Drawn:
        out, recipe = folder / "image.png", request.recipe
        message = {"id": recipe["id"], "prompt": recipe["text"], "seed": request.seed, "out": str(out)}
        if request.photo:
            message["reference"] = str(folder / "reference.png")
            request.photo.save(message["reference"], compress_level=1)
        reply = program.ask(message, self.settings.timeout, check)
        if reply.get("error") is not None:
            raise GenerationError(program.with_log(f"The program reported: {str(reply['error'])[:500].rstrip('.')}."))
        if not out.is_file():
            raise GenerationError(program.with_log("The program answered, but saved no file at `out`."))
        if out.stat().st_size > LARGEST_FILE:
            raise GenerationError(program.with_log(f"The program's file is over {LARGEST_FILE // 2**20} MB."))
        try:
            image = self._decode(out.read_bytes(), "The program's file")
        except ValueError as error:
            raise GenerationError(program.with_log(str(error))) from error
        self._has_drawn = True
        return Drawn(image, {"width": image.width, "height": image.height, "files": self._files} | _details(reply))


def _details(reply: JSON) -> JSON:
    """What the program wants on record, kept apart from what we know."""
    if reply.get("details") is None:
        return {}
    text = json.dumps(reply["details"])
    if len(text) > LONGEST_DETAILS or "\\u0000" in text:
        raise GenerationError(f"The program's details must be at most {LONGEST_DETAILS:,} characters, without NUL.")
    return {"program": json.loads(text, parse_constant=str)}  # Databases take no NaN.
