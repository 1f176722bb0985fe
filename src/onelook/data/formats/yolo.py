"""YOLO txt: `class cx cy w h`, each from 0 to 1, or a class and a polygon."""

from collections.abc import Iterator

import yaml

from onelook.data.dataset import Dataset, Sample
from onelook.data.document import Document
from onelook.data.records import BadRow, Format, Labels, Record, Row, Writer, around, lines_of

_LARGEST = 2.0  # a normalised box may overhang the edge, but not by a whole picture


def read(document: Document) -> Labels | None:
    rows = [_row(line, number) for number, line in rows_in(document)]
    unreadable = (isinstance(row, BadRow) and row.kind == "unreadable-box" for row in rows)
    if document.lines and all(unreadable):
        return None
    return Labels([Record(document.stem, rows, normalised=True)])


def rows_in(document: Document) -> list[tuple[int, str]]:
    return [pair for pair in document.lines if not pair[1].startswith("#")]


def _row(line: str, number: int) -> Row | BadRow:
    try:
        label, x, y, width, height, *more = map(float, line.split())
    except ValueError:
        return BadRow("unreadable-box", f"{line[:60]!r} is not `class cx cy w h`", number)
    largest = max(x, y, width, height, *more) if more else max(x, y, width, height)
    if len(more) >= 2 and len(more) % 2 == 0:
        corners = around((x, width, *more[::2]), (y, height, *more[1::2]))
    elif not more or (len(more) == 1 and largest <= 1):  # a model adds its score
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    else:
        return BadRow("unreadable-box", f"{line[:60]!r} is neither a box nor a polygon", number)
    if not label.is_integer():
        return BadRow("unreadable-box", f"the class {label} is not a whole number", number)
    if largest > _LARGEST:
        detail = (
            f"{largest:g} looks like pixels, but YOLO values run from 0 to 1; "
            "divide them by the picture's width and height"
        )
        return BadRow("pixel-values", detail, number)
    return Row(int(label), corners, number)


def files(dataset: Dataset) -> Iterator[tuple[str, str]]:
    for split, samples in dataset.by_split().items():
        folder = f"labels/{split or 'unsplit'}"
        yield f"{folder}/classes.txt", lines_of(dataset.classes)  # labelImg looks for it here
        for sample in samples:
            yield f"{folder}/{sample.stem}.txt", to_text(sample)
    folders = {name: _pictures(split) for name, split in _roles(dataset).items()}
    settings = {**folders, "names": dict(enumerate(dataset.classes))}
    yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)


def to_text(sample: Sample) -> str:
    width, height = sample.size
    return lines_of(
        f"{label} {(x1 + x2) / 2 / width:.7f} {(y1 + y2) / 2 / height:.7f} "
        f"{(x2 - x1) / width:.7f} {(y2 - y1) / height:.7f}"
        for label, (x1, y1, x2, y2) in zip(
            sample.truth.labels, sample.truth.boxes.tolist(), strict=True
        )
    )


def _pictures(split: str | None) -> str:
    return f"images/{split or 'unsplit'}"


def _roles(dataset: Dataset) -> dict[str, str | None]:
    """The split behind each key of data.yaml. Ultralytics insists on `train` and `val`."""
    present = list(dataset.by_split())
    train = next(split for split in ("train", None, "val", "test") if split in present)
    val = next(split for split in ("val", "test", train) if split in present)
    return {"train": train, "val": val} | ({"test": "test"} if "test" in present else {})


def _caveat(dataset: Dataset) -> str | None:
    borrowed = [f"{key} points at {_pictures(s)}" for key, s in _roles(dataset).items() if key != s]
    if None in dataset.by_split() and None not in _roles(dataset).values():
        return f"data.yaml does not list {_pictures(None)}, as those pictures are in no split."
    if not borrowed:
        return None
    return (
        f"data.yaml needs both train and val, so {' and '.join(borrowed)}. For honest scores in "
        "other trainers, run `onelook data split` first and convert its folder."
    )


WRITER = Writer(_pictures, files, {"fractions"}, _caveat)
FORMAT = Format("yolo", ".txt", read, writer=WRITER)
