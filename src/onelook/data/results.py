"""Detections made elsewhere: COCO results, or a txt file for each picture."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onelook.core.detections import Detections
from onelook.core.errors import DataError
from onelook.core.files import walk
from onelook.data.class_lists import may_be_class_list
from onelook.data.dataset import Dataset, Sample
from onelook.data.document import Document
from onelook.data.folder import Entry, Pictures
from onelook.data.formats.coco import category_ids

# The picture, or the name of one that the dataset lacks; the class; score, x1, y1, x2, y2.
_Row = tuple[Sample | str, str, tuple[float, ...]]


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
    rows = _coco_rows(path, dataset, scored) if is_coco else _text_rows(path, dataset, scored)
    labels: dict[str, int] = {}
    tables = defaultdict(list)
    for picture, name, numbers in rows:
        tables[picture].append((labels.setdefault(name, len(labels)), *numbers))
    classes, found = tuple(labels), {}
    for picture, table in tables.items():
        if isinstance(picture, Sample):
            values = np.array(table)
            found[picture] = Detections(values[:, 2:], values[:, 0], classes, values[:, 1])
    strangers = [picture for picture in tables if isinstance(picture, str)]
    if strangers and not found:
        raise DataError(
            f"{path} is about pictures such as {strangers[0]!r}, and {dataset.root} has none of "
            "them. Give the dataset that the detections were made on."
        )
    return Results(classes, found, strangers)


def _coco_rows(path: Path, dataset: Dataset, scored: Sequence[Sample]) -> Iterator[_Row]:
    names = {id_: name for name, id_ in category_ids(dataset).items()}
    by_id = _by_id(dataset.samples) | _by_id(scored)
    by_name = defaultdict(list)
    for sample in dataset.samples:
        by_name[sample.name.rpartition("/")[2]].append(sample)
    try:
        for item in Document.at(path).json:
            x, y, width, height = map(float, item["bbox"])
            numbers = (float(item["score"]), x, y, x + width, y + height)
            category, samples = int(item["category_id"]), by_id.get(_id(item["image_id"]), [])
            if "file_name" in item:  # `predict` adds the names, as it cannot know a dataset's ids
                file = f"/{item['file_name']}"
                samples = [
                    s for s in by_name[file.rpartition("/")[2]] if f"/{s.name}".endswith(file)
                ] or samples
            if category == 0 and 0 not in names and "category_name" not in item:
                raise DataError(f"category_id 0 is used, but the dataset's ids are {names}")
            if len(samples) > 1:
                raise DataError(f"several pictures have the id {item['image_id']}; give --split")
            if not math.isfinite(sum(numbers)):
                raise ValueError(f"{numbers} are not all numbers")
            picture = samples[0] if samples else str(item["image_id"])
            yield (
                picture,
                str(item.get("category_name") or names.get(category, f"category {category}")),
                numbers,
            )
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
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


def _text_rows(path: Path, dataset: Dataset, scored: Sequence[Sample]) -> Iterator[_Row]:
    samples = {
        Entry(s.file, s.name.rpartition("/")[0], s.name.rpartition("/")[2]): s
        for s in dataset.samples
    }
    pictures = Pictures(list(samples))
    files = [Path(parent, name) for parent, names in walk(path) for name in names] or [path]
    files = [f for f in files if f.suffix.lower() == ".txt" and not may_be_class_list(f.name)]
    if not files:
        raise DataError(f"{path} holds no detections. Give COCO results or a folder of txt files.")
    for file in files:
        where = str(file)
        try:
            entry = pictures.find(
                file.stem, file.relative_to(path).parent.as_posix(), scored[0].split
            )
            for number, line in Document.at(file).lines:
                where = f"{file}, line {number}"
                yield samples[entry] if entry else file.stem, *_text_row(line, dataset)
        except DataError as error:
            raise DataError(f"{where}: {error}") from error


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
