"""Greedy suppression of overlapping boxes, and averaging them."""

import cv2
import numpy as np

from onelook.core import boxes as geometry

_FEW = 200  # boxes
_ROWS = 128  # boxes compared with all later ones at once


def nms(
    boxes: np.ndarray, labels: np.ndarray, iou: float, enough: int, distance: float | None = None
) -> np.ndarray:
    """Within each class, of boxes given best first. With `distance`, it is DIoU-NMS.

    Gives the indices that stay: all of them, or at least the first `enough`.
    """
    # A box's fate depends only on better ones, so the best few often settle it.
    if len(boxes) > 3 * enough:
        early = nms(boxes[: 3 * enough], labels[: 3 * enough], iou, enough, distance)
        if len(early) >= enough:
            return early
    if distance is not None:
        order = np.argsort(labels, kind="stable")
        return np.sort(order[_by_distance(boxes[order], labels[order], iou, distance)])
    xywh, ranks = geometry.to_xywh(boxes), np.arange(len(boxes), 0, -1, dtype=np.float32)
    if len(boxes) <= _FEW:  # one call, though it compares boxes of different classes too
        return np.asarray(cv2.dnn.NMSBoxesBatched(xywh, ranks, labels, 0, iou), int)  # type: ignore[arg-type]
    stays = np.zeros(len(boxes), bool)
    for label in set(labels.tolist()):
        mine = np.flatnonzero(labels == label)
        stays[mine[cv2.dnn.NMSBoxes(xywh[mine], ranks[mine], 0, iou)]] = True  # type: ignore[arg-type]
    return np.flatnonzero(stays)


def voted(
    boxes: np.ndarray, labels: np.ndarray, scores: np.ndarray, kept: np.ndarray, iou: float
) -> np.ndarray:
    """Each kept box as the mean of those of its class on it. The first `len(scores)` boxes vote.

    Neighbouring cells err in different ways, so their mean lies nearer the object than the best
    of them does (Gidaris and Komodakis, 2015).
    """
    own, voters = boxes[kept], boxes[: len(scores)]
    near = (geometry.iou(own, voters) > iou) & (labels[kept, None] == labels[: len(scores)])
    weights = near * np.square(scores, dtype=float)  # doubles, so that no mean rounds past an edge
    total = weights.sum(1, keepdims=True)
    # Not a matrix product, which would wake a pool of threads.
    return np.divide(np.einsum("kv,vc->kc", weights, voters), total, own, where=total > 0)


def _by_distance(boxes: np.ndarray, labels: np.ndarray, iou: float, power: float) -> np.ndarray:
    """Which stay, of boxes in order of class. Two whose centres lie apart may overlap more."""
    stays = np.ones(len(boxes), bool)
    for start in range(0, len(boxes), _ROWS):
        end = np.searchsorted(labels, labels[start : start + _ROWS][-1], "right")
        later = start + np.flatnonzero(stays[start:end])
        rows = later[later < start + _ROWS]
        overlaps = geometry.iou(boxes[rows], boxes[later])
        i, j = np.nonzero((overlaps > iou) & (labels[rows, None] == labels[later]))
        a, b = boxes[rows[i]], boxes[later[j]]
        apart = (a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]) / 2
        diagonal = np.maximum(a[:, 2:], b[:, 2:]) - np.minimum(a[:, :2], b[:, :2])
        penalty = ((apart**2).sum(1) / (diagonal**2).sum(1)) ** power
        hit = (overlaps[i, j] - penalty > iou) & (i < j)
        for better, beaten in zip(rows[i[hit]].tolist(), later[j[hit]].tolist(), strict=True):
            if stays[better]:
                stays[beaten] = False
    return stays
