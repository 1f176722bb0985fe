"""Moving a picture and its boxes together, for augmentation."""

from dataclasses import replace

import cv2
import numpy as np

from onelook.core import boxes as geometry
from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.media.pictures import Picture

_LEAST_SIDE = 2  # pixels


def warp(
    picture: Picture,
    truth: Detections,
    matrix: np.ndarray,  # (2, 3) from the source picture's pixels to the view's
    size: Size,
    pad: int,
    least_visible: float,  # the share of a box's area that must stay in view
) -> tuple[np.ndarray, Detections]:
    linear, shift = matrix[:, :2], matrix[:, 2]
    held = linear * np.divide(picture.size, picture.pixels.shape[1::-1])
    # OpenCV puts a pixel's centre at its index, while box corners lie between pixels.
    for_pixels = np.column_stack([held, shift + held.sum(1) / 2 - 0.5])
    pixels = cv2.warpAffine(picture.pixels, for_pixels, size, borderValue=(pad,) * 3)

    corners = truth.boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ linear.T + shift
    whole = np.hstack([corners.min(1), corners.max(1)])
    cut = geometry.clip(whole, size)
    visible = geometry.area(cut) > least_visible * geometry.area(whole)
    return pixels, replace(truth, boxes=cut)[visible & (geometry.sides(cut) > _LEAST_SIDE).all(1)]
