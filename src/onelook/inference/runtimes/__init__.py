"""Engines that run a model file. Each module has a `Runtime` that fits the protocol here."""

import importlib
from contextlib import suppress
from importlib import metadata
from typing import Protocol, get_args

import numpy as np

from onelook.core.errors import OnelookError, unknown
from onelook.core.extras import require_extra
from onelook.core.options import RuntimeName
from onelook.inference.model_file import Candidates, ModelFile

RUNTIMES = get_args(RuntimeName)
PRECISIONS = ("float32", "bf16")


class Runtime(Protocol):
    name: str
    precision: str

    def __init__(self, model: ModelFile, precision: str, brief: bool) -> None:
        """`brief` is for a few pictures, where starting soon matters more than running fast."""

    def run(self, pixels: np.ndarray, crowded: bool) -> Candidates:
        """Of one input (H, W, 3). Safe to call from many threads.

        `crowded` says that other pictures are in flight, so that each should keep to one core.
        """


def open_runtime(name: str, model: ModelFile, precision: str, brief: bool = False) -> Runtime:
    """Raises an `OnelookError` if this computer lacks the runtime or the precision."""
    if name not in ("auto", *RUNTIMES):
        raise unknown("runtime", name, ("auto", *RUNTIMES))
    if precision not in ("auto", *PRECISIONS):
        raise unknown("precision", precision, ("auto", *PRECISIONS))
    if name == "auto":
        with suppress(metadata.PackageNotFoundError, OnelookError):
            metadata.distribution("onnxruntime-gpu")  # asked first, as importing it takes a while
            return open_runtime("cuda", model, precision, brief)
        name = "openvino"
    if name != "openvino":
        require_extra(f"--runtime {name}", "export")
    return importlib.import_module(f"{__name__}.{name}").Runtime(model, precision, brief)


def as_batch(pixels: np.ndarray, model: ModelFile) -> np.ndarray:
    """A file that was exported for one size of batch takes no other."""
    batch = model.spec.batch or 1
    return pixels[None].repeat(batch, 0) if batch > 1 else pixels[None]
