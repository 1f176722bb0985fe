"""A classification set: a folder for each class, with pictures that have no boxes."""

from pathlib import Path

import numpy as np

from onelook.core.detections import Detections
from onelook.core.errors import DataError
from onelook.data.dataset import Dataset, Sample
from onelook.data.names import tidy
from onelook.media.sources import find_pictures


def load_tagged(folder: Path) -> Dataset:
    """A sample's one box is empty, and holds its class. No picture is opened for its size."""
    root = folder.expanduser()
    if not root.is_dir():
        raise DataError(f"{root}: no such folder. Give one with a subfolder for each class.")
    paths = [path.relative_to(root) for path in find_pictures([root])]
    if loose := [path for path in paths if len(path.parts) == 1]:
        raise DataError(f"{root / loose[0]} has no class. Put it in a subfolder named for one.")
    names = [tidy(path.parent.name) for path in paths]
    labels = {name: label for label, name in enumerate(sorted(set(names)))}
    classes = tuple(labels)
    samples = (
        Sample(
            str(root / path),
            path.as_posix(),
            (0, 0),
            Detections(np.zeros(4), np.array([labels[name]]), classes),
        )
        for path, name in zip(paths, names, strict=True)
    )
    return Dataset(root, classes, tuple(samples))
