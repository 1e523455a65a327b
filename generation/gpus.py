"""The machine's NVIDIA GPUs as their driver sees them, whether or not PyTorch can use them. It imports no torch."""

import os
import re
import subprocess
from itertools import takewhile

HIDE = "CUDA_VISIBLE_DEVICES=-1"


def visible() -> list[str]:
    """For each GPU that this process may use, the value of CUDA_VISIBLE_DEVICES that selects it alone."""
    found = []
    for gpu in re.split("^(?=GPU )", _listing(), flags=re.MULTILINE):
        # A GPU that is split into MIG instances can be used only through them.
        found += re.findall(r"UUID: (MIG-[^)]+)", gpu) or re.findall(r"UUID: (GPU-[^)]+)", gpu)
    chosen = _chosen()
    if chosen is None or not found:
        return found
    # CUDA ignores the first entry that names no GPU, and all that follow it.
    return list(takewhile(lambda entry: not entry.isdigit() or int(entry) < len(found), chosen))


def present() -> bool:
    """Whether there is a GPU that the user has not hidden, counting one whose driver was upgraded without a restart."""
    return bool(visible()) or (_chosen() != [] and "version mismatch" in _listing())


def _chosen() -> list[str] | None:
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return None
    entries = (entry.strip() for entry in os.environ["CUDA_VISIBLE_DEVICES"].split(","))
    return list(takewhile(lambda entry: entry.isdigit() or entry.startswith(("GPU-", "MIG-")), entries))


def _listing() -> str:
    try:
        done = subprocess.run(["nvidia-smi", "-L"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).decode(errors="replace")
