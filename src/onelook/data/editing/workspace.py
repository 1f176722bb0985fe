"""A folder whose labels are being edited. Pictures go by their paths within it."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import DataError, OnelookError
from onelook.core.files import sha256, write_atomic
from onelook.data.class_lists import ClassList, read_class_list
from onelook.data.dataset import Sample
from onelook.data.document import Document
from onelook.data.editing.class_ids import with_classes
from onelook.data.editing.pairing import Pairing
from onelook.data.editing.rewrite import Edited, rewrite_voc, rewrite_yolo
from onelook.data.folder import Entry, Folder
from onelook.data.formats import voc, yolo
from onelook.data.naming import Naming
from onelook.data.records import Record, Row
from onelook.data.repair import MOST_BOXES, Box, repair
from onelook.data.roles import sort_files
from onelook.media.pictures import picture_size


class Conflict(OnelookError):
    """The label file is no longer as the editor last saw it."""


@dataclass(frozen=True)
class Sheet:
    """One picture's labels, as opened."""

    size: Size
    boxes: list[Edited]
    text: str | None  # of the file, which edits are made against; None if there is no file
    version: str
    file: str
    notes: list[str]  # on what was repaired, or could not be shown


class Workspace:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise DataError(f"{root}: no such folder. Give the folder of the pictures.")
        self.root, self._folder = root, Folder(root)
        if not self._folder.pictures:
            raise DataError(f"{root} holds no pictures. `onelook data collect` gathers some.")
        lists, _, self.other_files = sort_files(self._folder, None, None, [])
        self._lists = [item.entry for item in lists]
        self.pictures = {picture.relative: picture for picture in self._folder.pictures}
        self._pairing, self._lock = Pairing(self._folder, self.other_files), threading.Lock()

    def is_labelled(self, name: str) -> bool:
        return self.pictures[name] in self._pairing.labels

    @property
    def labelled(self) -> int:
        return len(self._pairing.labels)

    def owners(self) -> dict[str, str]:
        """The picture of each label file."""
        return {file.relative: p.relative for p, file in self._pairing.labels.copy().items()}

    def listed_classes(self) -> list[str]:
        return max((item.names for item in self._class_lists()), key=len, default=[])

    def path(self, name: str) -> Path:
        if name not in self.pictures:
            raise DataError(f"{name} is not a picture of this folder.")
        return self._inside(self.pictures[name])

    def open(self, name: str) -> Sheet:
        size, file = picture_size(str(self.path(name))), self._pairing.of(self.pictures[name])
        version, notes = self._version(file), list[str]()  # first, so a change now is a conflict
        if not version:
            return Sheet(size, [], None, version, file.relative, notes)
        boxes = self._boxes(document := Document(file), name, size, notes)
        return Sheet(size, list(boxes.values()), document.text, version, file.relative, notes)

    def save(
        self, name: str, text: str | None, version: str, boxes: Sequence[Edited], background: bool
    ) -> str:
        """Write `text` with these boxes instead of its own, and give the new version.

        Without boxes, and unless it is marked as `background`, a picture has no file.
        """
        picture, size = self.pictures[name], picture_size(str(self.path(name)))
        with self._lock:
            file = self._pairing.of(picture)
            if self._version(file) != version:
                raise Conflict(f"{file.relative} was changed by another tab or program.")
            if not boxes and not background:
                self._inside(file).unlink(missing_ok=True)
                self._pairing.labels.pop(picture, None)
                return ""
            content = self._rewritten(Document(file), text, name, size, boxes).encode()
            self._write(file, content)
            self._pairing.labels[picture] = file
            return _digest(content)

    def _rewritten(
        self, document: Document, text: str | None, name: str, size: Size, after: Sequence[Edited]
    ) -> str:
        is_voc = document.suffix == ".xml"
        empty = Sample("", name, size, Detections(np.zeros(0), np.zeros(0), ()))
        document.text = text if text is not None else voc.to_xml(empty) if is_voc else ""
        before = self._boxes(document, name, size, [], repeats=True)
        rows = [box.row for box in after if box.row is not None]
        if len(set(rows) & before.keys()) != len(rows):
            raise Conflict(f"The class list of {document.entry.relative} has changed.")
        for box in after:
            (left, top, right, bottom), plain = box.box, " ".join(box.name.split())
            if not (0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]):
                raise DataError("A box has no area, or lies outside the picture.")
            renamed = box.row is None or box.name != before[box.row].name
            if renamed and not (plain and plain.isprintable() and len(box.name.splitlines()) == 1):
                raise DataError(f"{box.name!r} cannot be a class's name.")
        if is_voc:
            return rewrite_voc(document, size, before, after)
        return rewrite_yolo(document, size, before, after, self._ids(document.entry, after))

    def _boxes(
        self, document: Document, name: str, size: Size, notes: list[str], repeats: bool = False
    ) -> dict[int, Edited]:
        file = document.entry
        try:
            labels = (voc if document.suffix == ".xml" else yolo).read(document)
        except DataError as error:
            raise DataError(f"{file.relative}: {error}") from error
        if labels is None:
            raise DataError(f"{file.relative} is neither VOC nor YOLO. See `onelook data convert`.")
        naming, record = (
            Naming(self._folder, self._class_lists(), None, []),
            next(iter(labels.records)),
        )
        if len(record.rows) > MOST_BOXES:
            raise DataError(f"{file.relative} has over {MOST_BOXES:,} boxes, which is the limit.")

        def mended(own: Record) -> list[Box]:
            path = self.pictures[name].path
            return (
                repair(own, path, size, naming, file.folder, lambda *said: notes.append(said[2]))
                or []
            )

        found = {box[5]: box for box in mended(record)}
        # A repeat of a box is not shown, and so goes with the first edit. Or it would come back.
        for row in set(range(len(record.rows))) - found.keys() if repeats else ():
            for box in mended(replace(record, rows=[record.rows[row]])):
                found[row] = box
        return {row: Edited(box[0], box[1], box[2], row) for row, box in found.items()}

    def _ids(self, file: Entry, boxes: Sequence[Edited]) -> list[str]:
        """The class names by id, once the lists have been given any new ones."""
        lists, wanted = self._class_lists(), list(dict.fromkeys(box.name for box in boxes))
        known = Naming(self._folder, lists, None, []).ids_in(file.folder).names
        if known is None:
            if not all(name.isdecimal() and int(name) < 10_000 for name in wanted):
                raise DataError(
                    "These labels have numbers for classes. Name them in a classes.txt first."
                )
            return [str(n) for n in range(max(map(int, wanted), default=-1) + 1)]
        # The longest list that agrees comes first, or two folders could give one id two names.
        agreeing = [item for item in lists if item.names[: len(known)] == list(known)]
        longest = max((item.names for item in agreeing), key=len)
        every = [*longest, *(name for name in wanted if name not in longest)]
        if len(every) > len(longest):
            self._refuse_unnamed_ids(len(longest))
        for item in agreeing if not set(wanted) <= set(known) else ():
            if item.names == every[: len(item.names)] != every:
                text = with_classes(Document(item.entry), len(item.names), every[len(item.names) :])
                self._write(item.entry, text.encode())
        return every

    def _refuse_unnamed_ids(self, named: int) -> None:
        """A new class would take such an id over, and its boxes with it."""
        for file in self._pairing.labels.values():
            labels = None
            with suppress(DataError):
                labels = yolo.read(Document(file)) if file.name.lower().endswith(".txt") else None
            for row in next(iter(labels.records)).rows if labels else ():
                if isinstance(row, Row) and int(row.name) >= named:
                    raise DataError(
                        f"{file.relative} uses class id {row.name}, but the class list has only "
                        f"{named} names, as labelImg may have cut it. Restore it to add a class."
                    )

    def _class_lists(self) -> list[ClassList]:
        """Read each time, as labelImg rewrites them."""
        lists = []
        for entry in self._lists:
            with suppress(DataError):
                lists.append(ClassList(entry, read_class_list(Document(entry))))
        return [item for item in lists if item.names]

    def _inside(self, entry: Entry) -> Path:
        if not (path := Path(entry.path).resolve()).is_relative_to(self.root.resolve()):
            raise DataError(f"{entry.relative} lies outside the folder, so it is left alone.")
        return path

    def _version(self, file: Entry) -> str:
        path = self._inside(file)
        return _digest(path) if path.is_file() else ""

    def _write(self, file: Entry, content: bytes) -> None:
        path = self._inside(file)
        mode = path.stat().st_mode if path.exists() else None
        if mode is not None and not mode & 0o200:
            raise DataError(f"{file.relative} is read-only.")
        write_atomic(path, content, durable=True)
        if mode is not None:
            os.chmod(path, mode)


def _digest(content: Path | bytes) -> str:
    return sha256(content)[:20]
