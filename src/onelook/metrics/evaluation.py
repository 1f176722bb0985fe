"""Detections beside the truth of their pictures: what `eval` gives and the report shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from onelook.core.detections import Detections
from onelook.core.units import count
from onelook.data.dataset import Sample
from onelook.metrics import voc
from onelook.metrics.coco import MOST_PER_CLASS, Coco
from onelook.metrics.matches import Matches, intervals
from onelook.metrics.one_box import one_box_scores
from onelook.metrics.scores import Scores, score
from onelook.metrics.threshold import OperatingPoint, at_threshold, best_f1_threshold


@dataclass(frozen=True, eq=False)
class Evaluation:
    samples: Sequence[Sample]
    found: Sequence[Detections]  # of each sample, in the dataset's classes
    split: str  # which pictures these are, in words
    threshold: float | None = None  # the model's own; None for detections made elsewhere
    trained_on: int | None = None  # how many of the pictures; None where that is unknown
    notes: Sequence[str] = ()

    @property
    def truth(self) -> list[Detections]:
        return [sample.truth for sample in self.samples]

    @cached_property
    def scores(self) -> Scores:
        return score(self.truth, self.found)

    @cached_property
    def one_box(self) -> dict[str, float]:
        """`pixel_error` and `mean_iou`, where pictures have one object each."""
        return one_box_scores(self.truth, self.found)

    @cached_property
    def coco(self) -> Coco:
        return Coco(self.truth, self.found)

    @cached_property
    def matches(self) -> Matches:
        return self.coco.matches()

    @cached_property
    def operating_point(self) -> OperatingPoint:
        """At the model's threshold, or else at the best one for these pictures."""
        threshold = self.threshold or best_f1_threshold(self.matches) or 0.5
        return at_threshold(self.matches, threshold)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% intervals of the five main scores, by resampling the pictures."""
        pictures = len(self.samples)
        crowded = any(np.bincount(d.labels, minlength=1).max() > MOST_PER_CLASS for d in self.found)
        coco = intervals(
            self.coco.matches(MOST_PER_CLASS) if crowded else self.matches, 101, pictures
        )
        by_voc = voc.match(self.truth, self.found)
        bounds = {"ap": coco[-1], "ap50": coco[0], "ap75": coco[5]}
        if by_voc.counted.any():
            bounds["voc07"] = intervals(by_voc, 11, pictures)[0]
            bounds["voc"] = intervals(by_voc, None, pictures)[0]
        return {name: (float(low), float(high)) for name, (low, high) in bounds.items()}

    def describe(self) -> str:
        """Which pictures were scored, and whether the model had seen them."""
        boxes = sum(len(sample.truth) for sample in self.samples)
        text = f"{self.split}: {count(len(self.samples), 'picture')}, {count(boxes, 'box')}."
        if self.trained_on is None:
            return text
        return f"{text} The model was trained on {self.trained_on or 'none'} of them."

    def to_json(self) -> dict[str, Any]:
        about = {"split": self.split, "images": len(self.samples), "trained_on": self.trained_on}
        return {**self.scores.to_json(), **self.one_box, **about, "notes": list(self.notes)}
