"""Pairs the records of label files with their pictures, and builds the `Dataset`."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import DataError, PictureError
from onelook.data.class_lists import ClassList, nearest
from onelook.data.dataset import Dataset, Sample
from onelook.data.document import Document
from onelook.data.folder import Entry, Folder
from onelook.data.formats import FORMATS
from onelook.data.given_splits import Membership
from onelook.data.names import parts, split_in, split_of_folder
from onelook.data.problems import Action, Problem
from onelook.data.records import Format, Labels, Record, Row
from onelook.data.repair import Box, Naming, repair
from onelook.media.pictures import picture_size

_SAME_BOX = 1.5  # pixels: what rounding in two formats can add up to


class _Labelled(NamedTuple):
    size: Size
    boxes: list[Box]
    file: str = ""
    rank: int = 0  # of the file's format
    id: int | str | None = None


class Collector:
    def __init__(
        self,
        folder: Folder,
        class_lists: Sequence[ClassList],
        wanted: Sequence[str] | None,
        need_pictures: bool,
        problems: list[Problem],
    ) -> None:
        self.folder = folder
        self.formats: dict[str, None] = {}
        self.has_index = False
        self.membership = Membership(folder, problems)
        self._class_lists = class_lists
        self._wanted = wanted
        self._need_pictures = need_pictures
        self._problems = problems
        self._labelled: dict[Entry, _Labelled] = {}
        self._spoilt: set[Entry] = set()  # pictures with labels that could not be used
        self._declared: dict[str, None] = {}  # class names, in order
        self._class_ids: dict[str, int] = {}
        self._naming = cache(self._find_naming)

    def add(self, document: Document, label_format: Format, labels: Labels) -> None:
        entry = document.entry
        split = split_of_folder(entry.folder)
        if not label_format.per_picture:
            self.has_index = True
            split = split_in(document.stem) or split
            self._declared.update(dict.fromkeys(labels.classes))
            self._class_ids = {**labels.class_ids, **self._class_ids}
        for record in labels.records:
            picture = self._pair(record, entry, split, label_format.per_picture)
            if record.rows:  # an empty txt file shows no format
                self.formats[label_format.name] = None
            if picture:
                self._add_record(record, picture, entry, FORMATS.index(label_format))
                if not label_format.per_picture:
                    self.membership.claim(picture, record.split or split)

    def add_unreadable(self, document: Document, reason: str) -> None:
        self._note(document.entry.relative, "unreadable-file", "skipped", reason)
        self._spoilt.update(self.folder.namesakes(document.stem, document.entry.folder))

    def dataset(self, backgrounds: bool, only: Collection[Entry] | None) -> Dataset:
        """`backgrounds` takes unlabelled pictures as such; `only` keeps just those pictures."""
        for picture in self.folder.pictures:
            if picture in self._labelled or picture in self._spoilt:
                continue
            if backgrounds or picture in self.membership.listed:
                self._add_record(Record(picture.name, []), picture, picture, 0)
            elif only is None or picture in only:
                detail = "it has no label file (--missing-labels background takes it as empty)"
                self._note(picture.relative, "unlabelled", "skipped", detail)
        kept = sorted(self._labelled, key=lambda picture: picture.relative)
        kept = [picture for picture in kept if only is None or picture in only]
        splits = self.membership.settle(kept)
        classes = self._classes()
        truths = _detections([self._labelled[picture].boxes for picture in kept], classes)
        samples = tuple(
            Sample(p.path, p.relative, item.size, truth, splits[p], item.id)
            for p, truth in zip(kept, truths, strict=True)
            for item in [self._labelled[p]]
        )
        formats, problems = tuple(self.formats), tuple(self._problems)
        return Dataset(self.folder.root, classes, samples, formats, problems, self._class_ids)

    def _note(
        self, file: str, kind: str, action: Action, detail: str, line: int | None = None, n: int = 0
    ) -> None:
        self._problems.append(Problem(file, kind, action, detail, line, n))

    def _pair(self, record: Record, file: Entry, split: str | None, by_stem: bool) -> Entry | None:
        kind, detail = "no-picture", f"no picture is named {record.picture!r}"
        detail += "" if self.folder.pictures else "; give the pictures' folder as --images"
        try:
            picture = self.folder.find(record.picture, file.folder, split)
        except DataError as error:
            picture, kind, detail = None, "ambiguous-picture", str(error)
            self._spoilt.update(self.folder.namesakes(record.picture, file.folder))
        # `train/labels/1.txt` is not about `val/images/1.jpg`, even if that is the only 1.
        if picture and by_stem and split and split_of_folder(picture.folder) not in (split, None):
            picture = None
        if not picture and not self._need_pictures and record.size and kind == "no-picture":
            return Entry("", "", "".join(parts(record.picture)[1:]))
        if not picture and (record.rows or not by_stem):
            self._note(file.relative, kind, "skipped", detail, None, len(record.rows))
        return picture

    def _add_record(self, record: Record, picture: Entry, file: Entry, rank: int) -> None:
        def report(kind: str, action: Action, detail: str, line: int | None, boxes: int) -> None:
            about = "" if line or file.name.startswith(record.picture) else f"{picture.name}: "
            self._note(file.relative, kind, action, about + detail, line, boxes)

        try:
            size = picture_size(picture.path) if picture.path or not record.size else record.size
        except PictureError as error:
            lost = len(record.rows)
            self._note(picture.relative, "unreadable-picture", "skipped", error.reason, None, lost)
            self._spoilt.add(picture)
            return
        by_id = any(isinstance(row, Row) and isinstance(row.name, int) for row in record.rows)
        boxes = repair(record, picture.path, size, self._naming(file.folder, by_id), report)
        if boxes is None:
            self._spoilt.add(picture)
            return
        new = _Labelled(size, boxes, file.relative, rank, record.id)
        old = self._labelled.setdefault(picture, new)
        if old is not new:
            used, other = (new, old) if new.rank < old.rank else (old, new)
            self._labelled[picture] = used._replace(id=other.id) if used.id is None else used
            if not _agree(used.boxes, other.boxes):
                detail = f"{used.file} labels {picture.relative} differently, and is the one used"
                self._note(other.file, "two-labels", "skipped", detail, None, len(other.boxes))

    def _find_naming(self, folder: str, by_id: bool) -> Naming:
        wanted = self._wanted and dict.fromkeys(self._wanted, 0)
        found = nearest(self._class_lists, folder)
        if not by_id:
            return Naming(None, "", wanted or None)
        if found:
            self._declared.update(dict.fromkeys(found.names))
            self._compare_lists(found)
            return Naming(found.names, found.entry.relative, wanted or None)
        if not self._wanted:
            detail = "no classes.txt or data.yaml names the class ids; add one, or give --classes"
            self._note(folder or ".", "no-class-list", "noted", detail)
        return Naming(self._wanted, "--classes", wanted or None)

    def _compare_lists(self, used: ClassList) -> None:
        for other in self._class_lists:
            if other.names != used.names:
                detail = (
                    f"its classes differ from {used.entry.relative}, which is nearer the labels"
                )
                problem = Problem(other.entry.relative, "two-class-lists", "noted", detail)
                if problem not in self._problems:
                    self._problems.append(problem)

    def _classes(self) -> tuple[str, ...]:
        """The user's list; else those declared, in their order, and then the others sorted."""
        seen: dict[str, str] = {}
        for item in self._labelled.values():
            for box in item.boxes:
                seen.setdefault(box.name, item.file)
        self._note_typos(seen)
        if self._wanted:
            for name in self._wanted:
                if name not in seen:
                    self._note("--classes", "unused-class", "noted", f"no box is of {name!r}")
            return tuple(dict.fromkeys(self._wanted))
        listed = nearest(self._class_lists, "")
        # labelImg's default list of 15 lies beside many labels that use none of it.
        if listed and seen.keys() <= set(listed.names):
            return tuple(dict.fromkeys([*listed.names, *self._declared]))
        if not self._declared and "yolo" in self.formats and all(map(str.isdecimal, seen)):
            return tuple(map(str, range(max(map(int, seen), default=-1) + 1)))
        return (*self._declared, *sorted(seen.keys() - self._declared.keys()))

    def _note_typos(self, seen: dict[str, str]) -> None:
        spellings = defaultdict(list)
        for name in sorted(seen):
            spellings[re.sub(r"[\s_-]", "", name.casefold())].append(name)
        for names in (names for names in spellings.values() if len(names) > 1):
            uses = Counter(box.name for item in self._labelled.values() for box in item.boxes)
            detail = f"{' and '.join(map(repr, names))} are separate classes, but likely a typo"
            self._note(seen[min(names, key=uses.__getitem__)], "class-typo", "noted", detail)


