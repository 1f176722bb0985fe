"""OpenVINO on the CPU: the default, and the fastest there."""

import hashlib
import io
import os
import threading
from collections import defaultdict
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from onelook.core.errors import OnelookError
from onelook.core.files import cache_folder, write_atomic
from onelook.inference.model_file import Candidates, ModelFile
from onelook.inference.runtimes import as_batch

# One for the process. Each sets a stack for signals and puts the last one back when it goes, so
# after two have gone in the wrong order, Ctrl-C crashes Python.
CORE = openvino.Core()
# OpenVINO's bindings set themselves up on first use, and deadlock if two threads do that at once.
_FIRST_RUN = threading.Lock()
_KEPT, _LARGEST_KEPT = 32, 32 << 20  # compiled networks on disk; bytes of one's graph
_Key = tuple[bool, tuple[int, ...]]  # whether crowded, and the shape
_PROCESSOR = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")


class Runtime:
    name = "openvino"

    def __init__(self, model: ModelFile, precision: str, brief: bool) -> None:
        native = "BF16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if precision == "bf16" and not native:
            raise OnelookError("This processor has no bf16. Use --precision auto or float32.")
        automatic = "bf16" if native and model.spec.bf16_safe else "float32"
        self.precision = automatic if precision == "auto" else precision
        self._hint = "bf16" if self.precision == "bf16" else "f32"
        self.precision = "int8" if model.spec.int8 else self.precision
        self._model, self._brief = model, brief and not model.spec.sizing.fixed
        self._compiled: dict[_Key, Any] = {}
        self._idle: dict[_Key, list[Any]] = defaultdict(list)
        self._locks: dict[_Key, threading.Lock] = {}

    def run(self, pixels: np.ndarray, crowded: bool) -> Candidates:
        # Inputs that follow the picture's shape are too many to compile each.
        free = self._brief or self._model.spec.sizing.mode == "short"
        key = crowded, (-1, -1, 3) if free else pixels.shape
        if key not in self._compiled:
            own = self._locks.setdefault(key, threading.Lock())
            with own, nullcontext() if self._compiled else _FIRST_RUN:
                if key not in self._compiled:
                    compiled = self._compile(*key)
                    candidates = self._infer(compiled, self._idle[key], pixels)
                    self._compiled[key] = compiled
                    return candidates
        return self._infer(self._compiled[key], self._idle[key], pixels)

    def _compile(self, crowded: bool, shape: tuple[int, ...]) -> Any:
        """Once for each shape, of which there are few: a fixed one runs a third faster."""
        config = {
            "PERFORMANCE_HINT": "THROUGHPUT" if crowded else "LATENCY",
            "INFERENCE_PRECISION_HINT": self._hint,
        }
        path = self._place(shape, config)
        with suppress(OSError, RuntimeError):  # not there yet, or damaged
            if path:
                return CORE.import_model(io.BytesIO(path.read_bytes()), "CPU", config)
        network = CORE.read_model(self._model.graph)
        network.reshape([self._model.spec.batch or 1, *shape])
        compiled = CORE.compile_model(network, "CPU", config)
        with suppress(OSError):  # the cache only saves time
            if path:
                write_atomic(path, compiled.export_model().getvalue())
                for old in sorted(path.parent.glob("*.blob"), key=os.path.getmtime)[:-_KEPT]:
                    old.unlink()
        return compiled

    def _place(self, shape: tuple[int, ...], config: dict[str, str]) -> Path | None:
        """Where it is kept, if it is: reading it back takes a quarter of the time of compiling."""
        if not self._model.path or len(self._model.graph) > _LARGEST_KEPT:
            return None
        processor = [CORE.get_property("CPU", key) for key in _PROCESSOR]
        setting = repr((openvino.__version__, processor, shape, config)).encode()
        return (
            cache_folder("compiled")
            / f"{hashlib.sha256(setting + self._model.graph).hexdigest()[:32]}.blob"
        )

    def _infer(self, compiled: Any, idle: list[Any], pixels: np.ndarray) -> Candidates:
        try:
            request = idle.pop()  # a request serves one thread at a time
        except IndexError:
            request = compiled.create_infer_request()
        outputs = request.infer(as_batch(pixels, self._model), share_inputs=True).to_tuple()
        idle.append(request)
        return Candidates(*(values[0] for values in outputs))
