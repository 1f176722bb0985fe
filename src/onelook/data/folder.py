"""The files of a dataset, listed once, and the search for the picture that a label means."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from onelook.core.errors import DataError
from onelook.core.files import walk
from onelook.core.run import EVENTS
from onelook.data.dataset import Sample
from onelook.data.names import parts, place, split_of_folder
from onelook.media.sources import RESULTS_MARK

# Folders that are no part of a dataset: VOC's masks, our own output, Python environments.
_MASKS = ("SegmentationClass", "SegmentationObject")
SPLIT_MARK = "onelook-split.json"
_FOREIGN = (EVENTS, RESULTS_MARK, SPLIT_MARK, "pyvenv.cfg")


class Entry(NamedTuple):
    """A file. Strings, because building 100,000 `Path`s takes a second."""

    path: str
    folder: str  # relative to the root, with forward slashes
    name: str

    @property
    def relative(self) -> str:
        return f"{self.folder}/{self.name}" if self.folder else self.name


def entry_of(sample: Sample) -> Entry:
    folder, _, name = sample.name.rpartition("/")
    return Entry(sample.file, folder, name)


class Pictures:
    """Pictures, looked up by the names that label files give them."""

    def __init__(self, pictures: list[Entry]) -> None:
        self.pictures = pictures
        self._by_stem: dict[str, list[Entry]] = defaultdict(list)
        self._by_place: dict[tuple[str, tuple[str, ...]], list[Entry]] = defaultdict(list)
        for entry in pictures:
            self._by_stem[_key(parts(entry.name)[1])].append(entry)
        for stem, namesakes in self._by_stem.items():
            for entry in namesakes if len(namesakes) > 1 else ():
                self._by_place[stem, place(entry.folder)].append(entry)

    def has_picture(self, name: str) -> bool:
        return _key(parts(name)[1]) in self._by_stem

    def namesakes(self, name: str, near: str) -> list[Entry]:
        """Every picture that a label file with this stem may be about."""
        key = _key(parts(name)[1])
        return self._by_place.get((key, place(near))) or self._by_stem.get(key, [])

    def find(self, name: str, near: str = "", split: str | None = None) -> Entry | None:
        """The picture that `name` means when a file in the folder `near` says it.

        `name` is a stem, a file name or a path, perhaps from another computer. `split` is the
        split that the file is about. Raises `DataError` if several pictures fit equally.
        """
        folder, stem, suffix = parts(name)
        key = _key(stem)
        found = self._by_stem.get(key, [])
        if len(found) > 1:
            found = self._nearest(key, place(folder), place(near), split)
        if len(found) > 1:
            found = _best(found, [_likeness(e, f"{folder}/{stem}{suffix}") for e in found])
        if len(found) > 1:
            raise DataError(
                f"{found[0].relative} and {found[1].relative} both fit the name {stem!r}; "
                "rename one, or keep each label beside its picture"
            )
        return found[0] if found else None

    def _nearest(
        self, key: str, written: tuple[str, ...], near: tuple[str, ...], split: str | None
    ) -> list[Entry]:
        for start in range(len(written) + 1):
            tail = written[start:]
            for where in (near + tail, tail) if tail else (near,):
                if (key, where) in self._by_place:
                    return self._by_place[key, where]
        found, said = self._by_stem[key], {*near, *written}
        ranks = [
            (split_of_folder(e.folder) == split, len(said.intersection(place(e.folder))))
            for e in found
        ]
        return _best(found, ranks)


class Folder(Pictures):
    """A dataset's pictures, which may lie elsewhere, and its other files."""

    def __init__(self, root: Path, images: Path | None = None) -> None:
        entries = _list(root)
        super().__init__([e for e in (_list(images) if images else entries) if parts(e.name)[2]])
        self.root = root
        self.others = [entry for entry in entries if not parts(entry.name)[2]]


def _list(root: Path) -> list[Entry]:
    entries = []
    for parent, names in walk(root, skip=_FOREIGN):
        folder = Path(parent).relative_to(root).as_posix()
        if not folder.endswith(_MASKS):
            folder, prefix = "" if folder == "." else folder, os.path.join(parent, "")
            entries += [Entry(prefix + name, folder, name) for name in names]
    return entries


def _key(stem: str) -> str:
    """Names compare as on Windows and macOS, where most datasets are made."""
    return unicodedata.normalize("NFC", stem).lower()


def _likeness(entry: Entry, written: str) -> tuple[bool, bool, bool]:
    name = written.rpartition("/")[2]
    same_stem = parts(entry.name)[1] == parts(name)[1]
    return written.endswith(f"/{entry.relative}"), entry.name.lower() == name.lower(), same_stem


def _best(entries: list[Entry], ranks: Sequence[tuple[int, ...]]) -> list[Entry]:
    top = max(ranks)
    return [entry for entry, rank in zip(entries, ranks, strict=True) if rank == top]
