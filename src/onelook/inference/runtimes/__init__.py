"""Engines that run a model file. Each module has a `Runtime` that fits the protocol here."""

import importlib
from typing import Protocol

import numpy as np

from onelook.core.errors import unknown
from onelook.inference.model_file import Candidates, ModelFile

RUNTIMES = ("openvino", "onnxruntime")
PRECISIONS = ("auto", "float32", "bf16")


class Runtime(Protocol):
    name: str
    precision: str

    def run(self, pixels: np.ndarray, crowded: bool) -> Candidates:
        """Of one input (H, W, 3). Safe to call from many threads.

        `crowded` says that other pictures are in flight, so that each should keep to one core.
        """


def open_runtime(name: str, model: ModelFile, precision: str) -> Runtime:
    if name not in RUNTIMES:
        raise unknown("runtime", name, RUNTIMES)
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    return importlib.import_module(f"{__name__}.{name}").Runtime(model, precision)
