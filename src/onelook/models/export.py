"""A network and its decoder as one ONNX graph, checked against the network."""

import io
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from onelook.core.errors import ModelError
from onelook.core.spec import ModelSpec
from onelook.inference.compare import Gap, gap, trial_input
from onelook.inference.detector import Detector
from onelook.inference.model_file import INPUT, OUTPUTS, Candidates, ModelFile
from onelook.models.base import Network


class _Decoded(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return self.network.decode(self.network(pixels))


class Checked(NamedTuple):
    model: ModelFile
    gap: Gap
    detector: Detector  # in float32


@torch.no_grad()
def export(network: Network, spec: ModelSpec) -> ModelFile:
    """The batch is free, and unless the size is fixed, so are its sides in steps of the stride.

    It leaves the network on the CPU, ready to predict.
    """
    whole, sizing = _Decoded(network).cpu().eval(), spec.sizing
    width, height = (
        sizing.size
        if sizing.fixed or sizing.stride < 32
        else (3 * sizing.stride, 2 * sizing.stride)
    )
    example = torch.zeros(1, height, width, 3, dtype=torch.uint8)
    outputs = OUTPUTS[: len(whole(example))]
    sides = {} if sizing.fixed else {1: "height", 2: "width"}
    axes = {name: {0: "batch", 1: "candidates"} for name in outputs}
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
            output_names=list(outputs),
            dynamic_axes={INPUT: {0: "batch", **sides}, **axes},
        )
    return ModelFile(graph.getvalue(), spec)


def checked_export(network: Network, spec: ModelSpec, inputs: Sequence[np.ndarray] = ()) -> Checked:
    """Export, and compare at float32 on these inputs (H, W, 3), or else on a generated one."""
    model = export(network, spec)
    detector = Detector(model, precision="float32", brief=len({x.shape for x in inputs}) > 1)
    # On a picture unlike any that it has learnt, a network may magnify rounding here and there.
    inputs, share = (inputs, 1.0) if inputs else ([trial_input(spec.sizing)], 0.5)
    found = gap([(candidates(network, x), detector.runtime.run(x, True), x) for x in inputs], share)
    if not found.is_rounding:
        raise ModelError(
            f"The exported model differs from the network by {found}, so it was not saved. "
            "Its weights are unharmed. If it has a --backbone, try another."
        )
    return Checked(model, found, detector)


@torch.no_grad()
def candidates(network: Network, pixels: np.ndarray) -> Candidates:
    """Of one input, from a network on the CPU."""
    outputs = network.decode(network(torch.tensor(pixels)[None]))
    return Candidates(*(values[0].numpy() for values in outputs))
