"""What is known of the whole folder: each picture's classes and problems, for the filters."""

import threading
from collections import defaultdict
from contextlib import suppress
from typing import Any

from onelook.core.errors import DataError, OnelookError
from onelook.data.check import check
from onelook.data.dataset import Dataset
from onelook.data.editing.rewrite import Edited
from onelook.data.editing.workspace import Workspace
from onelook.data.load import load_dataset

_EDITABLE = ("voc", "yolo")


def refuse_other_formats(workspace: Workspace) -> None:
    """Quick for a folder of VOC or YOLO labels, whose first one settles it."""
    with suppress(StopIteration, OnelookError):
        workspace.open(next(filter(workspace.is_labelled, workspace.pictures)))
        return
    formats: tuple[str, ...] = ()
    with suppress(OnelookError):
        formats = load_dataset(workspace.root).formats if workspace.other_files else ()
    if foreign := [name for name in formats if name not in _EDITABLE]:
        raise DataError(
            f"{workspace.root} has {foreign[0]} labels, and only VOC and YOLO are edited in place. "
            f'Make a copy to edit:\n    onelook data convert "{workspace.root}" --to voc --out NEW'
        )


class Survey:
    """It reads the labels in the background, and learns of each later save."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self.boxes: dict[str, list[tuple[str, Any]]] = {}  # class and corners, by picture
        self.problems: dict[str, list[str]] = {}
        self.foreign: set[str] = set()  # pictures whose labels are in a format that is not edited
        self.classes = dict.fromkeys(workspace.listed_classes())
        self._readers: dict[bool, threading.Thread] = {}
        self._saved: set[str] = set()

    @property
    def busy(self) -> bool:
        return any(reader.is_alive() for reader in list(self._readers.values()))

    def start(self, thorough: bool = False) -> None:
        """Once for each value of `thorough`, which also decodes pictures, as `data check` does."""
        with self._lock:
            if thorough not in self._readers:
                self._readers[thorough] = threading.Thread(
                    target=self._read, args=(thorough,), daemon=True
                )
                self._readers[thorough].start()

    def saved(self, name: str, boxes: list[Edited]) -> None:
        with self._lock:
            self._saved.add(name)
            self.problems.pop(name, None)
            self.boxes[name] = [(box.name, box.box) for box in boxes]
            self.classes |= dict.fromkeys(box.name for box in boxes)

    def _read(self, thorough: bool) -> None:
        with suppress(OnelookError):  # as for a folder without labels yet
            dataset = load_dataset(self._workspace.root)
            self._take(check(dataset).dataset if thorough else dataset)

    def _take(self, dataset: Dataset) -> None:
        problems, workspace = defaultdict(list), self._workspace
        owners = workspace.owners()
        for problem in dataset.problems:
            name = owners.get(problem.file, problem.file)
            if problem.kind != "unlabelled" and name in workspace.pictures:
                problems[name].append(problem.detail)
        with self._lock:
            self.problems = {
                k: v for k, v in (self.problems | problems).items() if k not in self._saved
            }
            self.classes |= dict.fromkeys(dataset.classes)
            for sample in dataset.samples:
                if sample.name in workspace.pictures and sample.name not in self._saved:
                    self.boxes[sample.name] = list(
                        zip(sample.truth.names, sample.truth.boxes, strict=True)
                    )
                    if len(sample.truth) and not workspace.is_labelled(sample.name):
                        self.foreign.add(sample.name)
