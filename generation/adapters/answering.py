"""The program's side of a `command` method. It needs only the standard library of Python 3.7 or later."""

import json
import os
import shutil
import subprocess
import sys
import traceback
from typing import Any, Callable  # noqa: UP035 (that of collections.abc takes no arguments before Python 3.9)


def choose_device(cuda_works: bool) -> str:
    """The CPU never stands in for a GPU, unless CUDA_VISIBLE_DEVICES hides that."""
    if cuda_works:
        return "cuda"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if (
        not hidden
        and shutil.which("nvidia-smi")
        and b"UUID" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout
    ):
        sys.exit(
            "This environment's PyTorch cannot use the GPU. Install a build that can, or set CUDA_VISIBLE_DEVICES=-1."
        )
    return "cpu"


def answer(draw: Callable[[str, int], Any], details: dict) -> None:
    """Save `draw(prompt, seed)`, a Pillow image, for each request. `details` go into every image's record."""
    for line in sys.stdin:
        request = json.loads(line)
        reply = {"out": request["out"], "details": details}
        try:
            draw(request["prompt"], request["seed"]).save(request["out"])
        except Exception as error:
            traceback.print_exc()
            reply["error"] = f"{type(error).__name__}: {error}"
        print(json.dumps(reply), flush=True)
