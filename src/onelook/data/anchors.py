"""Anchor sizes for a dataset: k-means++ with 1 - IoU as the distance (YOLO9000's method)."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onelook.core.boxes import sides
from onelook.core.errors import DataError, OnelookError
from onelook.core.reading import read_small_text
from onelook.core.spec import Sizing
from onelook.core.units import check_seed
from onelook.data.dataset import Sample
from onelook.media.resize import fitted_size

_RESTARTS, _ROUNDS = 8, 100
_MOST_BOXES = 20_000  # clustered; more change nothing but the time. All are counted afterwards


@dataclass(frozen=True, eq=False)
class Anchors:
    sizes: np.ndarray  # (K, 2) width and height in input pixels, smallest first
    shapes: np.ndarray  # (N, 2) of the boxes, in input pixels
    nearest: np.ndarray  # (N,) each box's anchor
    overlap: np.ndarray  # (N,) its IoU with it

    @property
    def mean_iou(self) -> float:
        return float(self.overlap.mean())

    @property
    def members(self) -> list[int]:
        return np.bincount(self.nearest, minlength=len(self.sizes)).tolist()


def given_sizes(given: str | Sequence[float], least: float = 1e-3) -> list[float]:
    """The numbers in a list, in text such as `10,14 23,27`, or in a file of such text."""
    text = str(given)
    if os.path.isfile(text) or text.lower().endswith(".txt"):
        text = read_small_text(Path(text).expanduser())
    words = re.findall(r"[^\s,，;\[\]()]+", re.sub(r"^\s*anchors\s*=", "", text))
    with suppress(ValueError):
        sizes = [float(word) for word in words]
        if sizes and all(least <= size < 1e6 for size in sizes):
            return sizes
    raise OnelookError(
        f"{given} is not a list of sizes, nor a file of one. Write numbers such as 10,14,23,27."
    )


def box_shapes(samples: Sequence[Sample], sizing: Sizing) -> np.ndarray:
    """(N, 2) at the size that the network sees them. Crowds are no objects."""
    scales = (np.divide(fitted_size(s.size, sizing), s.size) for s in samples)
    return np.concatenate(
        [
            sides(s.truth.boxes[~s.truth.flag("crowd")]) * scale
            for s, scale in zip(samples, scales, strict=True)
        ]
    )


def fit_anchors(
    samples: Sequence[Sample], k: int, sizing: Sizing, seed: int = 0, always: bool = False
) -> Anchors:
    """With `always`, boxes of too few sizes are varied a little, as augmentation will vary them."""
    shapes, rng = box_shapes(samples, sizing), np.random.default_rng(check_seed(seed))
    some = rng.permutation(shapes)[:_MOST_BOXES]
    distinct = len(np.unique(some.round(2), axis=0))
    if always and distinct < k:
        some = rng.choice(some, 50 * k) * np.exp(rng.uniform(-0.3, 0.3, (50 * k, 1)))
    elif not 1 <= k <= distinct:
        raise DataError(
            f"-k is {k}, but the boxes have {distinct} different sizes. Give 1 to {distinct}."
        )
    tries = [_refine(some, _spread(some, k, rng)) for _ in range(_RESTARTS)]
    best = max(tries, key=lambda centres: shape_iou(some, centres).max(1).mean())
    best = best[np.argsort(best.prod(1))]
    overlaps = shape_iou(shapes, best)
    return Anchors(best, shapes, overlaps.argmax(1), overlaps.max(1))


def shape_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """IoU of sizes (N, 2) and (K, 2) when they share a centre, (N, K)."""
    shared = np.minimum(a[:, :1], b[:, 0]) * np.minimum(a[:, 1:], b[:, 1])
    return shared / (a[:, :1] * a[:, 1:] + b[:, 0] * b[:, 1] - shared)


def _spread(shapes: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++: each start is drawn by its squared distance from those before."""
    centres, distance = [], np.ones(len(shapes))
    for _ in range(k):
        centres.append(rng.choice(shapes, p=distance**2 / (distance**2).sum()))
        distance = np.minimum(distance, 1 - shape_iou(shapes, centres[-1][None])[:, 0])
    return np.array(centres)


def _refine(shapes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    logs, k = np.log(shapes), len(centres)
    for _ in range(_ROUNDS):
        nearest = shape_iou(shapes, centres).argmax(1)
        members = np.bincount(nearest, minlength=k)[:, None]
        # IoU goes by ratios, so the geometric mean is the middle of a cluster.
        sums = np.column_stack([np.bincount(nearest, side, k) for side in logs.T])
        before, centres = centres, np.where(members, np.exp(sums / members.clip(min=1)), centres)
        if np.allclose(before, centres, rtol=1e-3):
            break
    return centres
