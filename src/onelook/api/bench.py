"""`onelook.bench`."""

from typing import Any

from PIL import Image

from onelook.core.errors import ModelError, OnelookError
from onelook.core.spec import Sizing
from onelook.inference.compare import trial_input
from onelook.inference.detector import Detector
from onelook.inference.runtimes import PRECISIONS, RUNTIMES
from onelook.inference.timing import measure
from onelook.media.pictures import Source, encode


def bench(
    detector: Detector,
    picture: Source | None = None,
    runs: int = 100,
    seconds: float = 5,
    runtime: str = "auto",
    precision: str = "auto",
) -> list[dict[str, Any]]:
    """Time each runtime and precision that this computer has, on a picture or a 640x480 JPEG."""
    if runs < 1:
        raise OnelookError(f"--runs is {runs}. Give 1 or more.")
    if picture is None:
        picture = encode(Image.fromarray(trial_input(Sizing((640, 480), "stretch"))), ".jpg")
    rows, precisions = [], ("auto",) if detector.model.spec.int8 else PRECISIONS
    for name in RUNTIMES if runtime == "auto" else (runtime,):
        for kind in precisions if precision == "auto" else (precision,):
            try:
                other = Detector(detector.model, name, kind)
            except ModelError:
                raise
            except OnelookError:  # this computer lacks it
                continue
            rows.append(measure(other, picture, runs, seconds))
    return rows
