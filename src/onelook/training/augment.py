"""Composing one training picture: scale, shift, mirror, colour and mosaic."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import cv2
import numpy as np

from onelook.core import boxes as geometry
from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.media.pictures import Picture
from onelook.models.base import Augmentation

_LEAST_VISIBLE = 0.25  # of a box's area, for it to stay a target when cut
_LEAST_SIDE = 2  # pixels
_TILE = 0.45  # the share of a picture's side that an object may have and still fit a tile


def compose(
    canvas: np.ndarray,  # (H, W, 3), filled in place
    pictures: Iterator[tuple[Picture, Detections]],
    settings: Augmentation,
    progress: float,
    zoom: float,
    pad: int,
    rng: np.random.Generator,
) -> list[Detections]:
    """Fill the canvas with the next picture, or the next four. Gives their boxes on the canvas."""
    height, width = canvas.shape[:2]
    first = next(pictures)
    # A mosaic suits small objects. Large ones get it less often, and are shrunk to fit a tile.
    chance = settings.mosaic * (1 if _object_share(*first) < _TILE else 1 / 3)
    tiles = [(0, 0, width, height)]
    if progress < settings.mosaic_until and rng.random() < chance:
        x, y = (rng.uniform(0.3, 0.7, 2) * (width, height)).astype(int).tolist()
        tiles = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    placed = []
    for (left, top, right, bottom), source in zip(tiles, chain([first], pictures), strict=False):
        fit = _TILE / max(_object_share(*source), _TILE) if len(tiles) > 1 else 1
        pixels, truth = _view(*source, (right - left, bottom - top), zoom * fit, settings, pad, rng)
        canvas[top:bottom, left:right] = _recolour(pixels, settings.colour, rng)
        placed.append(replace(truth, boxes=truth.boxes + np.tile((left, top), 2)))
    return placed


def _object_share(picture: Picture, truth: Detections) -> float:
    """The mean side of the picture's objects, as a share of its own."""
    return float((geometry.sides(truth.boxes) / picture.size).mean()) if len(truth) else 0.0


def _view(
    picture: Picture,
    truth: Detections,
    size: Size,
    zoom: float,
    settings: Augmentation,
    pad: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Detections]:
    """A window of `size` on the picture, at a random scale and place."""
    held = np.array(picture.pixels.shape[1::-1])
    stretch = rng.uniform(-0.1, 0.1) * np.array([1, -1]) * bool(settings.scale)
    scale = zoom * np.exp(rng.uniform(-settings.scale, settings.scale) + stretch)
    # The window stays within the picture, or the picture within the window.
    shift = rng.random(2) * (size - held * scale)
    if rng.random() < settings.flip:
        shift[0], scale[0] = shift[0] + held[0] * scale[0], -scale[0]
    # OpenCV puts a pixel's centre at its index, while box corners lie between pixels.
    matrix = np.column_stack([np.diag(scale), shift + scale / 2 - 0.5])
    pixels = cv2.warpAffine(picture.pixels, matrix, size, borderValue=(pad,) * 3)

    corners = truth.boxes.reshape(-1, 2, 2) * (scale * held / picture.size) + shift
    whole = np.sort(corners, axis=1).reshape(-1, 4)
    cut = geometry.clip(whole, size)
    visible = geometry.area(cut) > _LEAST_VISIBLE * geometry.area(whole)
    return pixels, replace(truth, boxes=cut)[visible & (geometry.sides(cut) > _LEAST_SIDE).all(1)]


def _recolour(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Saturation, brightness and tint, as one 3×3 matrix on each pixel."""
    saturation = np.exp(strength * rng.uniform(-0.4, 0.4))
    gains = np.exp(strength * (rng.uniform(-0.3, 0.3) + rng.uniform(-0.05, 0.05, (3, 1))))
    matrix = gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    return cv2.transform(pixels, matrix.astype(np.float32))
