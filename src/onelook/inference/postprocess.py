"""From a network's candidates to detections, for every runtime and for training."""

from collections.abc import Sequence

import cv2
import numpy as np

from onelook.core.boxes import sides, to_xywh
from onelook.core.detections import Detections
from onelook.core.spec import ModelSpec
from onelook.data.dataset import Sample
from onelook.media.resize import Input

SCORING_THRESHOLD = 0.001  # AP needs the whole precision-recall curve
_CANDIDATES_EACH = 10  # taken into NMS for each detection allowed out of it


def scoring_limit(samples: Sequence[Sample]) -> int:
    """Detections to keep from each picture: the usual 300, or more for crowded pictures."""
    return max(300, 2 * max(len(sample.truth) for sample in samples))


def postprocess(
    boxes: np.ndarray,  # (A, 4) xyxy in input pixels
    scores: np.ndarray,  # (A, C)
    source: Input,
    spec: ModelSpec,
    limit: int,
) -> Detections:
    """At most `limit` detections in source pixels, best first. A box may have several classes."""
    flat = scores.ravel()
    picked = np.flatnonzero(flat >= spec.threshold)
    if len(picked) > (most := limit * _CANDIDATES_EACH):
        picked = picked[np.argpartition(-flat[picked], most)[:most]]
    picked = picked[np.argsort(-flat[picked], kind="stable")]
    rows, labels = np.divmod(picked, scores.shape[1])
    boxes = source.to_source(boxes[rows])
    keep = np.flatnonzero((sides(boxes) > 0).all(1))  # a box in the padding has no area left
    if spec.nms_iou is not None:
        keep = keep[nms(boxes[keep], labels[keep], spec.nms_iou, limit)]
    keep = keep[:limit]
    return Detections(boxes[keep], labels[keep], spec.classes, flat[picked[keep]])


def nms(boxes: np.ndarray, labels: np.ndarray, iou: float, enough: int) -> np.ndarray:
    """Greedy suppression within each class, of boxes given best first.

    Gives the indices that stay: all of them, or at least the first `enough`.
    """
    # A box's fate depends only on better ones, so the best few often settle it.
    if len(boxes) > 3 * enough:
        early = nms(boxes[: 3 * enough], labels[: 3 * enough], iou, enough)
        if len(early) >= enough:
            return early
    xywh, ranks = to_xywh(boxes), np.arange(len(boxes), 0, -1, dtype=np.float32)
    stays = np.zeros(len(boxes), bool)
    for label in set(labels.tolist()):
        mine = np.flatnonzero(labels == label)
        stays[mine[cv2.dnn.NMSBoxes(xywh[mine], ranks[mine], 0, iou)]] = True  # type: ignore[arg-type]
    return np.flatnonzero(stays)
