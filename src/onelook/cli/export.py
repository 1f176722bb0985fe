from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import onelook
from onelook.cli.parameters import READING, AnyModel, Reading
from onelook.core.options import ExportOptions

_OPTIONS = ExportOptions()


def export(
    *,
    model: AnyModel = None,
    to: Literal["onnx", "openvino", "darknet"],
    out: Path,
    options: Annotated[ExportOptions, Parameter(name="*")] = _OPTIONS,
    reading: Reading = READING,
) -> None:
    """Save a model for another program, or in int8, and compare it with its source.

    Parameters
    ----------
    to
        The format.
    out
        The file's name, or a folder. Nothing is overwritten.
    """
    print(*onelook.export(model, to, out, **asdict(options), **asdict(reading)), sep="\n")
