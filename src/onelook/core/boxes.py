"""Geometry of `xyxy` boxes, shaped (N, 4). N may be 0 everywhere."""

import numpy as np

Size = tuple[int, int]  # width, height


def sides(boxes: np.ndarray) -> np.ndarray:
    """Widths and heights, (N, 2)."""
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area shared by each pair, (len(a), len(b))."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of each pair, (len(a), len(b)); 0 where both boxes are empty."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b) - shared, 1e-12)


def clip(boxes: np.ndarray, size: Size) -> np.ndarray:
    return np.minimum(np.maximum(boxes, 0), np.array(size * 2, boxes.dtype))


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    """Top-left corner and sides, in float64 so that subtracting loses nothing."""
    xywh = boxes.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    return xywh
