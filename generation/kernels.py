"""Faster kernels for frozen networks. They change results by rounding only."""

import torch
from torch import Tensor, nn


class OneDnnLinear(nn.Linear):
    """A linear layer on the oneDNN kernel that torch.compile uses, without the wait for a compiler.

    Plain layers go through MKL, which leaves half the speed of an AMD processor unused. Packing the weights as well
    would gain little more, for seconds of loading and a second copy of the model.
    """

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad:  # The kernel has no derivative.
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def freeze(network: nn.Module) -> None:
    """Set up a network, already on its device, for inference. Gradients still reach its inputs."""
    network.eval().requires_grad_(False)
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for layer in network.modules():
            if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
                layer.__class__ = OneDnnLinear
