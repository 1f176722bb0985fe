"""Finding small objects in a large picture, a tile at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from onelook.core.boxes import Size
from onelook.core.detections import Detections

Tile = tuple[int, int, int, int]  # left, top, right, bottom
_OVERLAP = 0.25  # of a tile: an object up to this size is whole in some tile
_GROWTH = 3  # from one size of tile to the next, which finds the objects too large for that
_EDGE = 0.01  # of a tile: a box that ends this near its edge was probably cut by it


def tiles(size: Size, side: int) -> Iterator[Tile]:
    """Overlapping tiles of this side, then ever larger ones, and last the whole picture."""
    while side * 1.25 < max(size):
        lefts, tops = (_starts(length, side) for length in size)
        for top in tops:
            for left in lefts:
                yield left, top, min(left + side, size[0]), min(top + side, size[1])
        side *= _GROWTH
    yield 0, 0, *size


def uncut(found: Detections, tile: Tile, size: Size) -> Detections:
    """A tile's detections in the picture's pixels, without those that its edges cut."""
    boxes = found.boxes + np.tile(tile[:2], 2)
    inner = np.array(tile) != (0, 0, *size)
    margin = _EDGE * max(tile[2] - tile[0], tile[3] - tile[1])
    cut = ((abs(boxes - tile) <= margin) & inner).any(1)
    return Detections(boxes, found.labels, found.classes, found.scores)[~cut]


def joined(parts: Sequence[Detections]) -> Detections:
    """Best first."""
    boxes, labels, scores = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("boxes", "labels", "scores")
    )
    return Detections(boxes, labels, parts[0].classes, scores)[np.argsort(-scores, kind="stable")]


def _starts(length: int, side: int) -> list[int]:
    spare = max(0, length - side)
    return (
        np.linspace(0, spare, 1 + math.ceil(spare / (side * (1 - _OVERLAP)))).astype(int).tolist()
    )
