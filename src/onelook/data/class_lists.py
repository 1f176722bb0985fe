"""Lists of class names: `classes.txt`, `.names`, `data.yaml` and JSON maps."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from onelook.core.errors import DataError
from onelook.core.files import PathLike
from onelook.data.document import Document
from onelook.data.folder import Entry
from onelook.data.names import tidy

_LIST_ENDINGS = (".names", ".labels", ".yaml", ".yml", "classes.txt", "names.txt")
_MOST_CLASSES = 100_000
_ID = re.compile(r"\d{1,9}")


class ClassList(NamedTuple):
    entry: Entry
    names: list[str]


def may_be_class_list(name: str) -> bool:
    return name.lower().endswith(_LIST_ENDINGS) or name.lower() == "labels.txt"


def read_class_list(document: Document) -> list[str]:
    """The names in order; empty for a YAML file that has none."""
    if document.suffix == ".json":
        return _ordered(document.json)
    if document.suffix in (".yaml", ".yml"):
        return _ordered(document.settings.get("names", []))
    return [tidy(line) for _, line in document.lines]


def given_classes(classes: PathLike | Sequence[str], encoding: str | None) -> list[str]:
    """The user's own list: names, a file of them, or names separated by commas."""
    if isinstance(classes, Sequence) and not isinstance(classes, str):
        names = [name.strip() for name in classes]
    elif (path := Path(classes)).is_file():
        try:
            names = read_class_list(Document.at(path, encoding))
        except DataError as error:
            raise DataError(f"{path}: {error}") from error
    elif path.suffix.lower() in (".txt", ".names", ".json", ".yaml", ".yml"):
        raise DataError(f"{path}: no such file. Give --classes a file, or names such as cat,dog.")
    else:
        names = [name.strip() for name in re.split("[,，]", str(classes))]
    if not any(names):
        raise DataError(f"{classes} names no class. Write one name a line.")
    return names


def nearest(lists: Sequence[ClassList], folder: str) -> list[ClassList]:
    """The lists that are closest to the label files in `folder`."""

    def distance(candidate: ClassList) -> tuple[bool, int, int]:
        theirs, ours = Path(candidate.entry.folder).parts, Path(folder).parts
        shared = sum(1 for n in range(1, len(ours) + 1) if theirs[:n] == ours[:n])
        stock = candidate.entry.name == "predefined_classes.txt"  # labelImg comes with one
        return stock, len(theirs) - shared, len(ours) - shared  # steps aside, then steps up

    least = min(map(distance, lists), default=None)
    return [candidate for candidate in lists if distance(candidate) == least]


def _ordered(content: Any) -> list[str]:
    """Names from a list, from {id: name} or from {name: id}."""
    if isinstance(content, dict):
        if all(_ID.fullmatch(key) and isinstance(name, str) for key, name in content.items()):
            by_id = {int(key): name for key, name in content.items()}
            if max(by_id, default=0) < _MOST_CLASSES:  # an id is a position, even after a gap
                content = [by_id.get(i, str(i)) for i in range(max(by_id, default=-1) + 1)]
        elif all(isinstance(position, int) for position in content.values()):
            content = sorted(content, key=content.__getitem__)
    if not isinstance(content, list) or not all(isinstance(name, str | int) for name in content):
        raise DataError("the classes are not a list of names, {name: id} or {id: name}")
    return [tidy(str(name)) for name in content]
