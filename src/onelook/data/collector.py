"""Pairs the records of label files with their pictures, and builds the `Dataset`."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import DataError, PictureError
from onelook.data.dataset import Dataset, Sample
from onelook.data.document import Document
from onelook.data.folder import Entry, Folder
from onelook.data.formats import FORMATS
from onelook.data.given_splits import Membership
from onelook.data.names import parts, place, split_in, split_of_folder
from onelook.data.naming import Naming
from onelook.data.problems import Action, Problem
from onelook.data.records import Labels, Record
from onelook.data.repair import Box, repair
from onelook.media.pictures import picture_size

_SAME_BOX = 1.5  # pixels: what rounding in two formats can add up to
_ORDER = [label_format.name for label_format in FORMATS]


class _Labelled(NamedTuple):
    size: Size
    boxes: list[Box]
    file: Entry
    format: str
    id: int | str | None


class Collector:
    def __init__(
        self, folder: Folder, naming: Naming, need_pictures: bool, problems: list[Problem]
    ) -> None:
        self.folder = folder
        self.formats: dict[str, None] = {}
        self.has_index = False
        self.membership = Membership(folder, problems)
        self.labelled: dict[Entry, _Labelled] = {}
        self._naming, self._need_pictures, self._problems = naming, need_pictures, problems
        self._spoilt: set[Entry] = set()  # pictures with labels that could not be used

    def add(self, document: Document, name: str, labels: Labels) -> None:
        """Take in a file of the format `name`."""
        file, split = document.entry, split_of_folder(document.entry.folder)
        if labels.index:
            self.has_index = True
            split = split_in(document.stem) or split
            self._naming.declare(labels.classes, labels.class_ids)
        elif not labels.records:
            self._spoilt.update(self.folder.namesakes(document.stem, file.folder))
        for record in labels.records:
            picture = self._pair(record, file, split, labels.index)
            if record.rows:  # an empty txt file shows no format
                self.formats[name] = None
            if picture:
                self._add_record(record, picture, file, name)
                if labels.index:
                    self.membership.claim(picture, record.split or split)

    def add_unreadable(self, document: Document, reason: str) -> None:
        self._note(document.entry.relative, "unreadable-file", "skipped", reason)
        self._spoilt.update(self.folder.namesakes(document.stem, document.entry.folder))

    def dataset(self, backgrounds: bool, only: Collection[Entry] | None) -> Dataset:
        """`backgrounds` takes unlabelled pictures as such; `only` keeps just those pictures."""
        for picture in self.folder.pictures:
            if picture in self.labelled or picture in self._spoilt:
                continue
            if only is not None and picture not in only:
                continue
            if backgrounds or picture in self.membership.listed:
                self._add_record(Record(picture.name, []), picture, picture, "")
            else:
                detail = "it has no label file (--missing-labels background takes it as empty)"
                self._note(picture.relative, "unlabelled", "skipped", detail)
        kept = sorted((p.relative, p) for p in self.labelled if only is None or p in only)
        splits = self.membership.settle([picture for _, picture in kept])
        items = [self.labelled[picture] for _, picture in kept]
        classes, truths = self._truths(items)
        samples = tuple(
            Sample(picture.path, name, item.size, truth, splits[picture], item.id)
            for (name, picture), item, truth in zip(kept, items, truths, strict=True)
        )
        formats, problems, ids = tuple(self.formats), tuple(self._problems), self._naming.class_ids
        return Dataset(self.folder.root, classes, samples, formats, problems, ids)

    def _note(
        self, file: str, kind: str, action: Action, detail: str, line: int | None = None, n: int = 0
    ) -> None:
        self._problems.append(Problem(file, kind, action, detail, line, n))

    def _pair(self, record: Record, file: Entry, split: str | None, index: bool) -> Entry | None:
        try:
            if picture := self.folder.find(record.picture, file.folder, split):
                return picture
        except DataError as error:
            self._spoilt.update(self.folder.namesakes(record.picture, file.folder))
            self._note(
                file.relative, "ambiguous-picture", "skipped", str(error), None, len(record.rows)
            )
            return None
        if record.size and not self._need_pictures:
            folder, stem, suffix = parts(record.picture)
            return Entry("", folder or file.folder, stem + (suffix or ".jpg"))
        if record.rows or index:
            detail = f"its picture {record.picture!r} is not there"
            detail += "" if self.folder.pictures else "; give the pictures' folder as --images"
            self._note(file.relative, "no-picture", "skipped", detail, None, len(record.rows))
        return None

    def _add_record(self, record: Record, picture: Entry, file: Entry, name: str) -> None:
        try:
            size = picture_size(picture.path) if picture.path or not record.size else record.size
        except PictureError as error:
            lost = len(record.rows)
            self._note(picture.relative, "unreadable-picture", "skipped", error.reason, None, lost)
            self._spoilt.add(picture)
            return
        report = partial(self._report, file, picture)
        boxes = repair(record, picture.path, size, self._naming, file.folder, report)
        if boxes is None:
            self._spoilt.add(picture)
            return
        new = _Labelled(size, boxes, file, name, record.id)
        if (old := self.labelled.setdefault(picture, new)) is not new:
            self._choose(picture, old, new)

    def _report(
        self,
        file: Entry,
        picture: Entry,
        kind: str,
        action: Action,
        detail: str,
        line: int | None,
        boxes: int,
    ) -> None:
        known = line or file.name.startswith(parts(picture.name)[1] + ".")
        self._note(
            file.relative,
            kind,
            action,
            detail if known else f"{picture.name}: {detail}",
            line,
            boxes,
        )

    def _choose(self, picture: Entry, *both: _Labelled) -> None:
        """Of two labels, the one in the picture's own place, and else the earlier format."""
        home = place(picture.folder)
        used, other = sorted(
            both, key=lambda x: (place(x.file.folder) != home, _ORDER.index(x.format))
        )
        self.labelled[picture] = used._replace(id=other.id) if used.id is None else used
        if not _agree(used.boxes, other.boxes):
            detail = f"{used.file.relative} labels {picture.relative} differently, and is used"
            self._note(other.file.relative, "two-labels", "skipped", detail, None, len(other.boxes))

    def _truths(self, items: Sequence[_Labelled]) -> tuple[tuple[str, ...], list[Detections]]:
        """The classes, and each picture's boxes as views of one table, which is quick to build."""
        boxes = [box for item in items for box in item.boxes]
        names, corners, difficult, crowd, areas, _ = (
            zip(*boxes, strict=True) if boxes else ((),) * 6
        )
        files = {box[0]: item.file for item in reversed(items) for box in item.boxes}
        classes = self._naming.classes(Counter(names), {k: v.relative for k, v in files.items()})
        position = {name: label for label, name in enumerate(classes)}
        table = Detections(
            np.array(corners, np.float32),
            np.array([position[name] for name in names], np.int64),
            classes,
            difficult=np.array(difficult) if any(difficult) else None,
            crowd=np.array(crowd) if any(crowd) else None,
            areas=np.array(areas, np.float64) if any(areas) else None,  # NaN where not stated
        )
        return classes, table.pieces([len(item.boxes) for item in items])


def _agree(first: Sequence[Box], second: Sequence[Box]) -> bool:
    if len(first) != len(second) or not first:
        return len(first) == len(second)
    names, corners = np.array([box[0] for box in second]), np.array([box[1] for box in second])
    return all(
        ((abs(corners - box[1]).max(1) <= _SAME_BOX) & (names == box[0])).any() for box in first
    )
