from pathlib import Path
from typing import Literal

import onelook
from onelook.cli.parameters import Model


def export(*, model: Model, to: Literal["darknet"], out: Path) -> None:
    """Save a model for another program.

    Parameters
    ----------
    model
        A run folder.
    to
        The format.
    out
        A folder for the files.
    """
    print(*onelook.export(model, to, out), sep="\n")