def _agree(first: Sequence[Box], second: Sequence[Box]) -> bool:
    if len(first) != len(second) or not first:
        return len(first) == len(second)
    theirs = np.array([box.corners for box in second])
    names = np.array([box.name for box in second])
    return all(
        ((abs(theirs - box.corners).max(1) <= _SAME_BOX) & (names == box.name)).any()
        for box in first
    )


def _detections(pictures: Sequence[list[Box]], classes: tuple[str, ...]) -> list[Detections]:
    """Views of one table of all boxes, which is far quicker than small arrays for each picture."""
    position = {name: label for label, name in enumerate(classes)}
    boxes = [box for picture in pictures for box in picture]
    corners = np.array([box.corners for box in boxes], np.float32).reshape(-1, 4)
    labels = np.array([position[box.name] for box in boxes], np.int64)
    difficult = np.array([box.difficult for box in boxes], bool)
    crowd = np.array([box.crowd for box in boxes], bool)
    areas = np.array([box.area for box in boxes], np.float64)  # NaN where not stated
    optional = [
        None,
        difficult if difficult.any() else None,
        crowd if crowd.any() else None,
        None if np.isnan(areas).all() else areas,
    ]
    ends = np.cumsum([0, *map(len, pictures)]).tolist()
    return [
        Detections(corners[at], labels[at], classes, *(c if c is None else c[at] for c in optional))
        for at in map(slice, ends, ends[1:])
    ]
