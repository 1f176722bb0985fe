"""Scores for pictures of one object: how far the best detection is from it."""

from collections.abc import Sequence

import numpy as np

from onelook.core.boxes import iou
from onelook.core.detections import Detections


def one_box_scores(truth: Sequence[Detections], found: Sequence[Detections]) -> dict[str, float]:
    """Means over the pictures with one true box; nothing if most pictures with boxes have more.

    `pixel_error` is for each coordinate, in source pixels. A picture without any detection counts
    as a box of no size in the corner, so that giving no answer is never the better score.
    """
    pairs = [(t.boxes, f) for t, f in zip(truth, found, strict=True) if len(t) == 1]
    if not pairs or len(pairs) < 0.8 * sum(len(boxes) > 0 for boxes in truth):
        return {}
    best = [f.boxes[[f.confidence.argmax()]] if len(f) else np.zeros((1, 4)) for _, f in pairs]
    trials = [(boxes, guess) for (boxes, _), guess in zip(pairs, best, strict=True)]
    return {
        "pixel_error": float(np.mean([abs(boxes - guess) for boxes, guess in trials])),
        "mean_iou": float(np.mean([iou(boxes, guess) for boxes, guess in trials])),
    }
