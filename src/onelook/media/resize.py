"""Fitting a picture to a network's input, for training, scoring and prediction alike."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from onelook.core.boxes import Size, clip
from onelook.core.spec import Sizing
from onelook.media.pictures import Picture, Source, read_picture


@dataclass(frozen=True, eq=False)
class Input:
    """A picture as the network takes it, and the way back."""

    pixels: np.ndarray  # (H, W, 3) uint8
    source_size: Size
    scale: tuple[float, float]  # input pixels per source pixel, x and y
    offset: tuple[int, int]  # padding at the left and top

    def to_source(self, boxes: np.ndarray) -> np.ndarray:
        moved = (boxes - np.array(self.offset * 2, "f")) / np.array(self.scale * 2, "f")
        return clip(moved, self.source_size)


def fitted_size(size: Size, sizing: Sizing) -> Size:
    """The size that a picture takes in the input, before padding."""
    if sizing.mode == "stretch":
        return sizing.size
    if sizing.mode == "short":
        # Stretched a little to the stride, so that a runtime meets few different shapes.
        steps = min(sizing.size[0] / min(size), sizing.size[1] / max(size)) / sizing.stride
        width, height = (max(1, round(side * steps)) * sizing.stride for side in size)
        return width, height
    scale = min(sizing.size[0] / size[0], sizing.size[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def input_size(size: Size, sizing: Sizing) -> Size:
    """The same with its padding."""
    if sizing.mode not in ("rectangle", "short"):
        return sizing.size
    width, height = (side + -side % sizing.stride for side in fitted_size(size, sizing))
    return width, height


def resize(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Bilinear, halving first so that a large picture does not alias."""
    height, width = pixels.shape[:2]
    while (width, height) != size:
        width = (width + 1) // 2 if width > 2 * size[0] else size[0]
        height = (height + 1) // 2 if height > 2 * size[1] else size[1]
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
    return pixels


def read_for(source: Source, sizing: Sizing) -> Picture:
    """Read a picture with enough pixels for the input."""

    def needed(size: Size) -> Size:
        # Decoding at half scale is much the same as the halving in `resize`. Where the last step
        # is to be the only one, half as much again is left to it.
        spare = 1 if sizing.antialias else 1.5
        width, height = (math.ceil(spare * side) for side in fitted_size(size, sizing))
        return width, height

    return read_picture(source, needed if sizing.reduced else None)


def read_fitted(source: Source, sizing: Sizing) -> Picture:
    """Read a picture at the size that it takes in the input."""
    picture = read_for(source, sizing)
    size = fitted_size(picture.size, sizing)
    return Picture((resize if sizing.antialias else cv2.resize)(picture.pixels, size), picture.size)


def prepare(source: Source, sizing: Sizing) -> Input:
    """Read, resize and pad."""
    picture = read_fitted(source, sizing)
    height, width = picture.pixels.shape[:2]
    padded = input_size(picture.size, sizing)
    extra_x, extra_y = padded[0] - width, padded[1] - height
    left, top = (extra_x // 2, extra_y // 2) if sizing.mode == "letterbox" else (0, 0)
    borders = (top, extra_y - top, left, extra_x - left)
    pixels = picture.pixels
    if extra_x or extra_y or not pixels.flags.writeable:  # a runtime shares only what it may write
        pixels = cv2.copyMakeBorder(pixels, *borders, cv2.BORDER_CONSTANT, value=(sizing.pad,) * 3)
    scale = (width / picture.size[0], height / picture.size[1])
    return Input(pixels, picture.size, scale, (left, top))
