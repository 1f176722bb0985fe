"""`onelook.train`."""

import logging
import os
import time
from pathlib import Path
from typing import Any

from onelook.api.console import log, show_messages
from onelook.api.progress import RunDisplay
from onelook.api.reading import open_dataset
from onelook.core.config import Config
from onelook.core.extras import require_extra
from onelook.core.files import PathLike, fresh_folder
from onelook.core.run import Run
from onelook.data.dataset import Dataset


def train(data: PathLike | Dataset, model: PathLike | Run | None = None, **options: Any) -> Run:
    """Train a detector, and give the run that holds its `model` and `report`.

    `model` is onelook-n unless a `config` file names another. The options are those of
    `onelook train`: `time="3m"` or `epochs=50`, `out`, `size`, `seed`, and so on.
    """
    started = time.monotonic()
    show_messages()
    if not is_leader():
        log.setLevel(logging.ERROR)
    options["model"] = model.folder if isinstance(model, Run) else model
    config, name = Config.of(options), _name(data)
    if not config.run.resume and is_leader():
        fresh_folder(config.run.out, name)  # refuse a used folder before the slow parts
    if config.run.on:
        from onelook.api.remote import train_on

        return train_on(config.run.on, data, config, name)
    require_extra("Training", "train")
    from onelook.training import session  # imports torch, which takes seconds

    return session.train(
        lambda c: open_dataset(data, c.reading), name, options, started, RunDisplay
    )


def is_leader() -> bool:
    """False for all but the first process under torchrun."""
    return int(os.environ.get("WORLD_SIZE", 1)) < 2 or os.environ.get("RANK") == "0"


def _name(data: PathLike | Dataset) -> str:
    path = (data.root if isinstance(data, Dataset) else Path(data).expanduser()).resolve()
    return (path.parent if path.is_file() else path).name or "train"
