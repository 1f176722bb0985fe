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
from onelook.media.warp import warp
from onelook.models.recipe import Augmentation, View

_LEAST_VISIBLE = 0.25  # of a box's area, for it to stay a target when cut
_TILE = 0.45  # the share of a picture's side that an object may have and still fit a tile


def compose(
    canvas: np.ndarray,  # (H, W, 3), filled in place
    pictures: Iterator[tuple[Picture, Detections]],
    settings: Augmentation,
    progress: float,
    zoom: float,
    pad: int,
    rng: np.random.Generator,
    view: View | None = None,
) -> list[Detections]:
    """Fill the canvas with the next picture, or the next four. Gives their boxes on the canvas."""
    height, width = canvas.shape[:2]
    first = next(pictures)
    if progress > settings.scale_until:
        settings = replace(settings, scale=0)
    # A mosaic suits small objects. Large ones get it less often, and are shrunk to fit a tile.
    chance = settings.mosaic * (1 if _object_share(*first) < _TILE else 1 / 3)
    tiles = [(0, 0, width, height)]
    if progress < settings.mosaic_until and rng.random() < chance:
        x, y = (rng.uniform(0.3, 0.7, 2) * (width, height)).astype(int).tolist()
        tiles = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    placed = []
    for (left, top, right, bottom), source in zip(tiles, chain([first], pictures), strict=False):
        fit = _TILE / max(_object_share(*source), _TILE) if len(tiles) > 1 else 1
        size = (right - left, bottom - top)
        pixels, truth = (view or usual_view)(*source, size, zoom * fit, settings, pad, rng)
        canvas[top:bottom, left:right] = pixels
        placed.append(replace(truth, boxes=truth.boxes + np.tile((left, top), 2)))
    return placed


def _object_share(picture: Picture, truth: Detections) -> float:
    """The mean side of the picture's objects, as a share of its own."""
    return float((geometry.sides(truth.boxes) / picture.size).mean()) if len(truth) else 0.0


def usual_view(
    picture: Picture,
    truth: Detections,
    size: Size,
    zoom: float,
    settings: Augmentation,
    pad: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Detections]:
    """A window of `size` on the picture, at a random scale and place, and recoloured."""
    held = np.array(picture.pixels.shape[1::-1])
    stretch = rng.uniform(-0.1, 0.1) * np.array([1, -1]) * bool(settings.scale)
    scale = zoom * np.exp(rng.uniform(-settings.scale, settings.scale) + stretch)
    # The window stays within the picture, or the picture within the window.
    shift = rng.random(2) * (size - held * scale)
    if rng.random() < settings.flip:
        shift[0], scale[0] = shift[0] + held[0] * scale[0], -scale[0]
    matrix = np.column_stack([np.diag(scale * held / picture.size), shift])
    if settings.shift or settings.rotate or settings.shear or settings.flip_vertical:
        matrix = _turned(size, settings, rng) @ np.vstack([matrix, (0, 0, 1)])
    pixels, truth = warp(picture, truth, matrix, size, pad, _LEAST_VISIBLE)
    return _recolour(pixels, settings.colour, rng), truth


def _turned(size: Size, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """(2, 3): a turn, lean and vertical mirror about the view's centre, and a shift."""
    turn, lean = np.radians(rng.uniform(-1, 1, 2) * (settings.rotate, settings.shear))
    mirror = -1 if rng.random() < settings.flip_vertical else 1
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear, centre = rotation @ [[1, np.tan(lean)], [0, mirror]], np.divide(size, 2)
    shift = rng.uniform(-1, 1, 2) * settings.shift * size
    return np.column_stack([linear, centre - linear @ centre + shift])


def _recolour(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Saturation, brightness and tint, as one 3×3 matrix on each pixel."""
    saturation = np.exp(strength * rng.uniform(-0.4, 0.4))
    gains = np.exp(strength * (rng.uniform(-0.3, 0.3) + rng.uniform(-0.05, 0.05, (3, 1))))
    matrix = gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    return cv2.transform(pixels, matrix.astype(np.float32))
