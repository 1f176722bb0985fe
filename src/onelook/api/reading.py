"""Opening the dataset of a job."""

from dataclasses import asdict
from functools import partial

import numpy as np

from onelook.api.console import log, show_messages, track
from onelook.core.files import PathLike
from onelook.core.options import ReadOptions
from onelook.data.check import open_pictures
from onelook.data.dataset import Dataset
from onelook.data.load import load_dataset


def open_dataset(
    data: PathLike | Dataset, options: ReadOptions, need_pictures: bool = True
) -> Dataset:
    """Load it, if it is not yet loaded, and say what became of its boxes."""
    show_messages()
    if not isinstance(data, Dataset):
        data = load_dataset(data, **asdict(options), need_pictures=need_pictures)
    data.require_boxes()
    log.info(data.account())
    return data


def open_decoded(data: PathLike, options: ReadOptions) -> tuple[Dataset, list[np.ndarray]]:
    """The same without the pictures that cannot be decoded, and with the others' fingerprints."""
    dataset, fingerprints = open_pictures(
        load_dataset(data, **asdict(options)), partial(track, doing="Opening pictures")
    )
    return open_dataset(dataset, options), fingerprints
