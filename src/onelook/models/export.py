"""A network and its decoder as one ONNX graph."""

import copy
import io
import warnings

import torch
from torch import Tensor, nn

from onelook.core.spec import ModelSpec
from onelook.inference.model_file import INPUT, OUTPUTS, ModelFile
from onelook.models.base import Network


class _Decoded(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.decode(self.network(pixels))


def export(network: Network, spec: ModelSpec) -> ModelFile:
    """Batch, height and width are free, the last two in multiples of the stride."""
    whole = _Decoded(copy.deepcopy(network)).cpu().eval().requires_grad_(False)
    stride = spec.sizing.stride
    example = torch.zeros(1, 2 * stride, 3 * stride, spec.channels, dtype=torch.uint8)
    axes = {name: {0: "batch", 1: "candidates"} for name in OUTPUTS}
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes under a second; its successor takes ten of a short budget.
        torch.onnx.export(
            whole,
            (example,),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            dynamic_axes={INPUT: {0: "batch", 1: "height", 2: "width"}, **axes},
        )
    return ModelFile(graph.getvalue(), spec)
