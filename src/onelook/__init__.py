"""From a folder of labelled pictures to a fast object detector."""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# These libraries report usage over the network unless told not to before they load.
os.environ.update(
    OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1"
)

if TYPE_CHECKING:
    from onelook.api.bench import bench as bench
    from onelook.api.evaluate import evaluate as evaluate
    from onelook.api.export import export as export
    from onelook.api.models import describe as describe
    from onelook.api.train import train as train
    from onelook.core.detections import Detections as Detections
    from onelook.core.errors import OnelookError as OnelookError
    from onelook.core.run import Run as Run
    from onelook.data.dataset import Dataset as Dataset
    from onelook.data.load import load_dataset as load_dataset
    from onelook.inference.detector import Detector as Detector
    from onelook.media.draw import draw as draw

# Loaded on first use, so that `onelook --help` does not wait for NumPy.
_HOMES = {
    "Dataset": "data.dataset",
    "Detections": "core.detections",
    "Detector": "inference.detector",
    "OnelookError": "core.errors",
    "Run": "core.run",
    "bench": "api.bench",
    "describe": "api.models",
    "draw": "media.draw",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "load_dataset": "data.load",
    "train": "api.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'onelook' has no attribute {name!r}")
    return getattr(importlib.import_module(f"onelook.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
