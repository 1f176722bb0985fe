"""Sprites and backgrounds drawn from nothing, for the demo."""

import colorsys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from onelook.core.files import write_atomic
from onelook.media.pictures import encode

_SIDE = 256
_TURN = np.linspace(0, 2 * np.pi, 120, endpoint=False)


def _star(rng: np.random.Generator) -> np.ndarray:
    points = rng.integers(5, 7)
    radii = np.tile([1, rng.uniform(0.4, 0.55)], points)
    return -1j * radii * np.exp(1j * np.pi * np.arange(2 * points) / points)


def _flower(rng: np.random.Generator) -> np.ndarray:
    petals, depth = rng.integers(5, 9), rng.uniform(0.35, 0.5)
    return (1 - depth + depth * abs(np.cos(petals * _TURN / 2)) ** 0.6) * np.exp(1j * _TURN)


def _heart(rng: np.random.Generator) -> np.ndarray:
    height = sum(w * np.cos(k * _TURN) for k, w in enumerate((13, -5, -2, -1), 1))
    return rng.uniform(0.8, 1) * np.sin(_TURN) ** 3 - 1j * (height + 2.5) / 15


# Each gives an outline as complex numbers within the unit square.
_OUTLINES: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "flower": _flower,
    "heart": _heart,
    "star": _star,
}


def write_shapes(sprites: Path, backgrounds: Path, each: int = 24, seed: int = 0) -> None:
    """Write `each` sprites a class, in every colour, and three times as many backgrounds."""
    rng = np.random.default_rng(seed)
    for name, outline in _OUTLINES.items():
        for number in range(each):
            write_atomic(
                sprites / name / f"{number}.png", encode(_sprite(outline(rng), rng), ".png")
            )
    for number in range(3 * each):
        write_atomic(backgrounds / f"{number}.jpg", encode(_background(rng), ".jpg"))


def _colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * c) for c in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def _sprite(outline: np.ndarray, rng: np.random.Generator) -> Image.Image:
    hue, size = rng.random(), (_SIDE, _SIDE)
    shading = Image.linear_gradient("L").rotate(90 * int(rng.integers(4)))
    dark, light = (_colour(hue, 0.9, 0.8), _colour(hue + 0.08, rng.uniform(0.4, 0.8), 1))
    sprite = Image.composite(Image.new("RGB", size, dark), Image.new("RGB", size, light), shading)
    points = [(p.real, p.imag) for p in (outline * 0.47 + 0.5 + 0.5j) * _SIDE]
    ImageDraw.Draw(sprite).line([*points, points[0]], _colour(hue, 0.9, 0.45), 9, "curve")
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).polygon(points, 255)
    sprite.putalpha(mask)
    return sprite


def _background(rng: np.random.Generator) -> Image.Image:
    """Soft colours, with discs and tiles that the detector must learn to pass over."""
    hue, value = rng.random(), rng.uniform(0.45, 0.85)
    spots = [
        _colour(hue + rng.normal(0, 0.08), rng.uniform(0.1, 0.4), value + rng.uniform(-0.15, 0.15))
        for _ in range(20)
    ]
    image = Image.fromarray(np.array(spots, np.uint8).reshape(4, 5, 3)).resize((640, 480))
    pen = ImageDraw.Draw(image, "RGBA")
    for _ in range(18):
        (x, y), radius = rng.random(2) * image.size, rng.uniform(8, 55)
        fill = (*_colour(rng.random(), rng.uniform(0, 0.6), 1), int(rng.integers(30, 130)))
        pen.regular_polygon((x, y, radius), int(rng.choice([4, 48])), rng.uniform(0, 90), fill)
    return image
