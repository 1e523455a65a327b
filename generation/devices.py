"""Where models run, in what precision, and what a researcher is told when one does not load."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from generation import gpus
from generation.contract import ModelUnavailable

if TYPE_CHECKING:
    import torch


@cache
def best_device() -> "torch.device":
    """CUDA, else MPS, else the CPU, which never stands in for a GPU. CUDA_VISIBLE_DEVICES chooses among several."""
    import torch

    if not torch.cuda.is_available() and not gpus.present():
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        torch.ones(1, device="cuda").add(1).item()  # A card that the build has no kernels for is "available" too.
    except Exception as error:
        if not out_of_memory(error):
            raise ModelUnavailable(_unusable_gpu(error)) from error
    return torch.device("cuda")


def device_name(device: "torch.device") -> str:
    import torch

    return torch.cuda.get_device_name() if device.type == "cuda" else device.type


def _unusable_gpu(error: Exception) -> str:
    import torch

    build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
    return (
        f"This machine has an NVIDIA GPU that PyTorch {torch.__version__}, {build}, cannot use: {_cause(error)} "
        "Install the build of PyTorch that suits the card and the CUDA version that `nvidia-smi` shows "
        "(https://pytorch.org/get-started/locally/), or update the driver and restart. "
        f"To use the CPU instead, set {gpus.HIDE}."
    )


def dtype_for(device: "torch.device", precision: str = "auto", half: str = "float16") -> "torch.dtype":
    import torch

    if precision == "auto":
        precision = "float32" if device.type == "cpu" else half
    return getattr(torch, precision)


def free_memory() -> None:
    import torch

    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()


def forget_peak() -> None:
    import torch

    if best_device().type == "cuda":
        torch.cuda.reset_peak_memory_stats()


def peak_bytes() -> int:
    """The most that the GPU has held since `forget_peak` or, without one, that this process ever has."""
    import torch

    if best_device().type == "cuda":
        return torch.cuda.max_memory_reserved()
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an exception class for this; MPS and the CPU raise RuntimeError.
    signs = ("out of memory", "can't allocate memory", "invalid buffer size")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)
    )


@contextmanager
def loading(model: str, remedy: str = "") -> Iterator[None]:
    """Turn any failure inside the block into ModelUnavailable, naming the model and the cause."""
    try:
        yield
    except ModelUnavailable:
        raise
    except Exception as error:
        raise ModelUnavailable(f'The model "{model}" cannot be loaded: {_cause(error)} {remedy}'.strip()) from error


@contextmanager
def needing_torchvision(metric: str) -> Iterator[None]:
    """Like `loading`, for the networks whose libraries only the `metrics` extra installs."""
    with loading(metric):
        try:
            yield
        except ModuleNotFoundError as error:
            raise ModelUnavailable(f"{metric} needs torchvision. Install it: pip install '.[metrics]'") from error


def _cause(error: Exception) -> str:
    said = " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__
    if isinstance(error, ImportError) and "torchvision" in str(error).lower():
        return "it needs torchvision. Install it: pip install '.[metrics]'"
    if isinstance(error, ModuleNotFoundError):
        return f"{said}. Install Diptych with its extra: pip install '.[generate]'"
    url = getattr(getattr(error, "request", None), "url", None)
    if url:
        return f"{urlsplit(str(url)).hostname} did not provide it ({type(error).__name__})."
    if out_of_memory(error):
        return "it does not fit in this machine's memory."
    return f"{said}."
