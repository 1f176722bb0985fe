"""One picture: sprites pasted on a background, with boxes tight on what stays visible."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

_FAINT = 24  # alpha below this is erased, so that no unseen fringe widens a box
_OPAQUE = 128  # alpha from which a pixel hides what lies under it
_LEAST_VISIBLE = 0.5  # the share of each object that later ones must leave uncovered
_TRIES = 30  # places tried for a sprite before it is left out


@dataclass
class Placed:
    sprite: int  # its position among those given
    visible: np.ndarray  # (H, W) bool, over the sprite's own rectangle
    left: int
    top: int
    pixels: int  # visible before anything covered it

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.visible.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def box(self) -> tuple[int, int, int, int]:
        xs, ys = np.flatnonzero(self.visible.any(0)), np.flatnonzero(self.visible.any(1))
        return self.left + xs[0], self.top + ys[0], self.left + xs[-1] + 1, self.top + ys[-1] + 1


def trimmed(sprite: Image.Image) -> Image.Image | None:
    """Without its faint fringe and transparent margin; None if nothing is left."""
    sprite = sprite.copy()
    sprite.putalpha(sprite.getchannel("A").point(lambda alpha: alpha * (alpha >= _FAINT)))
    box = sprite.getbbox()
    return sprite.crop(box) if box else None


def posed(sprite: Image.Image, side: float, degrees: float) -> Image.Image | None:
    """Turned, and scaled so that its longer side is `side` pixels."""
    turned = trimmed(sprite.rotate(degrees, Image.Resampling.BILINEAR, expand=True)) or sprite
    width, height = (max(1, round(n * side / max(turned.size))) for n in turned.size)
    return trimmed(turned.resize((width, height), Image.Resampling.BILINEAR))


def paste(
    canvas: Image.Image, sprites: Sequence[Image.Image | None], rng: np.random.Generator
) -> list[Placed]:
    """Paste each sprite, whole, at a random place where it hides too much of no other."""
    placed: list[Placed] = []
    for index, sprite in enumerate(sprites):
        if sprite is None:
            continue
        alpha = np.asarray(sprite.getchannel("A"))
        for _ in range(_TRIES):
            left, top = rng.integers(np.subtract(canvas.size, sprite.size) + 1).tolist()
            new = Placed(index, alpha > 0, left, top, int(np.count_nonzero(alpha)))
            clear = np.ones((canvas.height, canvas.width), bool)
            clear[new.window] = alpha < _OPAQUE
            rests = [old.visible & clear[old.window] for old in placed]
            pairs = list(zip(placed, rests, strict=True))
            if all(np.count_nonzero(rest) >= _LEAST_VISIBLE * old.pixels for old, rest in pairs):
                for old, rest in pairs:
                    old.visible = rest
                canvas.paste(sprite, (left, top), sprite)
                placed.append(new)
                break
    return placed
