"""Running a pipeline that is too large for its GPU, by keeping most of it in the machine's memory."""

from typing import Any

import torch

# From the fastest to the smallest: all on the GPU, one network there at a time, one layer at a time.
LEVELS = ("none", "networks", "layers")
WORKING_BYTES = 2 * 2**30


def free_bytes(device: torch.device) -> int | None:
    """None where the device shares the machine's memory, so that offloading gains nothing."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else None


def level_for(pipeline: Any, device: torch.device) -> str:
    free = free_bytes(device)
    networks = [part for part in pipeline.components.values() if isinstance(part, torch.nn.Module)]
    sizes = [sum(weight.nbytes for weight in network.parameters()) for network in networks]
    if free is None or sum(sizes) + WORKING_BYTES <= free:
        return "none"
    return "networks" if max(sizes) + WORKING_BYTES <= free and pipeline.model_cpu_offload_seq else "layers"


def next_level(pipeline: Any, device: torch.device, level: str) -> str | None:
    if free_bytes(device) is None or level == LEVELS[-1]:
        return None
    return LEVELS[LEVELS.index(level) + 1] if pipeline.model_cpu_offload_seq else LEVELS[-1]


def place(pipeline: Any, device: torch.device, level: str) -> None:
    if level == "none":
        pipeline.to(device)
    elif level == "networks":
        pipeline.enable_model_cpu_offload(device=device)
    else:
        pipeline.enable_sequential_cpu_offload(device=device)
