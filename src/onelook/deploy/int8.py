"""Convolutions in int8, calibrated on the user's pictures. Boxes are still decoded in float32."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from onelook.inference.model_file import INPUT, ModelFile
from onelook.inference.runtimes import as_batch


class _Pictures(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[np.ndarray], model: ModelFile) -> None:
        self._left = ({INPUT: as_batch(pixels, model)} for pixels in inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._left, None)


def quantised(model: ModelFile, inputs: Sequence[np.ndarray]) -> Iterator[tuple[str, ModelFile]]:
    """Ever more careful versions, each with the layers that it has in int8, in words."""
    graph = onnx.load_from_string(model.graph).graph
    kernels = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    convs = {
        n.name: kernels[n.input[1]]
        for n in graph.node
        if n.op_type == "Conv" and n.input[1] in kernels
    }
    # With few inputs to a filter, rounding errors do not average out, and little time is saved.
    choices = {
        "all convolutions": list(convs),
        "all but the first and the depthwise convolutions": [
            n for n, k in convs.items() if k[1] > 3
        ],
        "the wide convolutions": [n for n, k in convs.items() if np.prod(k[1:]) >= 256],
    }
    done = [list[str]()]
    for words, names in choices.items():
        if names not in done:
            done.append(names)
            yield words, _quantise(model, inputs, names)


def _quantise(model: ModelFile, inputs: Sequence[np.ndarray], names: list[str]) -> ModelFile:
    options = {
        # Only what enters a convolution is rounded, so predictors give float32.
        "OpTypesToExcludeOutputQuantization": ["Conv"],
        "QuantizeBias": False,
        "CalibMovingAverage": True,  # the mean of the pictures' ranges, so outliers do not set it
    }
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    root.setLevel(logging.ERROR)  # it gives advice there, and adds a handler in doing so
    try:
        with tempfile.TemporaryDirectory() as scratch:
            quantization.quantize_static(
                onnx.load_from_string(model.graph),
                out := Path(scratch, "int8.onnx"),
                _Pictures(inputs, model),
                op_types_to_quantize=["Conv"],
                nodes_to_quantize=names,
                per_channel=True,
                reduce_range=True,  # or sums overflow on processors without VNNI
                activation_type=quantization.QuantType.QUInt8,
                extra_options=options,
            )
            return ModelFile(out.read_bytes(), replace(model.spec, int8=True, bf16_safe=False))
    finally:
        root.handlers = handlers
        root.setLevel(level)
