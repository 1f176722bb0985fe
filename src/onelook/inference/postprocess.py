"""From a network's candidates to detections, for every runtime and for training."""

from collections.abc import Sequence

import numpy as np

from onelook.core.boxes import sides
from onelook.core.detections import Detections
from onelook.core.spec import ModelSpec
from onelook.data.dataset import Sample
from onelook.inference.model_file import Candidates
from onelook.inference.nms import nms
from onelook.media.resize import Input

SCORING_THRESHOLD = 0.001  # AP needs the whole precision-recall curve
_CANDIDATES_EACH = 10  # taken into NMS for each detection allowed out of it


def scoring_limit(samples: Sequence[Sample]) -> int:
    """Detections to keep from each picture: the usual 300, or more for crowded pictures."""
    return max(300, 2 * max(len(sample.truth) for sample in samples))


def postprocess(candidates: Candidates, source: Input, spec: ModelSpec, limit: int) -> Detections:
    """At most `limit` detections in source pixels, best first. A box may have several classes."""
    flat = candidates.scores.ravel()
    picked = np.flatnonzero(flat >= spec.threshold)
    if len(picked) > (most := limit * _CANDIDATES_EACH):
        picked = picked[np.argpartition(-flat[picked], most)[:most]]
    picked = picked[np.argsort(-flat[picked], kind="stable")]
    rows, labels = np.divmod(picked, candidates.scores.shape[1])
    labels = labels if candidates.labels is None else candidates.labels[rows]
    whole = candidates.boxes[rows]
    boxes = source.to_source(whole)
    keep = np.flatnonzero((sides(boxes) > 0).all(1))  # a box in the padding has no area left
    if spec.nms_iou is not None:
        keep = keep[nms(boxes[keep], labels[keep], spec.nms_iou, limit, spec.nms_distance)]
    keep = keep[:limit]
    return Detections(boxes[keep], labels[keep], spec.classes, flat[picked[keep]])
