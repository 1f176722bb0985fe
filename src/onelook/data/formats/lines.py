"""Line lists: `path x1,y1,x2,y2,class ...` in pixels, a picture a line."""

import re
from collections.abc import Iterator

import numpy as np

from onelook.data.dataset import Dataset, Sample
from onelook.data.document import Document
from onelook.data.records import BadRow, Format, Labels, Record, Row, Writer, lines_of

_BOX = re.compile(r"(?:[-+.\deE]+,){4}\d{1,9}")
# A path may hold spaces, so it ends only where numbers with commas begin.
_FIRST_BOX = re.compile(r"\s(?=-?[\d.]+,-?[\d.]+,)")


def read(document: Document) -> Labels | None:
    # Without any box, a file is a plain list of pictures, unless it is the one that we write.
    boxes = (_BOX.fullmatch(line.split()[-1]) for _, line in document.lines)
    if not any(boxes) and document.stem != "unsplit":
        return None
    return Labels((_record(line, number) for number, line in document.lines), index=True)


def _record(line: str, number: int) -> Record:
    path, *boxes = _FIRST_BOX.split(line, maxsplit=1)
    return Record(path.strip().strip('"'), [_row(box, number) for box in "".join(boxes).split()])


def _row(box: str, number: int) -> Row | BadRow:
    if not _BOX.fullmatch(box):
        return BadRow("unreadable-box", f"{box[:60]!r} is not `x1,y1,x2,y2,class`", number)
    *corners, label = box.split(",")
    return Row(int(label), corners, number)


def files(dataset: Dataset) -> Iterator[tuple[str, str]]:
    yield "classes.txt", lines_of(dataset.classes)
    for split, samples in dataset.by_split().items():
        yield f"{split or 'unsplit'}.txt", lines_of(map(_line, samples))


def _line(sample: Sample) -> str:
    # Whole pixels, as the scripts that read these lists use `int`; and no box rounds to nothing.
    corners = sample.truth.boxes.round().astype(int)
    corners[:, :2] = np.minimum(corners[:, :2], np.subtract(sample.size, 1))
    corners[:, 2:] = np.maximum(corners[:, 2:], corners[:, :2] + 1)
    rows = np.column_stack([corners, sample.truth.labels]).tolist()
    return " ".join([sample.name, *(",".join(map(str, row)) for row in rows)])


FORMAT = Format("lines", ".txt", read, writer=Writer(lambda _: "images", files, ()))
