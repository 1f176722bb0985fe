"""SSD's augmentation: change the colours, perhaps zoom out, crop near an object, stretch."""

from dataclasses import replace

import cv2
import numpy as np

from onelook.core import boxes as geometry
from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.media.pictures import Picture
from onelook.media.warp import warp
from onelook.models.recipe import Augmentation

_LEAST_IOUS = (None, 0.1, 0.3, 0.5, 0.7, 0.9, 0)  # of a crop with some object; None for no crop
_TRIES = 50


def view(
    picture: Picture,
    truth: Detections,
    size: Size,
    zoom: float,
    settings: Augmentation,
    pad: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Detections]:
    shares = truth.boxes / np.tile(picture.size, 2)  # the picture runs from 0 to 1 here
    window = _window(shares, rng) if settings.scale else np.array([0.0, 0, 1, 1])
    middles = (shares[:, :2] + shares[:, 2:]) / 2
    inside = ((middles > window[:2]) & (middles < window[2:])).all(1)

    scale = size / geometry.sides(window)
    matrix = np.column_stack([np.diag(scale), -window[:2] * scale])
    if rng.random() < settings.flip:
        matrix[0] = (0, 0, size[0]) - matrix[0]
    matrix[:, :2] /= picture.size
    recoloured = replace(picture, pixels=_recolour(picture.pixels, settings.colour, rng))
    return warp(recoloured, truth[inside], matrix, size, pad, least_visible=0)


def _window(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The part of the picture to show, which may reach beyond it."""
    side = rng.uniform(1, 4) if rng.random() < 0.5 else 1
    corner = rng.random(2) * (1 - side)
    least = _LEAST_IOUS[rng.integers(len(_LEAST_IOUS))]
    if least is not None and len(boxes):
        sizes = rng.uniform(0.3, 1, (_TRIES, 2)) * side
        corners = corner + rng.random((_TRIES, 2)) * (side - sizes)
        crops = np.hstack([corners, corners + sizes])
        fitting = (geometry.iou(crops, boxes).max(1) >= least) & (sizes.max(1) <= 2 * sizes.min(1))
        if fitting.any():
            return crops[fitting.argmax()]
    return np.concatenate([corner, corner + side])


def _recolour(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast, saturation and hue, each changed half the time."""
    if not strength:
        return pixels
    brightness, contrast, saturation, hue = strength * rng.uniform(-1, 1, 4) * (rng.random(4) < 0.5)
    levels = np.arange(256)
    lit = ((levels + 32 * brightness) * (1 + contrast / 2)).clip(0, 255).astype(np.uint8)
    turned = (levels + round(18 * hue)) % 180  # OpenCV's hue runs to 180
    table = np.stack([turned, (levels * (1 + saturation / 2)).clip(0, 255), levels], 1)
    hsv = cv2.cvtColor(cv2.LUT(pixels, lit), cv2.COLOR_RGB2HSV)
    return cv2.cvtColor(cv2.LUT(hsv, table.astype(np.uint8)[None]), cv2.COLOR_HSV2RGB)
