"""The files of a dataset, listed once, and the search for the picture that a label means."""

import gc
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from onelook.core.errors import DataError
from onelook.core.files import legible, walk
from onelook.core.run import EVENTS
from onelook.data.names import parts, place, split_of_folder, tidy
from onelook.media.pictures import is_picture
from onelook.media.sources import RESULTS_MARK

# Folders that are no part of a dataset: VOC's masks, our own output, Python environments.
_MASKS = ("SegmentationClass", "SegmentationObject")
SPLIT_MARK = "onelook-split.json"
_FOREIGN = (EVENTS, RESULTS_MARK, SPLIT_MARK, "pyvenv.cfg")

Place = tuple[str, ...]


class Entry(NamedTuple):
    """A file. Strings, because building 100,000 `Path`s takes a second."""

    path: str
    folder: str  # relative to the root, with forward slashes
    name: str

    @property
    def relative(self) -> str:
        return f"{self.folder}/{self.name}" if self.folder else self.name


class Pictures:
    """Pictures, looked up by the names that label files give them."""

    def __init__(self, pictures: list[Entry]) -> None:
        self.pictures = pictures
        self._by_stem: dict[str, list[Entry]] = defaultdict(list)
        self._by_place: dict[tuple[str, Place], list[Entry]] = defaultdict(list)
        for entry in pictures:
            self._by_stem[_key(entry.name.rpartition(".")[0])].append(entry)
        for stem, namesakes in self._by_stem.items():
            for entry in namesakes if len(namesakes) > 1 else ():
                self._by_place[stem, place(entry.folder)].append(entry)
        folders = {entry.folder for entry in pictures}
        self._places = set(map(place, folders))
        self._splits = set(map(split_of_folder, folders)) - {None}
        self._home = cache(self._find_home)

    def has_place(self, where: Place) -> bool:
        return where in self._places

    def has_picture(self, name: str) -> bool:
        return self._stem_key(*parts(name)[1:]) in self._by_stem

    def namesakes(self, name: str, near: str) -> list[Entry]:
        """Every picture that a label file with this stem may be about."""
        key = self._stem_key(*parts(name)[1:])
        return self._by_place.get((key, place(near))) or self._by_stem.get(key, [])

    def find(self, name: str, near: str = "", split: str | None = None) -> Entry | None:
        """The picture that `name` means when a file in the folder `near` says it.

        `name` is a stem, a file name or a path, perhaps from another computer. `split` is the
        split that the file is about. Raises `DataError` if several pictures fit equally.
        """
        folder, stem, suffix = parts(name)
        key, home = self._stem_key(stem, suffix), self._home(folder, near)
        found = self._by_place.get((key, home)) or self._by_stem.get(key, [])
        # `dog/1.xml` is not about `cat/1.jpg`, nor `train.json` about `val/1.jpg`, even if that
        # is the only 1: the picture that they were about has been deleted.
        if home:
            found = [entry for entry in found if place(entry.folder)[: len(home)] == home]
        elif split in self._splits or split_of_folder(near):
            found = [entry for entry in found if split_of_folder(entry.folder) in (split, None)]
        if len(found) > 1:
            said, written = {*place(near), *place(folder)}, f"{folder}/{stem}{suffix}"
            ranks = [_likeness(entry, written, said, split) for entry in found]
            best = max(ranks)
            found = [entry for entry, rank in zip(found, ranks, strict=True) if rank == best]
        if len(found) > 1:
            raise DataError(
                f"{found[0].relative} and {found[1].relative} both fit the name {stem!r}; "
                "rename one, or keep each label beside its picture"
            )
        return found[0] if found else None

    def _stem_key(self, stem: str, suffix: str) -> str:
        key = _key(stem + suffix)  # the label of `3.png.jpg` is `3.png.txt`
        if key in self._by_stem or (key := _key(stem)) in self._by_stem:
            return key
        return _key(tidy(stem))

    def _find_home(self, folder: str, near: str) -> Place:
        """The place with pictures that a written folder, or else the file's own, points to."""
        written, own = place(folder), place(near)
        tails = [written[start:] for start in range(len(written))]
        options = [*(where for tail in tails for where in (own + tail, tail)), own]
        return next((where for where in options if where in self._places), ())


class Folder(Pictures):
    """A dataset's pictures, which may lie elsewhere, and its other files."""

    def __init__(self, root: Path, images: Path | None = None) -> None:
        pictures, self.others = _list(root)
        super().__init__(_list(images)[0] if images else pictures)
        self.root = root


@contextmanager
def without_gc() -> Iterator[None]:
    """Loading makes millions of small objects and no cycles; collecting would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _list(root: Path) -> tuple[list[Entry], list[Entry]]:
    """The pictures under a folder, and its other files."""
    pictures, others = list[Entry](), list[Entry]()
    for parent, names in walk(root, skip=_FOREIGN):
        folder = Path(parent).relative_to(root).as_posix()
        if not folder.endswith(_MASKS):
            folder, prefix = "" if folder == "." else folder, os.path.join(parent, "")
            for name in names:
                (pictures if is_picture(name) else others).append(
                    Entry(prefix + name, folder, name)
                )
    return pictures, others


def _key(stem: str) -> str:
    """Names compare as on Windows and macOS, where most datasets are made."""
    return unicodedata.normalize("NFC", legible(stem)).lower()


def _likeness(entry: Entry, written: str, said: set[str], split: str | None) -> tuple[int, ...]:
    name = written.rpartition("/")[2]
    return (
        split_of_folder(entry.folder) == split,
        len(said.intersection(place(entry.folder))),
        written.endswith(f"/{entry.relative}"),
        entry.name.lower() == name.lower(),
        parts(entry.name)[1] == parts(name)[1],
    )
