"""Loading a dataset: find its label files, tell their formats, and hand them to the collector."""

import codecs
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from onelook.core.errors import DataError
from onelook.core.files import PathLike
from onelook.core.units import count
from onelook.data.class_lists import (
    given_classes,
)
from onelook.data.collector import Collector
from onelook.data.dataset import Dataset
from onelook.data.document import Document
from onelook.data.folder import SPLIT_MARK, Entry, Folder, without_gc
from onelook.data.formats import FORMATS
from onelook.data.given_splits import CONFIG_SUFFIXES
from onelook.data.names import parts, place
from onelook.data.naming import Naming
from onelook.data.problems import Problem, summarise
from onelook.data.roles import LABEL_SUFFIXES, sort_files
from onelook.data.split_lists import read_split


def load_dataset(
    data: PathLike,
    *,
    images: PathLike | None = None,
    classes: PathLike | Sequence[str] | None = None,
    missing_labels: Literal["skip", "background"] = "skip",
    encoding: str | None = None,
    need_pictures: bool = True,
) -> Dataset:
    """Read a folder, or its index file, in any supported format. No file is changed.

    `images` is where the pictures are, if elsewhere. `classes` fixes the order of the classes or
    chooses a subset. `encoding` is needed only for text that is not UTF-8, UTF-16 or GBK.
    Without `need_pictures`, labels that declare their picture's size are kept without it.
    """
    path = Path(data).expanduser()
    _check(path, images, encoding)
    if saved := read_split(path):
        given: dict[str, Any] = {"images": images, "classes": classes, "encoding": encoding}
        given["missing_labels"] = missing_labels if missing_labels != "skip" else None
        options = saved.options | {name: value for name, value in given.items() if value}
        return saved.apply(load_dataset(saved.data, **options, need_pictures=need_pictures))
    wanted = None if classes is None else given_classes(classes, encoding)
    with without_gc():
        return _load(path, images, wanted, missing_labels == "background", encoding, need_pictures)


def _load(
    path: Path,
    images: PathLike | None,
    wanted: list[str] | None,
    backgrounds: bool,
    encoding: str | None,
    need_pictures: bool,
) -> Dataset:
    folder = Folder(_root(path, images), Path(images).expanduser() if images else None)
    index = next((e for e in folder.others if _same(e, path)), None) if path.is_file() else None
    problems: list[Problem] = []
    class_lists, configs, files = sort_files(folder, index, encoding, problems)
    collector = Collector(
        folder, Naming(folder, class_lists, wanted, problems), need_pictures, problems
    )
    lists, only = _read_files(files, index, encoding, collector)
    if not collector.formats:
        raise _no_labels(folder, problems)
    collector.membership.read(configs, lists)
    return collector.dataset(backgrounds, only)


def _read_files(
    files: list[Entry], index: Entry | None, encoding: str | None, collector: Collector
) -> tuple[list[Document], set[Entry] | None]:
    """Read the labels. Gives the other txt files, and the pictures that `index` is limited to."""
    lists, only = [], None
    for entry in sorted(files, key=lambda entry: entry != index) if index else files:
        document = Document(entry, encoding)
        is_list = not _read_labels(document, collector) and document.suffix == ".txt"
        if is_list:
            lists.append(document)
        if entry == index and is_list:
            only = _listed(document, collector.folder)
        elif entry == index and collector.has_index:
            # Pictures that it does not name may be those of the index files beside it.
            alike = [
                e for e in files if e.folder == entry.folder and e.name.endswith(document.suffix)
            ]
            return [], set(collector.labelled) if len(alike) > 1 else None
    return lists, only


def _check(path: Path, images: PathLike | None, encoding: str | None) -> None:
    if not path.exists():
        raise DataError(f"{path}: no such folder. Give the folder of pictures and their labels.")
    if path.is_file() and not path.name.lower().endswith(LABEL_SUFFIXES + CONFIG_SUFFIXES):
        raise DataError(f"{path} is not a dataset. Give a folder, unpacked, or its index file.")
    if path.is_file() and (path.parent / SPLIT_MARK).exists():
        raise DataError(f"{path} is part of a split. Give its folder, {path.parent}.")
    if images and not Path(images).expanduser().is_dir():
        raise DataError(f"{images}: no such folder. Give --images the folder of the pictures.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise DataError(f"{encoding!r} is no encoding. Try big5, shift_jis or cp1252.") from None


def _root(path: Path, images: PathLike | None) -> Path:
    """The dataset's folder. An index file in `annotations` or `ImageSets` belongs to the parent."""
    if path.is_dir():
        return path
    folder = path.absolute().parent
    for ancestor in (folder, folder.parent):
        if ancestor.name.lower() == "imagesets":
            return ancestor.parent
    return path.parent if images or place(folder.name) else folder.parent


def _same(entry: Entry, path: Path) -> bool:
    return entry.name.lower() == path.name.lower() and path.samefile(entry.path)


def _read_labels(document: Document, collector: Collector) -> bool:
    """Give the file to the format that recognises it. False if it is no label file."""
    try:
        for label_format in FORMATS:
            if label_format.suffix == document.suffix and (labels := label_format.read(document)):
                collector.add(document, label_format.name, labels)
                return True
        start = document.lines[0][1] if document.lines else ""
        # `test.txt` may be a list of pictures even though there is a `test.jpg`.
        if not collector.folder.has_picture(document.stem) or collector.folder.has_picture(start):
            return False
        reason = f"it is named like a picture, but {start[:60]!r} begins no label format known here"
    except DataError as error:
        reason = str(error)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        reason = f"a field is missing or of the wrong kind ({error}); export it again"
    collector.add_unreadable(document, reason)
    return True


def _listed(document: Document, folder: Folder) -> set[Entry]:
    near = document.entry.folder
    return {p for _, line in document.lines for p in folder.namesakes(line, parts(line)[0] or near)}


def _no_labels(folder: Folder, problems: Sequence[Problem]) -> DataError:
    searched = Counter(entry.folder or "." for entry in folder.pictures + folder.others)
    shown = ", ".join(f"{name} ({count(n, 'file')})" for name, n in searched.most_common(8))
    lines = [
        f"No labels were found in {folder.root} ({count(len(folder.pictures), 'picture')}).",
        f"Looked for {', '.join(f'{f.name} ({f.suffix})' for f in FORMATS)} "
        f"in: {shown or 'an empty folder'}.",
        *summarise(problems),
        "Give the folder that holds both pictures and labels, or label the pictures first.",
    ]
    return DataError("\n".join(lines))
