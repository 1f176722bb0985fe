"""Each picture's label file, found by names alone so that a large folder opens at once."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from onelook.core.errors import DataError
from onelook.data.document import Document
from onelook.data.folder import Entry, Folder
from onelook.data.formats import voc
from onelook.data.names import place, split_of_folder

SUFFIXES = (".xml", ".txt")  # VOC first, as when a dataset is loaded


class Pairing:
    def __init__(self, folder: Folder, files: Iterable[Entry]) -> None:
        self._folder = folder
        self.labels: dict[Entry, Entry] = {}
        usable = (file for file in files if file.name.lower().endswith(SUFFIXES))
        for file in sorted(usable, key=lambda file: not file.name.lower().endswith(".xml")):
            if picture := self._picture_of(file):
                rival = self.labels.setdefault(picture, file)
                if place(rival.folder) != place(picture.folder) == place(file.folder):
                    self.labels[picture] = file
        # For each folder of pictures, where their labels are and of which kind.
        self._habits = Counter(
            (p.folder, f.folder, f.name[-4:].lower()) for p, f in self.labels.items()
        )

    def of(self, picture: Entry) -> Entry:
        """Its label file, or the place for one: among those of its neighbours, else beside it."""
        if picture in self.labels:
            return self.labels[picture]
        stem = picture.name.rpartition(".")[0]
        twins = sum(
            p.folder == picture.folder for p in self._folder.namesakes(stem, picture.folder)
        )
        stem = picture.name if twins > 1 else stem  # a.jpg.xml and a.png.xml
        habits = sorted(self._habits, key=lambda h: (h[0] != picture.folder, -self._habits[h]))
        usual = habits[0][2] if habits else SUFFIXES[0]
        options = [
            (folder, suffix) for _, folder, suffix in habits if self._finds(stem, folder) == picture
        ]
        beside = [(picture.folder, suffix) for suffix in (usual, *SUFFIXES)]
        files = [self._entry(folder, stem + suffix) for folder, suffix in (*options[:1], *beside)]
        # Another program may have made one since the folder was listed.
        return next(
            (file for file in files if (self._folder.root / file.relative).exists()), files[0]
        )

    def _entry(self, folder: str, name: str) -> Entry:
        return Entry(str(self._folder.root / PurePosixPath(folder) / name), folder, name)

    def _finds(self, name: str, near: str) -> Entry | None:
        with suppress(DataError):
            return self._folder.find(name, near, split_of_folder(near))
        return None

    def _picture_of(self, file: Entry) -> Entry | None:
        stem = file.name[:-4]
        if (picture := self._finds(stem, file.folder)) or not self._folder.has_picture(stem):
            return picture
        with suppress(DataError):  # of a.jpg and a.png, an XML says which
            labels = voc.read(Document(file))
            return self._finds(next(iter(labels.records)).picture, file.folder) if labels else None
        return None
