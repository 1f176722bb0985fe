"""OpenVINO on the CPU: the default, and the fastest there."""

import threading
from collections import defaultdict
from typing import Any

import numpy as np
import openvino

from onelook.core.errors import OnelookError
from onelook.inference.model_file import Candidates, ModelFile
from onelook.inference.runtimes import as_batch

# One for the process. Each sets a stack for signals and puts the last one back when it goes, so
# after two have gone in the wrong order, Ctrl-C crashes Python.
CORE = openvino.Core()
# OpenVINO's bindings set themselves up on first use, and deadlock if two threads do that at once.
_FIRST_RUN = threading.Lock()


class Runtime:
    name = "openvino"

    def __init__(self, model: ModelFile, precision: str) -> None:
        native = "BF16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if precision == "bf16" and not native:
            raise OnelookError("This processor has no bf16. Use --precision auto or float32.")
        automatic = "bf16" if native and model.spec.bf16_safe else "float32"
        self.precision = automatic if precision == "auto" else precision
        self._hint = "bf16" if self.precision == "bf16" else "f32"
        self.precision = "int8" if model.spec.int8 else self.precision
        self._model, self._network = model, CORE.read_model(model.graph)
        self._compiled: dict[tuple[bool, tuple[int, ...]], Any] = {}
        self._idle: dict[tuple[bool, tuple[int, ...]], list[Any]] = defaultdict(list)

    def run(self, pixels: np.ndarray, crowded: bool) -> Candidates:
        # Inputs that follow the picture's shape are too many to compile each.
        key = crowded, (-1, -1, 3) if self._model.spec.sizing.mode == "short" else pixels.shape
        if key not in self._compiled:
            with _FIRST_RUN:
                if key not in self._compiled:
                    compiled = self._compile(*key)
                    candidates = self._infer(compiled, self._idle[key], pixels)
                    self._compiled[key] = compiled
                    return candidates
        return self._infer(self._compiled[key], self._idle[key], pixels)

    def _compile(self, crowded: bool, shape: tuple[int, ...]) -> Any:
        """Once for each shape, of which there are few: a fixed one runs a third faster."""
        network = self._network.clone()
        network.reshape([self._model.spec.batch or 1, *shape])
        config = {
            "PERFORMANCE_HINT": "THROUGHPUT" if crowded else "LATENCY",
            "INFERENCE_PRECISION_HINT": self._hint,
        }
        return CORE.compile_model(network, "CPU", config)

    def _infer(self, compiled: Any, idle: list[Any], pixels: np.ndarray) -> Candidates:
        try:
            request = idle.pop()  # a request serves one thread at a time
        except IndexError:
            request = compiled.create_infer_request()
        outputs = request.infer(as_batch(pixels, self._model), share_inputs=True).to_tuple()
        idle.append(request)
        return Candidates(*(values[0] for values in outputs))
