"""COCO JSON: images, categories, and annotations with `bbox` as x, y, width, height."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from onelook.core.boxes import to_xywh
from onelook.core.detections import Detections
from onelook.data.dataset import Dataset
from onelook.data.document import Document
from onelook.data.records import BadRow, Format, Labels, Record, Row, Writer, declared_size, is_set


def read(document: Document) -> Labels | None:
    content = document.json
    if not isinstance(content, dict) or not {"images", "annotations", "categories"} <= set(content):
        return None
    categories = sorted(content["categories"], key=lambda category: int(category["id"]))
    names = {str(_id(category["id"])): str(category["name"]).strip() for category in categories}
    # Roboflow adds a category 0, the parent of the others, which no box uses.
    parents = {category.get("supercategory") for category in categories}
    used = {str(_id(item.get("category_id"))) for item in content["annotations"]}
    if "0" not in used and (names.get("0") in parents or "background" in names.get("0", "")):
        names.pop("0", None)
    ids = {name: int(id_) for id_, name in names.items()}
    return Labels(_records(content, names), list(ids), ids, index=True)


def _id(value: Any) -> Any:
    """Ids that have been through pandas are often floats."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _records(content: dict[str, Any], names: dict[str, str]) -> Iterator[Record]:
    by_image = defaultdict(list)
    for item in content["annotations"]:
        by_image[str(_id(item.get("image_id")))].append(item)
    for image in content["images"]:
        rows = [_row(item, names) for item in by_image.pop(str(_id(image["id"])), ())]
        size = declared_size(image.get("width"), image.get("height"))
        yield Record(str(image["file_name"]), rows, size, id=_id(image["id"]))
    for image_id, items in by_image.items():
        yield Record(f"image id {image_id}", [_row(item, names) for item in items])


def _row(item: dict[str, Any], names: dict[str, str]) -> Row | BadRow:
    name = names.get(str(_id(item.get("category_id"))))
    if name is None:
        detail = f"annotation {item.get('id')}: no category has the id {item.get('category_id')}"
        return BadRow("unknown-class", detail)
    try:
        x, y, width, height = map(float, item["bbox"])
        area = float(item.get("area") or 0) or None
    except (KeyError, TypeError, ValueError):
        return BadRow("unreadable-box", f"annotation {item.get('id')} has no bbox of 4 numbers")
    corners = (x, y, x + width, y + height)
    return Row(
        name, corners, None, is_set(item.get("difficult")), is_set(item.get("iscrowd")), area
    )


def category_ids(dataset: Dataset) -> dict[str, int]:
    """Each class's own id where it has one; otherwise they count from 1."""
    unused = itertools.count(max(dataset.class_ids.values(), default=0) + 1)
    ids: dict[int, str] = {}
    for name in dataset.classes:
        own = dataset.class_ids.get(name)
        ids[next(unused) if own is None or own in ids else own] = name
    return {name: id_ for id_, name in ids.items()}


def files(dataset: Dataset) -> Iterator[tuple[str, str]]:
    ids = category_ids(dataset)
    for split, samples in dataset.by_split().items():
        own = [sample.id for sample in samples]
        image_ids = own if None not in own and len(set(own)) == len(own) else range(1, len(own) + 1)
        images, annotations = [], list[dict[str, Any]]()
        for image_id, sample in zip(image_ids, samples, strict=True):
            name, (width, height) = sample.name.rpartition("/")[2], sample.size
            images.append({"id": image_id, "file_name": name, "width": width, "height": height})
            for fields in _annotations(sample.truth, ids):
                annotations.append({"id": len(annotations) + 1, "image_id": image_id, **fields})
        content = {
            "info": {},
            "licenses": [],
            "categories": [{"id": id_, "name": name} for name, id_ in ids.items()],
            "images": images,
            "annotations": annotations,
        }
        # ASCII with escapes, because pycocotools opens it in the system's code page.
        yield f"annotations/instances_{split or 'unsplit'}.json", json.dumps(content)


def _annotations(truth: Detections, ids: dict[str, int]) -> Iterator[dict[str, Any]]:
    boxes, areas = to_xywh(truth.boxes).round(3).tolist(), truth.object_areas().tolist()
    flags = zip(truth.flag("crowd").tolist(), truth.flag("difficult").tolist(), strict=True)
    for name, box, area, (crowd, difficult) in zip(truth.names, boxes, areas, flags, strict=True):
        fields = {"category_id": ids[name], "bbox": box, "area": area, "iscrowd": int(crowd)}
        yield fields | ({"difficult": 1} if difficult else {})


_HOLDS = {"difficult", "crowd", "area", "fractions", "ids"}
WRITER = Writer(lambda split: f"images/{split or 'unsplit'}", files, _HOLDS)
FORMAT = Format("coco", ".json", read, writer=WRITER)
