from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import onelook
from onelook.cli.parameters import READING, Reading
from onelook.core import options


def _group(title: str, order: int) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=order))


_MAIN = Group("Main options", sort_key=-1)


def train(
    data: Path,
    /,
    *,
    model: Annotated[str | None, Parameter(name=["--model", "-m"], group=_MAIN)] = None,
    run: Annotated[options.TrainOptions | None, Parameter(name="*", group=_MAIN)] = None,
    shape: Annotated[options.ModelOptions | None, _group("The model", 1)] = None,
    reading: Reading = READING,
    recipe: Annotated[options.RecipeOptions | None, _group("Learning", 3)] = None,
    augment: Annotated[options.AugmentOptions | None, _group("Augmentation", 4)] = None,
    record: Annotated[options.RecordOptions | None, _group("Validation and records", 5)] = None,
    machine: Annotated[options.MachineOptions | None, _group("The computer", 6)] = None,
) -> None:
    """Train a detector on labelled pictures. Most runs need only --time.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    model
        A name from `onelook models`, a Darknet .cfg, or an earlier run to start from.
        By default onelook-n.
    """
    from onelook.api.train import is_leader

    groups = (run, shape, reading, recipe, augment, record, machine)
    given = {name: value for group in groups if group for name, value in group.given.items()}
    done = onelook.train(data, model, **given)
    if is_leader():
        print(f"Model: {done.model}\nReport: {done.report}")
