"""From boxes as written to boxes that hold: upright, ordered, inside the picture, each once."""

from collections.abc import Callable, Sequence
from math import isfinite, nan

from onelook.core.boxes import Size
from onelook.data.names import tidy
from onelook.data.naming import Naming
from onelook.data.problems import Action
from onelook.data.records import BadRow, Record, Row
from onelook.media.pictures import UPRIGHT, picture_turn

Corners = tuple[float, float, float, float]
Parsed = tuple[str, Corners] | BadRow
# Name, corners, difficult, crowd, area, and its place among the record's rows.
Box = tuple[str, Corners, bool, bool, float | None, int]
Report = Callable[[str, Action, str, int | None, int], None]  # kind, action, detail, line, boxes
MOST_BOXES = 10_000  # in a picture, as matching them costs their square
_MOST_UNNAMED = 10_000  # class ids, where no list says how many there are
_ROUNDING = 0.5  # pixels; so small an overhang is clipped without a word


def repair(
    record: Record, picture: str, size: Size, naming: Naming, folder: str, report: Report
) -> list[Box] | None:
    """The usable boxes of a record from `folder`, with every change reported.

    None if no row could be understood: the picture holds objects, so it is no background.
    """
    if len(record.rows) > MOST_BOXES:
        detail = f"it has over {MOST_BOXES:,} boxes, the limit for a picture; cut it into tiles"
        report("too-many-boxes", "skipped", detail, None, len(record.rows))
        return None
    rows = [row if isinstance(row, BadRow) else _parse(row, naming, folder) for row in record.rows]
    move, wanted = _mapping(record, rows, picture, size, report), naming.wanted
    boxes: dict[tuple[str, Corners], Box] = {}
    understood = not record.rows
    for position, (row, parsed) in enumerate(zip(record.rows, rows, strict=True)):
        if isinstance(parsed, BadRow):
            report(parsed.kind, "dropped", parsed.detail, row.line, 1)
            continue
        assert isinstance(row, Row)
        understood, (name, corners), change = True, parsed, None
        x1, y1, x2, y2 = corners = move(corners) if move else corners
        if not (0 <= x1 < x2 <= size[0] and 0 <= y1 < y2 <= size[1]):
            corners, change = _inside(corners, size)
        if wanted is not None and name not in wanted:
            change = "class-not-chosen", "dropped", "is not of a class in --classes"
        elif (name, corners) in boxes:
            change = "repeated-box", "dropped", "is there twice"
        if change:
            report(change[0], change[1], f"a box of {name!r} {change[2]}", row.line, 1)
        if not change or change[1] != "dropped":
            boxes[name, corners] = (
                name,
                corners,
                row.difficult,
                row.crowd,
                None if move else row.area,
                position,
            )
    return list(boxes.values()) if understood else None


def _parse(row: Row, naming: Naming, folder: str) -> Parsed:
    name, (x1, y1, x2, y2) = row.name, row.corners
    try:
        x1, y1, x2, y2 = float(x1), float(y1), float(x2), float(y2)
    except (TypeError, ValueError):
        x1 = x2 = y1 = y2 = nan
    if not isfinite(x1 + y1 + x2 + y2):
        return BadRow("unreadable-box", f"the corners {row.corners} are not 4 numbers")
    if isinstance(name, str):
        name = tidy(name)
        return (name, (x1, y1, x2, y2)) if name else BadRow("unreadable-box", "a box has no class")
    names, source = naming.ids_in(folder)
    if 0 <= name < (_MOST_UNNAMED if names is None else len(names)):
        return str(name) if names is None else names[name], (x1, y1, x2, y2)
    detail = (
        f"class id {name} is not in {source}, which has {len(names or ())} names; labelImg "
        "rewrites that file on each save, so restore the full list, or give it as --classes"
    )
    return BadRow("unknown-class", detail)


def _inside(corners: Corners, size: Size) -> tuple[Corners, tuple[str, Action, str] | None]:
    """The corners ordered and clipped, and the change to report, if any."""
    (x1, y1, x2, y2), (width, height) = corners, size
    swapped = x1 > x2 or y1 > y2
    (x1, x2), (y1, y2) = sorted((x1, x2)), sorted((y1, y2))
    clipped = (max(x1, 0), max(y1, 0), min(x2, width), min(y2, height))
    if x1 == x2 or y1 == y2:
        return clipped, ("zero-area", "dropped", "has no area")
    if clipped[0] >= clipped[2] or clipped[1] >= clipped[3]:
        return clipped, ("outside", "dropped", f"lies outside the {width}×{height} picture")
    if swapped:
        return clipped, ("swapped-corners", "repaired", "had its corners swapped")
    if max(-x1, -y1, x2 - width, y2 - height) > _ROUNDING:
        return clipped, ("past-edge", "repaired", "went past the edge and was clipped")
    return clipped, None


def _mapping(
    record: Record, rows: Sequence[Parsed], picture: str, size: Size, report: Report
) -> Callable[[Corners], Corners] | None:
    """How the written corners become pixels of the upright picture; None if they already are."""
    width, height = size
    if record.normalised:
        return lambda c: (c[0] * width, c[1] * height, c[2] * width, c[3] * height)
    if record.size is None or record.size == size or not record.rows:
        return None
    was = f"it declares {record.size[0]}×{record.size[1]} for a {width}×{height} picture"
    turn = picture_turn(picture) if record.size == (height, width) else UPRIGHT
    if turn[0]:
        report("exif-turned", "noted", f"{was}; its boxes were turned with the photo", None, 0)
        return lambda c: _turned(c, size, mirror=turn[1], flip=turn[2])
    x, y = width / record.size[0], height / record.size[1]
    # A like shape means a picture resized after labelling, unless the boxes belie the size.
    if abs(x / y - 1) < 0.01 and _all_within(rows, record.size):
        report("resized-picture", "noted", f"{was}; its boxes were scaled to fit", None, 0)
        return lambda c: (c[0] * x, c[1] * y, c[2] * x, c[3] * y)
    report("wrong-size", "noted", f"{was}; its boxes are used as written, so check them", None, 0)
    return None


def _turned(corners: Corners, size: Size, mirror: bool, flip: bool) -> Corners:
    y1, x1, y2, x2 = corners
    x1, x2 = (size[0] - x2, size[0] - x1) if mirror else (x1, x2)
    y1, y2 = (size[1] - y2, size[1] - y1) if flip else (y1, y2)
    return x1, y1, x2, y2


def _all_within(rows: Sequence[Parsed], size: Size) -> bool:
    corners = (row[1] for row in rows if not isinstance(row, BadRow))
    return all(c[2] <= size[0] + 1 and c[3] <= size[1] + 1 for c in corners)
