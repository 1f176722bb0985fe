"""The model's part in labelling: suggestions, and which pictures most need a look."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from onelook.core.boxes import iou
from onelook.core.detections import Detections
from onelook.core.errors import OnelookError
from onelook.data.editing.workspace import Workspace
from onelook.inference.detector import Detector
from onelook.metrics.class_match import match_classes

_FAINTEST, _MOST = 0.05, 300  # of the detections that are kept for a picture
_SAME_OBJECT = 0.5  # IoU


class Assistant:
    def __init__(self, detector: Detector, workspace: Workspace) -> None:
        self.detector, self._workspace = detector, workspace
        self._find = partial(
            detector, conf=min(_FAINTEST, detector.threshold), best_class=True, limit=_MOST
        )
        self._found: dict[str, Detections] = {}
        self._scan: threading.Thread | None = None
        self.scanned, self.retired = 0, False

    def suggestions(self, name: str, classes: Sequence[str]) -> list[dict[str, Any]]:
        found = self._detections(name)
        found = found[found.confidence >= self.detector.threshold]
        return [
            row | {"name": own}
            for row, own in zip(found.to_json(), _spelt(found, classes), strict=True)
        ]

    def scan(self) -> None:
        """Look at every picture, in the background and only once."""

        def every() -> None:
            for name in self._workspace.pictures:
                if self.retired:
                    return
                with suppress(OnelookError):
                    self._detections(name)
                self.scanned += 1

        if not self._scan:
            self._scan = threading.Thread(target=every, daemon=True)
            self._scan.start()

    def doubt(self, name: str) -> float:
        """From 0 to 1: how near a score comes to the threshold, where the model cannot decide."""
        if (found := self._found.get(name)) is None:
            return -1
        scores, threshold = found.confidence, self.detector.threshold
        nearness = np.interp(scores, (0, threshold, 1), (0, 1, 0))
        return float(nearness.max(initial=0))

    def disagreement(
        self, name: str, labels: Sequence[tuple[str, Any]], classes: Sequence[str]
    ) -> float:
        """From 0 to 1: the score of an object that has no label, or what a label lacks in score."""
        if (found := self._found.get(name)) is None:
            return -1
        boxes = np.array([box for _, box in labels], np.float32).reshape(-1, 4)
        alike = np.equal.outer(
            np.array([n for n, _ in labels], object), np.array(_spelt(found, classes), object)
        )
        same = (iou(boxes, found.boxes) >= _SAME_OBJECT) & alike
        unlabelled = found.confidence[~same.any(0)].max(initial=0)
        return float(
            max(unlabelled, (1 - (same * found.confidence).max(1, initial=0)).max(initial=0))
        )

    def _detections(self, name: str) -> Detections:
        if name not in self._found:
            self._found[name] = self._find(self._workspace.path(name))
        return self._found[name]


def _spelt(found: Detections, classes: Sequence[str]) -> list[str]:
    """Their names as the folder spells them, so that `Dog` does not get a `dog` beside it."""
    places = match_classes(found.names, classes, {})
    return [
        classes[place] if place >= 0 else name
        for name, place in zip(found.names, places, strict=True)
    ]
