"""Matching a model's class names to a dataset's."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from onelook.core.detections import Detections
from onelook.core.errors import DataError, OnelookError, unknown
from onelook.core.files import PathLike
from onelook.core.reading import parse_json, read_text

# Darknet's and VOC's spellings of COCO classes, where they differ by more than a space.
_SYNONYMS = {
    "motorbike": "motorcycle",
    "aeroplane": "airplane",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def read_class_map(given: PathLike | Mapping[str, str] | None) -> Mapping[str, str]:
    """From a mapping, a JSON file of one, or text such as `kitten=cat,puppy=dog`."""
    if given is None or isinstance(given, Mapping):
        return given or {}
    try:
        if os.path.isfile(given):
            return {str(k): str(v) for k, v in parse_json(read_text(given)).items()}
        pairs = (pair.split("=") for pair in re.split("[,，]", str(given)))
        return {ours.strip(): theirs.strip() for ours, theirs in pairs}
    except (ValueError, AttributeError, DataError) as error:
        raise OnelookError(
            f"{given} is not a class map. Give a JSON file of {{detected name: dataset name}}, "
            "or pairs such as kitten=cat,puppy=dog."
        ) from error


def match_classes(
    detected: Sequence[str], labelled: Sequence[str], class_map: Mapping[str, str]
) -> np.ndarray:
    """For each detected class, the label of the dataset's class, or -1."""
    exact = {name: label for label, name in enumerate(labelled)}
    for name in class_map.values():
        if name not in exact:
            raise unknown("class in --class-map", name, labelled)
    uses = Counter(map(_plain, labelled))
    loose = {_plain(name): label for name, label in exact.items() if uses[_plain(name)] == 1}
    names = [class_map.get(name, name) for name in detected]
    return np.array([exact.get(name, loose.get(_plain(name), -1)) for name in names], np.int64)


def inherited(lookup: np.ndarray, parents: Sequence[int] | None) -> np.ndarray:
    """In a tree, a class without a match takes its parent's: a terrier is a dog."""
    lookup = lookup.copy()
    for label, parent in enumerate(parents or ()):
        if lookup[label] < 0 <= parent:
            lookup[label] = lookup[parent]
    return lookup


def relabel(found: Detections, lookup: np.ndarray, classes: tuple[str, ...]) -> Detections:
    """The detections in the dataset's classes, without those that have no match."""
    labels = lookup[found.labels]
    return replace(found, labels=labels, classes=classes)[labels >= 0]


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", name.casefold())
    return _SYNONYMS.get(plain, plain)
