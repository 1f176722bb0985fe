"""Drawing boxes and their names on a picture."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from onelook.core import boxes as geometry
from onelook.core.detections import Detections
from onelook.media.fonts import font_for
from onelook.media.pictures import Picture, Source, read_picture

Colour = tuple[int, int, int]
_FIRST_COLOURS = (
    (37, 120, 245),
    (255, 128, 20),
    (16, 176, 104),
    (232, 52, 92),
    (150, 88, 240),
    (240, 196, 16),
    (20, 196, 220),
    (248, 120, 200),
)


def class_colour(label: int) -> Colour:
    """A chosen few, then hues a golden angle apart, so that neighbours differ at any count."""
    if label < len(_FIRST_COLOURS):
        return _FIRST_COLOURS[label]
    saturation, value = ((0.85, 0.9), (0.75, 0.7), (0.55, 0.95))[label // 5 % 3]
    red, green, blue = colorsys.hsv_to_rgb((0.58 + label * 0.618034) % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw(source: Source, found: Detections) -> Image.Image:
    """A copy of the picture with each box, its class name and its score."""
    picture = read_picture(source)
    return Image.fromarray(painted(picture.pixels, found, picture.size))


def painted(pixels: np.ndarray, found: Detections, size: geometry.Size | None = None) -> np.ndarray:
    """The same for RGB pixels. `size` is that of their source, if they were reduced."""
    found = found[np.argsort(-found.confidence, kind="stable")]
    tags = [(name,) for name in found.names]
    scored = [(f"{n} {s:.2f}", n) for (n,), s in zip(tags, found.confidence, strict=True)]
    colours = [class_colour(label) for label in found.labels.tolist()]
    picture = Picture(pixels, size or (pixels.shape[1], pixels.shape[0]))
    return draw_boxes(picture, found.boxes, colours, tags if found.scores is None else scored)


def draw_boxes(
    picture: Picture, boxes: np.ndarray, colours: Sequence[Colour], tags: Sequence[Sequence[str]]
) -> np.ndarray:
    """A copy of the pixels with boxes given in source pixels, the most important first.

    Each box has wordings for its tag, longest first, and gets the first that finds room.
    """
    pixels, size = picture.pixels.copy(), (picture.pixels.shape[1], picture.pixels.shape[0])
    corners = (
        geometry.clip(boxes * np.tile(np.divide(size, picture.size), 2), size)
        .round()
        .astype(int)
        .tolist()
    )
    unit = sum(size) / 1100  # 1 for 640×480
    line = max(1, round(2 * unit))
    for (left, top, right, bottom), colour in zip(corners[::-1], colours[::-1], strict=True):
        inside = pixels[top : bottom + 1, left : right + 1]
        inside[:line] = inside[-line:] = inside[:, :line] = inside[:, -line:] = colour

    placed = np.zeros((0, 4))
    letter_size = max(10, round((11 if len(boxes) > 20 else 14) * unit))
    for box, colour, wordings in zip(corners, colours, tags, strict=True):
        for text in wordings:
            tag = _tag(text, letter_size, colour)
            if spot := _free_spot(box, (tag.shape[1], tag.shape[0]), size, placed):
                pixels[spot[1] : spot[3], spot[0] : spot[2]] = tag
                placed = np.vstack([placed, spot])
                break
    return pixels


def paint_tag(pixels: np.ndarray, text: str) -> None:
    """In the top left corner, in place."""
    tag = _tag(text, 18, (0, 0, 0))[: pixels.shape[0], : pixels.shape[1]]
    pixels[: tag.shape[0], : tag.shape[1]] = tag


@lru_cache(maxsize=1024)
def _tag(text: str, size: int, colour: Colour) -> np.ndarray:
    """Cached, as setting text costs more than all the other drawing."""
    text = " ".join(text.split())[:60]
    font, margin = font_for(text.rstrip("0123456789."), size), round(size / 4)
    image = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, round(size * 1.35)), colour)
    ink = "black" if np.dot(colour, (0.299, 0.587, 0.114)) > 150 else "white"
    ImageDraw.Draw(image).text((margin, size), text, fill=ink, font=font, anchor="ls")
    return np.asarray(image)


def _free_spot(
    box: list[int], tag: geometry.Size, bounds: geometry.Size, placed: np.ndarray
) -> tuple[int, int, int, int] | None:
    """Above the box, inside it or below it: the first place that covers no other tag."""
    left = max(0, min(box[0], bounds[0] - tag[0]))
    for top in (box[1] - tag[1], box[1], box[3], box[3] - tag[1]):
        spot = (left, top, left + tag[0], top + tag[1])
        inside = top >= 0 and spot[2] <= bounds[0] and spot[3] <= bounds[1]
        if inside and not geometry.intersection(np.array([spot]), placed).any():
            return spot
    return None
