"""Pascal VOC XML, as labelImg saves it. Coordinates are taken as written."""

from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree
from lxml.builder import E

from onelook.data.dataset import Dataset, Sample
from onelook.data.document import Document
from onelook.data.names import own_name
from onelook.data.records import (
    BadRow,
    Format,
    Labels,
    Record,
    Row,
    Writer,
    declared_size,
    is_set,
    lines_of,
)

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(document: Document) -> Labels | None:
    root = document.xml
    if root.tag != "annotation":
        return None
    picture = own_name(document.stem, root.findtext("filename", ""))
    declared = {side.tag: side.text for size in root.iterchildren("size") for side in size}
    size = declared_size(declared.get("width"), declared.get("height"))
    return Labels([Record(picture, [_row(item) for item in root.iterchildren("object")], size)])


def _row(item: Any) -> Row | BadRow:
    fields = {child.tag: child for child in item}  # direct children: a <part> has its own box
    if "name" not in fields or "bndbox" not in fields:
        return BadRow("unreadable-box", "an <object> lacks <name> or <bndbox>", item.sourceline)
    box = {child.tag: child.text for child in fields["bndbox"]}
    difficult = "difficult" in fields and is_set(fields["difficult"].text)
    return Row(fields["name"].text or "", [box.get(k) for k in CORNERS], item.sourceline, difficult)


def files(dataset: Dataset) -> Iterator[tuple[str, str]]:
    yield "classes.txt", lines_of(dataset.classes)
    for split, samples in dataset.by_split().items():
        if split:
            yield f"ImageSets/Main/{split}.txt", lines_of(sample.stem for sample in samples)
    for sample in dataset.samples:
        yield f"Annotations/{sample.stem}.xml", to_xml(sample)


def to_xml(sample: Sample) -> str:
    truth, (width, height) = sample.truth, sample.size
    # Like a crowd, a difficult box is neither to be found nor held against a detector.
    flags = truth.flag("difficult") | truth.flag("crowd")
    objects = map(to_object, truth.names, truth.boxes.tolist(), flags)
    folder, _, name = sample.name.rpartition("/")
    size = E.size(E.width(str(width)), E.height(str(height)), E.depth("3"))
    root = E.annotation(E.folder(folder), E.filename(name), size, E.segmented("0"), *objects)
    return etree.tostring(root, encoding="unicode", pretty_print=True)


def to_object(name: str, box: Sequence[float], difficult: bool) -> Any:
    corners = (E(tag, coordinate(value)) for tag, value in zip(CORNERS, box, strict=True))
    flag = E.difficult(str(int(difficult)))
    return E.object(E.name(name), E.pose("Unspecified"), E.truncated("0"), flag, E.bndbox(*corners))


def coordinate(value: float) -> str:
    return f"{round(value, 3):.9g}"


def _caveat(dataset: Dataset) -> str | None:
    crowded = any(sample.truth.flag("crowd").any() for sample in dataset.samples)
    return "Crowd boxes are marked difficult, which VOC also ignores." if crowded else None


WRITER = Writer(lambda _: "JPEGImages", files, {"difficult", "fractions"}, _caveat)
FORMAT = Format("voc", ".xml", read, writer=WRITER)
