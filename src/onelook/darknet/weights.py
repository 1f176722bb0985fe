"""Reading and writing `.weights` files. Tensors are named `layers.N.` and as in the layout."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from onelook.core.errors import ModelError
from onelook.darknet.cfg import Cfg
from onelook.darknet.layout import Layer, lay_out

_HEADER = struct.pack("<3iq", 0, 2, 5, 0)  # AlexeyAB's version, and no pictures seen


def read_weights(
    path: Path, layers: Sequence[Layer], partial: bool = False
) -> dict[str, np.ndarray]:
    """With `partial`, the file may end between two layers, as a `.conv.N` file does."""
    offset, floats, transposed = _header(path)
    used = _layers_filled(path, layers, floats, partial)
    values, tensors, start = np.fromfile(path, "<f4", offset=offset), {}, 0
    for index, layer in enumerate(layers[:used]):
        for name, shape in layer.tensors.items():
            stored = values[start : (start := start + math.prod(shape))]
            if not np.isfinite(stored).all():
                raise ModelError(
                    f"{path}: layer {index} holds values that are not numbers, as when training "
                    "has diverged. Take earlier weights."
                )
            flipped = transposed and name == "linear.weight"
            stored = stored.reshape(shape[::-1]).T if flipped else stored.reshape(shape)
            tensors[f"layers.{index}.{name}"] = stored
    return tensors


def weights_bytes(layers: Sequence[Layer], tensors: Mapping[str, np.ndarray]) -> bytes:
    names = (f"layers.{i}.{name}" for i, layer in enumerate(layers) for name in layer.tensors)
    return b"".join([_HEADER, *(tensors[name].astype("<f4").tobytes() for name in names)])


def classes_held(
    path: Path, for_classes: Callable[[int], Cfg], likely: Sequence[int]
) -> int | None:
    """The number of classes for which a network has just as many weights as the file."""

    def floats(classes: int) -> int:
        return sum(layer.floats for layer in lay_out(for_classes(classes)))

    held = _header(path)[1]
    solved = 1 + int(held - floats(1)) // (floats(2) - floats(1))  # each class adds as many
    for classes in (*likely, solved):
        with suppress(ModelError):
            if floats(classes) == held:
                return classes
    return None


def _header(path: Path) -> tuple[int, float, bool]:
    """The header's length, the floats after it, and whether matrices are stored transposed."""
    with path.open("rb") as file:
        start = file.read(12).ljust(12, b"\xff")
    major, minor, revision = struct.unpack("<3i", start)
    if not all(0 <= number < 1 << 16 for number in (major, minor, revision)):
        raise ModelError(
            f"{path} is not a Darknet weights file. It may be a web page, a Git LFS pointer or "
            "an archive saved under that name: fetch it again."
        )
    length = 20 if 10 * major + minor >= 2 and max(major, minor) < 1000 else 16
    return length, (path.stat().st_size - length) / 4, max(major, minor) > 1000


def _layers_filled(path: Path, layers: Sequence[Layer], floats: float, partial: bool) -> int:
    left, cfg = floats, layers[0].section.source
    for index, layer in enumerate(layers):
        if layer.floats > left:
            if partial and not left and floats:
                return index
            line = layer.section.lines.get("")
            raise ModelError(
                f"{path} is too short for {cfg}: it ends {'in' if left else 'before'} layer "
                f"{index}, [{layer.section.kind}]{f' at line {line}' if line else ''}. "
                + (
                    "It is cut short, or was trained with another cfg or number of classes."
                    if left
                    else "Such a partial file can start `onelook train`, but cannot detect."
                )
            )
        left -= layer.floats
    if left:
        raise ModelError(
            f"{path} is too long for {cfg}: {4 * left:,.0f} bytes are left after its last layer, "
            f"{len(layers) - 1}. It was trained with another cfg or number of classes."
        )
    return len(layers)
