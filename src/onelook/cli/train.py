from dataclasses import asdict
from pathlib import Path

import onelook
from onelook.cli.parameters import READING, SHAPING, TRAINING, Model, Reading, Shaping, Training


def train(
    data: Path,
    /,
    *,
    model: Model = "onelook-n",
    options: Training = TRAINING,
    shape: Shaping = SHAPING,
    reading: Reading = READING,
) -> None:
    """Train a detector on labelled pictures.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    model
        A name from `onelook models`, a Darknet .cfg, or an earlier run to start from.
    """
    run = onelook.train(data, model, **asdict(options), **asdict(shape), **asdict(reading))
    print(f"Model: {run.model}\nReport: {run.report}")
