"""The datasets of the races, and the one evaluator that scores both sides: pycocotools."""

import contextlib
import io
import json
from pathlib import Path
from typing import NamedTuple

from measure import ONELOOK, run
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import onelook


class Contest(NamedTuple):
    validate: str | None  # the split for it, if the dataset has one to spare
    scored: str
    size: int  # the peer's best
    epochs: int  # the same


CONTESTS = {
    "bccd": Contest("val", "test", 320, 30),
    "raccoon": Contest(None, "test", 256, 30),
    "aquarium": Contest("test", "val", 320, 15),
}


def copy_for_peer(data, name, scratch):
    """The dataset in Ultralytics' layout, with the scored pictures as its test split."""
    contest, folder = CONTESTS[name], Path(scratch, name).absolute()
    if not folder.exists():
        run(*ONELOOK, "data", "convert", data / name, "--to", "yolo", "--out", folder)
    # It must be given something to validate on. It chooses nothing by it, so a few will do.
    few = sorted((folder / "images" / (contest.validate or "train")).iterdir())[:16]
    (folder / "few.txt").write_text("\n".join(map(str, few)))
    index = {
        "path": str(folder),
        "train": "images/train",
        "val": "few.txt",
        "test": f"images/{contest.scored}",
        "names": onelook.load_dataset(data / name).classes,
    }
    (folder / "race.yaml").write_text(json.dumps(index))
    return folder / "race.yaml"


def scored_pictures(data, name):
    return onelook.load_dataset(data / name).split(CONTESTS[name].scored)


def rows_of(detector, samples):
    """onelook's detections, as COCO results that name their picture by its stem."""
    found = detector.stream([sample.file for sample in samples], conf=0.001)
    return [
        {"image_id": sample.stem, "category_id": label + 1, "bbox": _xywh(box), "score": score}
        for sample, f in zip(samples, (each.detections for each in found), strict=True)
        for box, label, score in zip(f.boxes, f.labels.tolist(), f.scores.tolist(), strict=True)
    ]


def ap(samples, rows):
    ids = {sample.stem: number for number, sample in enumerate(samples)}
    boxes = [
        {"image_id": ids[sample.stem], "category_id": label + 1, "bbox": _xywh(box), "iscrowd": 0}
        for sample in samples
        for box, label in zip(sample.truth.boxes, sample.truth.labels.tolist(), strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": number} for number in ids.values()],
        "categories": [{"id": label} for label in {box["category_id"] for box in boxes}],
        "annotations": [
            box | {"id": number, "area": box["bbox"][2] * box["bbox"][3]}
            for number, box in enumerate(boxes, 1)
        ],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        found = truth.loadRes([row | {"image_id": ids[str(row["image_id"])]} for row in rows])
        judge = COCOeval(truth, found, "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return float(judge.stats[0])


def _xywh(box):
    left, top, right, bottom = box.tolist()
    return [left, top, right - left, bottom - top]
