"""All the scores of one set of detections."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onelook.core.detections import Detections
from onelook.core.errors import DataError
from onelook.metrics import voc
from onelook.metrics.coco import Coco
from onelook.metrics.matches import average_precision, column


@dataclass(frozen=True, eq=False)
class Scores:
    """Each from 0 to 1. Classes without a true box are left out, as both protocols say."""

    ap: float  # COCO, IoU 0.50 to 0.95
    ap50: float
    ap75: float
    voc07: float  # 11-point
    voc: float  # all-point
    coco: dict[str, float | None]  # all 12 COCO numbers
    per_class: dict[str, dict[str, float | None]]
    curves: dict[str, np.ndarray]  # per class, precision at 101 recalls and IoU 0.5

    def to_json(self) -> dict[str, Any]:
        return {**self.coco, "voc07": self.voc07, "voc": self.voc, "per_class": self.per_class}


def score(truth: Sequence[Detections], found: Sequence[Detections]) -> Scores:
    """Score detections against the truth of the same pictures, with the same classes."""
    if not any((~picture.flag("crowd")).any() for picture in truth):
        raise DataError("The pictures to score hold no labelled object. Choose another --split.")
    coco = Coco(truth, found).scores()
    matches, once = voc.match(truth, found), np.ones((1, len(truth)), np.int64)
    table = {
        "ap": coco.precision.mean((0, 1)),
        "ap50": coco.precision[0].mean(0),
        "ap75": coco.precision[5].mean(0),
        "voc07": average_precision(matches, 11, once)[0, 0],
        "voc": average_precision(matches, None, once)[0, 0],
    }
    classes = truth[0].classes
    boxes = np.bincount(column(truth, lambda d: d.labels), minlength=len(classes))
    present = np.flatnonzero(~np.isnan(table["ap"]))
    per_class = {
        classes[i]: {key: None if np.isnan(v[i]) else float(v[i]) for key, v in table.items()}
        | {"boxes": int(boxes[i])}
        for i in present
    }
    means = {k: 0.0 if np.isnan(v).all() else float(np.nanmean(v)) for k, v in table.items()}
    curves = {classes[i]: coco.precision[0, :, i] for i in present}
    return Scores(**means, coco=coco.summary, per_class=per_class, curves=curves)
