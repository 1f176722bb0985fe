"""Detections as files for other programs. Each kind is a context that gives a function to call."""

import csv
import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from onelook.api.console import log
from onelook.api.saving import ResultsFolder
from onelook.core.boxes import to_xywh
from onelook.core.files import ESCAPED, file_name, replacing, write_atomic
from onelook.darknet.published import COCO
from onelook.data.dataset import Dataset, Sample
from onelook.data.formats import FORMATS
from onelook.data.write import convert
from onelook.inference.detector import Prediction
from onelook.media.pictures import encode
from onelook.metrics.class_match import match_classes, relabel

Add = Callable[[Prediction], None]
Output = Callable[[ResultsFolder, tuple[str, ...]], AbstractContextManager[Add]]
# What a spreadsheet would run. In many countries it starts a new cell at a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))[^\S\t\r\n]*"?[=+\-@＝＋－＠]')
_COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


@contextmanager
def _text(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    with (
        replacing(path, keep_part=True) as part,
        part.open("w", 1 << 16, encoding, ESCAPED, "") as file,
    ):
        yield file


@contextmanager
def _jsonl(results: ResultsFolder, _: tuple[str, ...]) -> Iterator[Add]:
    with _text(results.reserve("detections", ".jsonl")) as file:
        yield lambda found: print(json.dumps(found.to_json(), ensure_ascii=False), file=file)


@contextmanager
def _csv(results: ResultsFolder, _: tuple[str, ...]) -> Iterator[Add]:
    def as_text(cell: str) -> str:
        return _FORMULA.sub(r"'\g<0>", cell)

    def add(found: Prediction) -> None:
        where = [as_text(str(found.source)), found.frame and found.frame.number]
        table.writerows(
            [*where, as_text(d["name"]), d["score"], *d["box"]] for d in found.detections.to_json()
        )

    with _text(results.reserve("detections", ".csv"), "utf-8-sig") as file:  # as Excel needs it
        table = csv.writer(file)
        table.writerow(["source", "frame", "name", "score", "left", "top", "right", "bottom"])
        yield add


@contextmanager
def _txt(results: ResultsFolder, _: tuple[str, ...]) -> Iterator[Add]:
    folder = results.reserve("txt").name

    def add(found: Prediction) -> None:
        path = Path(folder, results.mirrored(found.source))
        rows = zip(
            found.detections.names, found.detections.confidence, found.detections.boxes, strict=True
        )
        text = "".join(
            f"{' '.join(name.split())} {score:.9f} {' '.join(f'{v:.2f}' for v in box)}\n"
            for name, score, box in rows
        )
        if found.frame:
            target = results.folder / path / f"{found.frame.number:06}.txt"
        else:  # after a.jpg has taken a.txt, a.png takes a.png.txt
            taken = (results.folder / path.with_suffix(".txt")).exists()
            target = results.reserve(path if taken else path.with_suffix(""), ".txt")
        write_atomic(target, text)

    yield add


@contextmanager
def _coco_results(results: ResultsFolder, classes: tuple[str, ...]) -> Iterator[Add]:
    places = match_classes(classes, COCO, {}).tolist()
    is_coco = set(places) >= set(range(len(COCO)))  # then its ids are those that scorers expect
    ids = [
        _COCO_IDS[p] if is_coco and p >= 0 else 0 if is_coco else n + 1
        for n, p in enumerate(places)
    ]
    commas = iter(["["])

    def add(found: Prediction) -> None:
        path, own = results.mirrored(found.source), found.detections
        image = (
            int(path.stem) if path.stem.isdecimal() and not path.parent.name else path.as_posix()
        )
        for label, score, box in zip(
            own.labels, own.confidence.tolist(), to_xywh(own.boxes).round(2).tolist(), strict=True
        ):
            row = {"image_id": image, "category_id": ids[label], "bbox": box, "score": score}
            row |= {"file_name": path.as_posix(), "category_name": classes[label]}
            file.write(f"{next(commas, ',')}\n{json.dumps(row)}")

    with _text(results.reserve("coco-results", ".json")) as file:
        try:
            yield add
        finally:
            file.write(f"{next(commas, '')}\n]\n")


@contextmanager
def _labels(to: str, results: ResultsFolder, classes: tuple[str, ...]) -> Iterator[Add]:
    """A dataset of the pictures, model-labelled."""
    names, samples = tuple(dict.fromkeys(classes)), []
    lookup = match_classes(classes, names, {})

    def add(found: Prediction) -> None:
        truth = replace(relabel(found.detections, lookup, names), scores=None)
        whole = replace(truth, boxes=truth.boxes.round())  # labelImg reads no fractions
        samples.append(
            Sample(str(found.source), results.mirrored(found.source).as_posix(), found.size, whole)
        )

    yield add
    if samples:
        out = results.reserve(to)
        for note in convert(Dataset(out / "source", names, tuple(samples)), to, out):
            log.info(note)


def cropper(results: ResultsFolder) -> Callable[[Prediction, np.ndarray], None]:
    """Saves each box's pixels under its class, as `crops/cat/photo.jpg-1.jpg`."""
    root = results.reserve("crops").name
    folder_of = cache(lambda name: results.reserve(Path(root, file_name(name))))

    def crop(found: Prediction, pixels: np.ndarray) -> None:
        source, frame = results.mirrored(found.source), found.frame
        for number, (name, box) in enumerate(
            zip(found.detections.names, found.detections.boxes, strict=True), 1
        ):
            (left, top), (right, bottom) = (
                np.floor(box[:2]).astype(int),
                np.ceil(box[2:]).astype(int),
            )
            own = f"{source}-{frame.number:06}-{number}" if frame else f"{source}-{number}"
            with folders:
                folder = folder_of(name)
            suffix = ".png" if source.suffix.lower() == ".png" else ".jpg"
            image = Image.fromarray(pixels[top:bottom, left:right])
            write_atomic(folder / (own + suffix), encode(image, suffix, quality=95))

    folders = threading.Lock()
    return crop


FOR_PICTURES: dict[str, Output] = {
    "coco-results": _coco_results,
    **{kind.name: partial(_labels, kind.name) for kind in FORMATS if kind.writer},
}
OUTPUTS: dict[str, Output] = {"jsonl": _jsonl, "csv": _csv, "txt": _txt, **FOR_PICTURES}
