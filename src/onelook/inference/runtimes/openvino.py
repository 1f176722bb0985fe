"""OpenVINO on the CPU: the default, and the fastest there."""

import threading
from collections import defaultdict
from typing import Any

import numpy as np
import openvino

from onelook.core.errors import OnelookError
from onelook.inference.model_file import ModelFile


class Runtime:
    name = "openvino"

    def __init__(self, model: ModelFile, precision: str) -> None:
        self._core = openvino.Core()
        native = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if precision == "bf16" and not native:
            raise OnelookError("This processor has no bf16. Use --precision auto or float32.")
        automatic = "bf16" if native and model.spec.bf16_safe else "float32"
        self.precision = automatic if precision == "auto" else precision
        self._network = self._core.read_model(model.graph)
        self._compiled: dict[tuple[bool, tuple[int, ...]], Any] = {}
        self._lock = threading.Lock()
        self._idle: dict[tuple[bool, tuple[int, ...]], list[Any]] = defaultdict(list)

    def run(self, pixels: np.ndarray, crowded: bool) -> tuple[np.ndarray, np.ndarray]:
        key = crowded, pixels.shape
        try:
            request = self._idle[key].pop()  # a request serves one thread at a time
        except IndexError:
            request = self._compile(*key).create_infer_request()
        boxes, scores = request.infer(pixels[None], share_inputs=True).to_tuple()
        self._idle[key].append(request)
        return boxes[0], scores[0]

    def _compile(self, crowded: bool, shape: tuple[int, ...]) -> Any:
        """Once for each shape, of which there are few: a fixed one runs a third faster."""
        with self._lock:
            if (crowded, shape) not in self._compiled:
                network = self._network.clone()
                network.reshape([1, *shape])
                config = {
                    "PERFORMANCE_HINT": "THROUGHPUT" if crowded else "LATENCY",
                    "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bf16" else "f32",
                }
                self._compiled[crowded, shape] = self._core.compile_model(network, "CPU", config)
            return self._compiled[crowded, shape]
