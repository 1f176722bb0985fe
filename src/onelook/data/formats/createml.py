"""CreateML JSON, labelImg's third format: boxes by their centre and size, in pixels."""

from typing import Any

from onelook.data.document import Document
from onelook.data.names import own_name
from onelook.data.records import Format, Labels, Record, Row


def read(document: Document) -> Labels | None:
    items = document.json
    if not (isinstance(items, list) and items and isinstance(items[0], dict)):
        return None
    if not {"image", "annotations"} <= items[0].keys():
        return None
    records = [Record(str(item["image"]), list(map(_row, item["annotations"]))) for item in items]
    if len(records) == 1:  # as labelImg saves it, a file a picture
        records[0].picture = own_name(document.stem, records[0].picture)
    return Labels(records, index=len(records) > 1)


def _row(item: dict[str, Any]) -> Row:
    x, y, width, height = (float(item["coordinates"][key]) for key in ("x", "y", "width", "height"))
    return Row(str(item["label"]), (x - width / 2, y - height / 2, x + width / 2, y + height / 2))


FORMAT = Format("createml", ".json", read)
