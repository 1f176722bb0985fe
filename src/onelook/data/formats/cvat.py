"""CVAT for images 1.1: one XML file. Each box, polygon, ellipse or mask gives a box."""

import math
from typing import Any

from onelook.core.errors import DataError
from onelook.data.dataset import SPLIT_SPELLINGS
from onelook.data.document import Document
from onelook.data.records import BadRow, Format, Labels, Record, Row, around, declared_size, is_set


def read(document: Document) -> Labels | None:
    root = document.xml
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise DataError("it holds video tracks; export it again as `CVAT for images`")
    classes = [(name.text or "").strip() for name in root.iterfind("meta//labels/label/name")]
    return Labels(map(_record, root.iterchildren("image")), classes, index=True)


def _record(image: Any) -> Record:
    rows = [_row(shape) for shape in image.iterchildren("*") if shape.tag != "tag"]
    size = declared_size(image.get("width"), image.get("height"))
    split = SPLIT_SPELLINGS.get(image.get("subset", "").lower())
    return Record(image.get("name", ""), rows, size, split=split)


def _row(shape: Any) -> Row | BadRow:
    name, line = shape.get("label", ""), shape.sourceline
    if shape.tag not in ("box", "polygon", "ellipse", "mask"):
        return BadRow("not-a-box", f"{name!r} is a {shape.tag}, which has no box", line)
    try:
        corners = _corners(shape)
    except (TypeError, ValueError):
        return BadRow("unreadable-box", f"the {shape.tag} of {name!r} lacks a coordinate", line)
    flags = {item.get("name"): is_set(item.text) for item in shape.iterchildren("attribute")}
    return Row(name, corners, line, flags.get("difficult", False), flags.get("iscrowd", False))


def _corners(shape: Any) -> tuple[float, float, float, float]:
    def numbers(*names: str) -> list[float]:
        return [float(shape.get(name)) for name in names]

    if shape.tag == "polygon":
        points = [map(float, point.split(",")) for point in shape.get("points", "").split(";")]
        return around(*zip(*points, strict=True))
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    angle = math.radians(float(shape.get("rotation", 0)))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    else:
        x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
        if not angle:
            return x1, y1, x2, y2
        x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
        across, down = a * cos + b * sin, a * sin + b * cos
    return x - across, y - down, x + across, y + down


FORMAT = Format("cvat", ".xml", read)
