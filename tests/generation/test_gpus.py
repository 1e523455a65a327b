import os

import pytest
import torch

from generation import gpus
from generation.contract import ModelUnavailable
from generation.devices import best_device

TWO = "GPU 0: NVIDIA A100 (UUID: GPU-aa)\nGPU 1: NVIDIA A100 (UUID: GPU-bb)\n"
SPLIT = TWO + "  MIG 1g.5gb Device 0: (UUID: MIG-x)\n  MIG 1g.5gb Device 1: (UUID: MIG-y)\n"
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A stand-in for nvidia-smi that prints `listing`."""

    def set_up(listing, chosen=None):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if chosen is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
        best_device.cache_clear()

    yield set_up
    best_device.cache_clear()


@pytest.mark.parametrize(
    ("listing", "chosen", "expected"),
    [
        (TWO, None, ["GPU-aa", "GPU-bb"]),
        (SPLIT, None, ["GPU-aa", "MIG-x", "MIG-y"]),
        (TWO, "1", ["1"]),
        (TWO, "GPU-bb, 0", ["GPU-bb", "0"]),
        (TWO, "0,5,1", ["0"]),
        (TWO, "", []),
        (TWO, "-1", []),
        ("No devices were found", "0", []),
    ],
)
def test_the_visible_gpus(machine, listing, chosen, expected):
    machine(listing, chosen)
    assert gpus.visible() == expected


@pytest.mark.skipif(torch.cuda.is_available(), reason="It needs a PyTorch that can use no GPU.")
@pytest.mark.parametrize("listing", [TWO, MISMATCH])
def test_the_cpu_stands_in_for_a_gpu_only_when_told_to(machine, listing):
    machine(listing)
    with pytest.raises(ModelUnavailable, match=r"cannot use.*update the driver.*CUDA_VISIBLE_DEVICES=-1"):
        best_device()
    machine(listing, "-1")
    assert best_device().type != "cuda"
