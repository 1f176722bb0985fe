from dataclasses import asdict
from pathlib import Path

import onelook
from onelook.cli.parameters import READING, TRAINING, Model, Reading, Training


def train(
    data: Path,
    /,
    *,
    model: Model = "onelook-n",
    options: Training = TRAINING,
    reading: Reading = READING,
) -> None:
    """Train a detector on labelled pictures.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    model
        onelook-n, or the larger onelook-s for a GPU.
    """
    run = onelook.train(data, model, **asdict(options), **asdict(reading))
    print(f"Model: {run.model}\nReport: {run.report}")
