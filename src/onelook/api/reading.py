"""Opening the dataset of a job."""

from dataclasses import asdict

from onelook.api.console import log, show_messages
from onelook.core.files import PathLike
from onelook.core.options import ReadOptions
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
