"""The Pascal VOC protocol at IoU 0.5. Difficult boxes are ignored, and crowds with them."""

from collections.abc import Sequence

import numpy as np

from onelook.core.boxes import iou
from onelook.core.detections import Detections
from onelook.metrics.matches import Matches, column

_DEVKIT_PIXEL = np.array([0.0, 0.0, 1.0, 1.0])  # its corners are inclusive
_AT_ONCE = 1000  # detections, so that a crowded picture's overlaps fit in memory


def match(truth: Sequence[Detections], found: Sequence[Detections]) -> Matches:
    best, start = [], 0
    for true, detected in zip(truth, found, strict=True):
        best.append(_best_overlap(true, detected, start))
        start += len(true)
    wanted = np.concatenate(best)
    counted = ~column(truth, lambda d: d.flag("difficult") | d.flag("crowd"))
    # A true box goes to the highest score that wants it. The others do not get a second choice.
    order = np.argsort(-column(found, lambda d: d.confidence), kind="stable")
    winners = order[np.unique(wanted[order], return_index=True)[1]]
    claims = np.full_like(wanted, -1)
    claims[winners] = wanted[winners]
    ignored = np.append(~counted, False)[wanted]
    return Matches.of(truth, found, counted, claims[None], ignored[None])


def _best_overlap(true: Detections, detected: Detections, start: int) -> np.ndarray:
    """For each detection, the true box of its class that it overlaps most, or -1 below 0.5."""
    if not len(true):
        return np.full(len(detected), -1)
    if len(detected) > _AT_ONCE:
        cuts = (slice(at, at + _AT_ONCE) for at in range(0, len(detected), _AT_ONCE))
        return np.concatenate([_best_overlap(true, detected[cut], start) for cut in cuts])
    overlaps = iou(detected.boxes + _DEVKIT_PIXEL, true.boxes + _DEVKIT_PIXEL)
    overlaps *= detected.labels[:, None] == true.labels
    return np.where(overlaps.max(1) >= 0.5, start + overlaps.argmax(1), -1)
