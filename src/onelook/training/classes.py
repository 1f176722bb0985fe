"""Between a dataset's classes and the model's, which differ only for a tree of classes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from onelook.core.errors import DataError
from onelook.metrics.class_match import inherited
from onelook.models.base import Blueprint


def places_in(blueprint: Blueprint, classes: Sequence[str], mapped: bool = True) -> np.ndarray:
    """The model's label for each of `classes`. `mapped` is for the dataset that has boxes."""
    if tuple(classes) in (blueprint.classes, ()):
        return np.arange(len(classes))
    if "parents" not in blueprint.design:
        raise DataError(
            f"The run began with the classes {', '.join(blueprint.classes)}, and cannot go on with "
            "others. Start a new run from its weights by giving -m its folder."
        )
    if mapped and "map" in blueprint.design:
        return np.array(blueprint.design["map"])
    places = defaultdict(list)
    for label, name in enumerate(blueprint.classes):
        places[name].append(label)
    for name in classes:
        if len(places[name]) != 1:
            raise DataError(
                f"The class {name!r} is {'more than once' if places[name] else 'not'} in the tree. "
                "Give --tree a file that names each class once, in lines such as animal/dog."
            )
    return np.array([places[name][0] for name in classes])


def back_from(blueprint: Blueprint, places: np.ndarray) -> np.ndarray:
    """The dataset's label for each of the model's classes, or -1."""
    lookup = np.full(len(blueprint.classes), -1)
    lookup[places] = np.arange(len(places))
    return inherited(lookup, blueprint.design.get("parents"))
