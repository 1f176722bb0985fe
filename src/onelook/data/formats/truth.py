"""A txt file a picture, as mAP scripts take it: `name left top right bottom [difficult]`."""

import re

from onelook.data.document import Document
from onelook.data.records import BadRow, Format, Labels, Record, Row

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")


def read(document: Document) -> Labels | None:
    if not document.lines:
        return None
    rows = [_row(line, number) for number, line in document.lines]
    names = [str(row.name) for row in rows if isinstance(row, Row)]
    # A number for a name is YOLO's class id.
    if not names or all(map(_NUMBER.fullmatch, names)):
        return None
    # With a score after the name, these are a model's detections, and no labels.
    if all(_is_score(name.split()[-1]) for name in names):
        return Labels([])
    return Labels([Record(document.stem, rows)])


def _row(line: str, number: int) -> Row | BadRow:
    text = line.removesuffix("difficult")
    fields = text.rsplit(maxsplit=4)
    if len(fields) < 5 or not all(map(_NUMBER.fullmatch, fields[1:])):
        return BadRow(
            "unreadable-box", f"{line[:60]!r} is not `name left top right bottom`", number
        )
    return Row(fields[0], fields[1:], number, difficult=text != line)


def _is_score(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word)) and not word.isdecimal() and 0 <= float(word) <= 1


FORMAT = Format("truth", ".txt", read)
