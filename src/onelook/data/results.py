"""Detections made elsewhere: COCO results, or a txt file for each picture."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from onelook.core.detections import Detections
from onelook.core.errors import DataError
from onelook.core.files import walk
from onelook.data.class_lists import may_be_class_list
from onelook.data.dataset import Dataset, Sample
from onelook.data.document import Document
from onelook.data.folder import Entry, Pictures, without_gc
from onelook.data.formats.coco import category_ids

T = TypeVar("T")


class _Table(NamedTuple):
    """Columns, with a row for each of N detections."""

    pictures: list[Sample | str]  # a name for one that the dataset lacks
    names: list[str]
    numbers: np.ndarray  # (N, 5) score, x1, y1, x2, y2


@dataclass(frozen=True)
class Results:
    classes: tuple[str, ...]  # as the detections name them
    found: dict[Sample, Detections]
    strangers: list[str]  # pictures with detections that the dataset lacks

    def of(self, sample: Sample) -> Detections:
        nothing = np.zeros(0, np.float32)
        return self.found.get(sample) or Detections(nothing, nothing, self.classes, nothing)


def read_results(path: Path, dataset: Dataset, scored: Sequence[Sample]) -> Results:
    """`scored` are the pictures meant, where an id could mean one in another split."""
    if not path.exists():
        raise DataError(f"{path}: no such file or folder. Check the path of the detections.")
    is_coco = path.suffix.lower() == ".json"
    with without_gc():
        table = (_coco_table if is_coco else _text_table)(path, dataset, scored)
    (pictures, owners), (classes, labels) = _numbered(table.pictures), _numbered(table.names)
    every = Detections(table.numbers[:, 1:], labels, classes, table.numbers[:, 0])
    pieces = every[np.argsort(owners, kind="stable")].pieces(np.bincount(owners).tolist())
    found = {p: own for p, own in zip(pictures, pieces, strict=True) if isinstance(p, Sample)}
    strangers = [picture for picture in pictures if isinstance(picture, str)]
    if strangers and not found:
        raise DataError(
            f"{path} is about pictures such as {strangers[0]!r}, and {dataset.root} has none of "
            "them. Give the dataset that the detections were made on."
        )
    return Results(classes, found, strangers)


def _numbered(values: list[T]) -> tuple[tuple[T, ...], np.ndarray]:
    """The distinct values, and the place of each value among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return tuple(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def _coco_table(path: Path, dataset: Dataset, scored: Sequence[Sample]) -> _Table:
    names = {id_: name for name, id_ in category_ids(dataset).items()}
    by_id = _by_id(dataset.samples) | _by_id(scored)
    by_name = defaultdict(list)
    for sample in dataset.samples:
        by_name[sample.name.rpartition("/")[2]].append(sample)

    @cache
    def picture(id_: object, file: object) -> Sample | str:
        samples = by_id.get(_id(id_), [])
        if file is not None:  # `predict` adds the names, as it cannot know a dataset's ids
            alike = by_name[str(file).rpartition("/")[2]]
            samples = [s for s in alike if f"/{s.name}".endswith(f"/{file}")] or samples
        if len(samples) > 1:
            raise DataError(f"several pictures have the id {id_}; give --split")
        return samples[0] if samples else str(id_)

    @cache
    def name(id_: int | str, given: object) -> str:
        if int(id_) == 0 and 0 not in names and given is None:
            raise DataError(f"category_id 0 is used, but the dataset's ids are {names}")
        return str(given or names.get(int(id_), f"category {id_}"))

    try:
        items = Document.at(path).json
        boxes = np.array([item["bbox"] for item in items], float).reshape(len(items), 4)
        boxes[:, 2:] += boxes[:, :2]
        numbers = np.column_stack([np.array([item["score"] for item in items], float), boxes])
        if len(wrong := numbers[~np.isfinite(numbers).all(1)]):
            raise ValueError(f"{wrong[0].tolist()} are not all numbers")
        return _Table(
            [picture(item["image_id"], item.get("file_name")) for item in items],
            [name(item["category_id"], item.get("category_name")) for item in items],
            numbers,
        )
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"{path} is not COCO results ({error}). "
            "They are a list of {image_id, category_id, bbox, score}."
        ) from error


def _by_id(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    by_id = defaultdict(list)
    for sample in samples:
        # Without ids of its own, a picture goes by its stem, which tools write as a number.
        by_id[_id(sample.stem if sample.id is None else sample.id)].append(sample)
    return by_id


def _id(value: object) -> str:
    text = str(value)
    return text.lstrip("0") if text.isdecimal() else text


def _text_table(path: Path, dataset: Dataset, scored: Sequence[Sample]) -> _Table:
    samples = {
        Entry(s.file, s.name.rpartition("/")[0], s.name.rpartition("/")[2]): s
        for s in dataset.samples
    }
    pictures = Pictures(list(samples))
    files = [Path(parent, name) for parent, names in walk(path) for name in names] or [path]
    files = [f for f in files if f.suffix.lower() == ".txt" and not may_be_class_list(f.name)]
    if not files:
        raise DataError(f"{path} holds no detections. Give COCO results or a folder of txt files.")
    owners, names, numbers = list[Sample | str](), [], []
    for file in files:
        where = str(file)
        try:
            entry = pictures.find(
                file.stem, file.relative_to(path).parent.as_posix(), scored[0].split
            )
            for number, line in Document.at(file).lines:
                where = f"{file}, line {number}"
                name, row = _text_row(line, dataset)
                owners.append(samples[entry] if entry else file.stem)
                names.append(name)
                numbers.append(row)
        except DataError as error:
            raise DataError(f"{where}: {error}") from error
    return _Table(owners, names, np.array(numbers).reshape(-1, 5))


def _text_row(line: str, dataset: Dataset) -> tuple[str, tuple[float, ...]]:
    name, *fields = line.rsplit(maxsplit=5)
    try:
        score, x1, y1, x2, y2 = map(float, fields)
        if not math.isfinite(score + x1 + y1 + x2 + y2):
            raise ValueError
    except ValueError:
        raise DataError(f"{line[:60]!r} is not `name score left top right bottom`") from None
    if x2 < x1 or y2 < y1 or 0 < max(x1, y1, x2, y2) < 1:
        raise DataError(f"{line[:60]!r} does not end with left, top, right and bottom in pixels")
    if name not in dataset.classes and name.isdecimal() and int(name) < len(dataset.classes):
        name = dataset.classes[int(name)]
    return name, (score, x1, y1, x2, y2)
