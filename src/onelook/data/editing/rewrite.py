"""A label file's text with edited boxes. All else in it stays, known to us or not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from lxml import etree

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.data.dataset import Sample
from onelook.data.document import Document
from onelook.data.formats import voc, yolo

_MOVED = 0.01  # pixels


@dataclass(frozen=True)
class Edited:
    name: str
    box: tuple[float, float, float, float]
    difficult: bool = False
    row: int | None = None  # its place among the file's boxes; None for a new one


def rewrite_voc(
    document: Document, size: Size, before: Mapping[int, Edited], after: Sequence[Edited]
) -> str:
    """`before` are the boxes that the file gave. Rows that gave none are left as they are."""
    root = document.xml
    objects = list(root.iterchildren("object"))
    for row in before.keys() - {box.row for box in after}:
        root.remove(objects[row])
    for box in after:
        if box.row is None:
            root.append(voc.to_object(box.name, box.box, box.difficult))
            continue
        item, old = objects[box.row], before[box.row]
        if box.name != old.name:
            _set(item, "name", box.name)
        if box.difficult != old.difficult:
            _set(item, "difficult", str(int(box.difficult)))
        # All as shown, since the file may have counted them in another size or orientation.
        for tag, value in zip(voc.CORNERS, box.box, strict=True):
            if abs(float(item.findtext(f"bndbox/{tag}")) - value) > _MOVED:
                _set(item.find("bndbox"), tag, voc.coordinate(value))
    declared = (
        root.find("size") if root.find("size") is not None else etree.SubElement(root, "size")
    )
    for tag, side in zip(("width", "height"), size, strict=True):
        _set(declared, tag, str(side))
    etree.indent(root, "\t")
    return etree.tostring(root.getroottree(), encoding="unicode") + "\n"


def rewrite_yolo(
    document: Document,
    size: Size,
    before: Mapping[int, Edited],
    after: Sequence[Edited],
    classes: Sequence[str],
) -> str:
    """A polygon stays one unless its box is moved."""
    lines = dict(enumerate(document.text.splitlines(), 1))
    numbers = [number for number, _ in yolo.rows_in(document)]
    for row in before.keys() - {box.row for box in after}:
        del lines[numbers[row]]
    added = []
    for box in after:
        truth = Detections(np.array(box.box), np.array([classes.index(box.name)]), tuple(classes))
        label, place = yolo.to_text(Sample("", "", size, truth)).strip().split(maxsplit=1)
        if box.row is None:
            added.append(f"{label} {place}")
            continue
        old, number = before[box.row], numbers[box.row]
        moved = abs(np.subtract(old.box, box.box)).max() > _MOVED
        if moved or box.name != old.name:
            own_label, own_place = lines[number].split(maxsplit=1)
            lines[number] = (
                f"{own_label if box.name == old.name else label} {place if moved else own_place}"
            )
    return "".join(f"{line}\n" for line in [*lines.values(), *added])


def _set(parent: Any, tag: str, text: str) -> None:
    child = parent.find(tag)
    (etree.SubElement(parent, tag) if child is None else child).text = text
