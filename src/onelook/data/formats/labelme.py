"""LabelMe JSON, a file a picture. Each rectangle, polygon, mask or circle gives a box."""

import math
from typing import Any

from onelook.data.document import Document
from onelook.data.names import own_name
from onelook.data.records import BadRow, Format, Labels, Record, Row, around, declared_size, is_set


def read(document: Document) -> Labels | None:
    content = document.json
    if not isinstance(content, dict) or not isinstance(content.get("shapes"), list):
        return None
    picture = own_name(document.stem, str(content.get("imagePath", "")))
    size = declared_size(content.get("imageWidth"), content.get("imageHeight"))
    return Labels([Record(picture, [_row(shape) for shape in content["shapes"]], size)])


def _row(shape: dict[str, Any]) -> Row | BadRow:
    name, kind = str(shape.get("label") or ""), shape.get("shape_type") or "polygon"
    if kind in ("point", "points", "line", "linestrip"):
        return BadRow("not-a-box", f"{name!r} is a {kind}, which has no box")
    try:
        points = [(float(x), float(y)) for x, y in shape["points"]]
        if kind == "circle":  # its centre, and a point on its rim
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        corners = around(*zip(*points, strict=True))
    except (KeyError, IndexError, TypeError, ValueError):
        return BadRow("unreadable-box", f"the points of {name!r} are not pairs of numbers")
    difficult = shape.get("difficult") or (shape.get("flags") or {}).get("difficult")
    return Row(name, corners, difficult=is_set(difficult))


FORMAT = Format("labelme", ".json", read)
