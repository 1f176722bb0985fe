"""`onelook.train`."""

import time
from dataclasses import fields
from typing import Any

from onelook.api.console import show_messages
from onelook.api.progress import RunDisplay
from onelook.api.reading import open_dataset
from onelook.core.errors import OnelookError, require_extra, unknown
from onelook.core.files import PathLike, fresh_folder
from onelook.core.options import ModelOptions, ReadOptions, TrainOptions
from onelook.core.run import Run
from onelook.core.units import check_seed, parse_duration
from onelook.data.dataset import Dataset


def train(data: PathLike | Dataset, model: str = "onelook-n", **options: Any) -> Run:
    """Train a detector, and give the run that holds its `model` and `report`.

    The options are those of `onelook train`: `time="3m"` or `epochs=50`, `out`, `size`, `seed`,
    and the other fields of `TrainOptions` and `ReadOptions`.
    """
    started = time.monotonic()
    show_messages()
    reading = {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    shape = ModelOptions(
        **{f.name: options.pop(f.name) for f in fields(ModelOptions) if f.name in options}
    )
    settings = _checked(options)
    require_extra("Training", "train", "torch", "timm")
    fresh_folder(settings.out, "train")  # refuse a used folder before the slow parts
    dataset = open_dataset(data, ReadOptions(**reading))

    from onelook.training.job import Job  # imports torch, which takes seconds

    job = Job(dataset, str(model), settings, shape, started)
    run = Run.create(fresh_folder(settings.out, dataset.root.resolve().name or "train"))
    with RunDisplay() as display:
        job.run(run, display)
    return run


def _checked(options: dict[str, Any]) -> TrainOptions:
    known = [
        field.name for kind in (TrainOptions, ModelOptions, ReadOptions) for field in fields(kind)
    ]
    for name in options:
        if name not in known:
            raise unknown("option", name, known)
    settings = TrainOptions(**options)
    if settings.time is not None and settings.epochs is not None:
        raise OnelookError("Give --time or --epochs, not both.")
    if settings.epochs is not None and settings.epochs < 1:
        raise OnelookError(f"--epochs is {settings.epochs}. Give 1 or more.")
    check_seed(settings.seed)
    if settings.time is not None:
        parse_duration(settings.time)
    return settings
