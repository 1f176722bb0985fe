"""ONNX Runtime on the CPU, in float32."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnxruntime

from onelook.core.errors import OnelookError
from onelook.core.parallel import cores
from onelook.inference.model_file import INPUT, Candidates, ModelFile
from onelook.inference.runtimes import as_batch


class Runtime:
    name = "onnxruntime"

    def __init__(self, model: ModelFile, precision: str, brief: bool) -> None:
        if precision == "bf16":
            raise OnelookError("ONNX Runtime has no bf16 on the CPU. Use --runtime openvino.")
        self.precision = "int8" if model.spec.int8 else "float32"
        self._session: Callable[[int], Any] = cache(lambda threads: _open(model.graph, threads))
        self._model, self._cores = model, cores()

    def run(self, pixels: np.ndarray, crowded: bool) -> Candidates:
        session = self._session(1 if crowded else self._cores)
        outputs = session.run(None, {INPUT: as_batch(pixels, self._model)})
        return Candidates(*(values[0] for values in outputs))


def _open(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
