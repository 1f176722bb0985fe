"""The one result type, for predictions and annotations alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from onelook.core.boxes import area

_OPTIONAL = ("scores", "difficult", "crowd", "areas")


@dataclass(frozen=True, eq=False, slots=True)
class Detections:
    """The boxes of one picture. Index it like an array: `found[found.scores > 0.5]`."""

    boxes: np.ndarray  # (N, 4) float32 xyxy, pixels of the upright source picture
    labels: np.ndarray  # (N,) indices into `classes`
    classes: tuple[str, ...]
    scores: np.ndarray | None = None  # (N,), absent for annotations
    difficult: np.ndarray | None = None  # (N,) bool, VOC's flag
    crowd: np.ndarray | None = None  # (N,) bool, COCO's flag
    areas: np.ndarray | None = None  # (N,) COCO's object areas, which set its size bands

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float32).reshape(-1, 4))
        object.__setattr__(self, "labels", np.asarray(self.labels, np.int64))
        for name in ("labels", *_OPTIONAL):
            column = getattr(self, name)
            if column is not None and len(column) != len(self.boxes):
                raise ValueError(f"{len(self.boxes)} boxes, but {len(column)} {name}")

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: Any) -> "Detections":
        if isinstance(index, int | np.integer):
            index = [index]
        columns = {name: getattr(self, name) for name in ("boxes", "labels", *_OPTIONAL)}
        return replace(self, **{k: v[index] for k, v in columns.items() if v is not None})

    def pieces(self, lengths: Sequence[int]) -> list["Detections"]:
        """Consecutive views, one for each length. Quick, as they need no checking."""
        ends = list(accumulate(lengths, initial=0))
        cuts, pieces = (
            list(map(slice, ends, ends[1:])),
            [object.__new__(Detections) for _ in lengths],
        )
        for name in self.__slots__:
            whole = getattr(self, name)
            for piece, cut in zip(pieces, cuts, strict=True):
                object.__setattr__(
                    piece, name, whole[cut] if isinstance(whole, np.ndarray) else whole
                )
        return pieces

    @property
    def names(self) -> list[str]:
        """The class name of each box."""
        return [self.classes[label] for label in self.labels.tolist()]

    @property
    def confidence(self) -> np.ndarray:
        """The scores, or 1 for each box of an annotation."""
        return np.ones(len(self), np.float32) if self.scores is None else self.scores

    def flag(self, name: str) -> np.ndarray:
        """The `difficult` or `crowd` column, all false where it is absent."""
        column = getattr(self, name)
        return np.zeros(len(self), bool) if column is None else column

    def object_areas(self) -> np.ndarray:
        """COCO's stated areas, and the box's own where there is none."""
        own = area(self.boxes.astype(np.float64))
        return own if self.areas is None else np.where(np.isnan(self.areas), own, self.areas)

    def to_json(self) -> list[dict[str, Any]]:
        rows = zip(self.names, self.confidence.tolist(), self.boxes.tolist(), strict=True)
        return [
            {"name": name, "score": round(score, 6), "box": [round(v, 2) for v in box]}
            for name, score, box in rows
        ]
