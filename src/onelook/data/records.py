"""Labels as a file states them: what format readers give, before pairing and repair."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onelook.core.boxes import Size
from onelook.data.dataset import Dataset
from onelook.data.document import Document


@dataclass(slots=True)
class Row:
    """One box. The corners are as written: numbers, or text that should be."""

    name: str | int  # an int is a position in the nearest class list
    corners: Sequence[Any]  # x1, y1, x2, y2
    line: int | None = None
    difficult: bool = False
    crowd: bool = False
    area: float | None = None


@dataclass(slots=True)
class BadRow:
    """Something that should have been a box."""

    kind: str
    detail: str
    line: int | None = None


@dataclass(slots=True)
class Record:
    """The labels of one picture."""

    picture: str  # its stem, name or path
    rows: list[Row | BadRow]
    size: Size | None = None  # as declared
    normalised: bool = False  # corners run from 0 to 1
    id: int | str | None = None
    split: str | None = None


@dataclass(slots=True)
class Labels:
    """The content of one file."""

    records: Iterable[Record]
    classes: Sequence[str] = ()  # in the file's order, where it declares them
    class_ids: Mapping[str, int] = field(default_factory=dict)
    index: bool = False  # it names its pictures, rather than being named after one


@dataclass(frozen=True)
class Writer:
    """How a dataset is laid out in one format. Paths are relative to the output folder."""

    pictures: Callable[[str | None], str]  # the folder for the pictures of a split
    files: Callable[[Dataset], Iterator[tuple[str, str]]]  # path and text; the pictures are placed
    holds: Collection[str]  # of "difficult", "crowd", "area", "fractions" and "ids"
    caveat: Callable[[Dataset], str | None] = lambda _: None


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    read: Callable[[Document], Labels | None]  # None for a file of another format
    writer: Writer | None = None


def declared_size(width: Any, height: Any) -> Size | None:
    """None where the size is absent, zero or nonsense, as labelImg sometimes leaves it."""
    try:
        size = round(float(width)), round(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if min(size) > 0 else None


def is_set(flag: Any) -> bool:
    return bool(flag) and str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def lines_of(items: Iterable[str]) -> str:
    return "".join(f"{item}\n" for item in items)


def around(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float, float]:
    """The bounding box of a polygon."""
    return min(xs), min(ys), max(xs), max(ys)
