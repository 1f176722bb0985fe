"""From a network's candidates to detections, for every runtime and for training."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from onelook.core.boxes import sides
from onelook.core.detections import Detections
from onelook.core.errors import OnelookError, unknown
from onelook.core.options import DetectOptions
from onelook.core.spec import ModelSpec
from onelook.data.dataset import Sample
from onelook.inference.model_file import Candidates
from onelook.inference.nms import nms, voted
from onelook.media.resize import Input
from onelook.metrics.class_match import inherited, match_classes

SCORING_THRESHOLD = 0.001  # AP needs the whole precision-recall curve
_CANDIDATES_EACH = 10  # taken into NMS for each detection allowed out of it
# Voters do not depend on the threshold, so an object has the same box whatever that is.
_VOTING_SCORE, _MOST_VOTERS = 0.05, 2000
_USUAL_IOU = 0.5  # where NMS is asked of a model that has none


@dataclass(frozen=True, eq=False)
class Policy:
    """Which candidates become detections: a model's own rules, with a user's choices."""

    classes: tuple[str, ...]
    threshold: float
    iou: float | None
    distance: float | None
    vote: float | None
    options: DetectOptions
    wanted: np.ndarray | None  # (C,) bool

    @classmethod
    def of(cls, spec: ModelSpec, options: DetectOptions) -> Self:
        for name, value in (("conf", options.conf), ("iou", options.iou)):
            if value is not None and not 0 <= value <= 1:
                raise OnelookError(f"{name} is {value}, but runs from 0 to 1: for instance 0.5.")
        if options.limit < 1 or (options.tile_size or 32) < 32:
            raise OnelookError("--limit must be 1 or more, and --tile-size 32 or more.")
        threshold = spec.threshold if options.conf is None else options.conf
        iou = spec.nms_iou if options.iou is None else options.iou
        if iou is None and (options.agnostic or options.tile or options.tile_size):
            iou = _USUAL_IOU
        wanted = None if options.classes is None else _wanted(options.classes, spec)
        return cls(spec.classes, threshold, iou, spec.nms_distance, spec.vote_iou, options, wanted)

    def best_score(self, candidates: Candidates) -> float:
        """Of the wanted classes, however low."""
        scores, labels = candidates.scores, candidates.labels
        if self.wanted is not None:
            scores = scores[:, self.wanted] if labels is None else scores[self.wanted[labels]]
        return scores.max(initial=0)

    def kept(self, boxes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The indices that stay, of boxes given best first."""
        limit = self.options.limit
        if self.iou is None or len(boxes) < 2:
            return np.arange(min(len(boxes), limit))
        groups = 0 * labels if self.options.agnostic else labels
        return nms(boxes, groups, self.iou, limit, self.distance)[:limit]


def scoring_limit(samples: Sequence[Sample]) -> int:
    """Detections to keep from each picture: the usual 300, or more for crowded pictures."""
    return max(300, 2 * max(len(sample.truth) for sample in samples))


def postprocess(candidates: Candidates, source: Input, policy: Policy) -> Detections:
    """Detections in source pixels, best first. Each NumPy call here shows in a picture's time."""
    least = policy.threshold if policy.vote is None else min(policy.threshold, _VOTING_SCORE)
    most = policy.options.limit * _CANDIDATES_EACH
    rows, labels, scores = _ranked(candidates, policy, least, max(most, _MOST_VOTERS))
    boxes = source.to_source(candidates.boxes[rows])
    seen = (sides(boxes) > 0).all(1)  # a box in the padding has no area left
    boxes, labels, scores = boxes[seen], labels[seen], scores[seen]
    sure = min(np.count_nonzero(scores >= policy.threshold), most)
    kept = policy.kept(boxes[:sure], labels[:sure])
    if policy.vote is None:
        return Detections(boxes[kept], labels[kept], policy.classes, scores[kept])
    voters = min(np.count_nonzero(scores >= _VOTING_SCORE), _MOST_VOTERS)
    means = voted(boxes, labels, scores[:voters], kept, policy.vote)
    return Detections(means, labels[kept], policy.classes, scores[kept])


def _ranked(
    candidates: Candidates, policy: Policy, least: float, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, labels and scores of the `most` best that score `least` or more, best first."""
    every = candidates.scores.ravel()
    picked = (every >= least).nonzero()[0]
    rows, labels = np.divmod(picked, candidates.scores.shape[1])
    if policy.options.best_class:
        best = labels == candidates.scores.argmax(1)[rows]
        picked, rows, labels = picked[best], rows[best], labels[best]
    labels = labels if candidates.labels is None else candidates.labels[rows]
    scores = every[picked]
    order = np.arange(len(rows)) if policy.wanted is None else policy.wanted[labels].nonzero()[0]
    if len(order) > most:
        order = order[np.argpartition(-scores[order], most)[:most]]
    order = order[(-scores[order]).argsort(kind="stable")]
    return rows[order], labels[order], scores[order]


def _wanted(given: str | Sequence[str], spec: ModelSpec) -> np.ndarray:
    whole = (
        [given]
        if given in spec.classes
        else re.split("[,，]", given)
        if isinstance(given, str)
        else given
    )
    names = [str(name).strip() for name in whole]
    lookup = match_classes(spec.classes, names, {})
    for place, name in enumerate(names):
        if place not in lookup and names.count(name) == 1:
            raise unknown("class", name, dict.fromkeys(spec.classes))
    return inherited(lookup, spec.parents) >= 0
