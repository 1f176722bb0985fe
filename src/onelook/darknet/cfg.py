"""Reading and writing `.cfg` text as Darknet understands it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from onelook.core.boxes import Size
from onelook.core.errors import ModelError
from onelook.core.reading import read_small_text
from onelook.core.units import SIDES

MOST_LAYERS = 2000
HEADS = ("yolo", "region", "detection")
_ALIASES = {
    "network": "net",
    "conv": "convolutional",
    "conn": "connected",
    "max": "maxpool",
    "avg": "avgpool",
    "soft": "softmax",
    "reorg_old": "reorg",
}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)  # what C's atof takes


@dataclass(frozen=True)
class Section:
    kind: str
    options: Mapping[str, str] = field(default_factory=dict)
    source: str = field(default="the cfg", compare=False)
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)  # "" is the heading

    def error(self, problem: str, key: str = "") -> ModelError:
        line = self.lines.get(key) or self.lines.get("")
        return ModelError(f"{self.source}{f', line {line}' if line else ''}: {problem}")

    def but(self, **changes: object) -> Self:
        """With other options. None removes one, and a list is joined by commas."""
        options = {**self.options, **{key: _written(value) for key, value in changes.items()}}
        return replace(self, options={key: text for key, text in options.items() if text})

    def text(self, key: str, default: str = "") -> str:
        return self.options.get(key, default)

    def numbers(self, key: str) -> list[float]:
        matches = [_NUMBER.match(part) for part in self.text(key).split(",") if part]
        values = [float(match[0]) if match else math.nan for match in matches]
        if not all(abs(value) < 2**31 for value in values):
            raise self.error(f"{key}={self.text(key)[:60]} is not a usable number.", key)
        return values

    def number(self, key: str, default: float) -> float:
        return next(iter(self.numbers(key)), default)

    def integer(self, key: str, default: int, least: int = 0, most: int = 1_000_000) -> int:
        value = int(self.number(key, default))
        if not least <= value <= most:
            raise self.error(f"{key} is {value}, but must be from {least} to {most:,}.", key)
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(int(self.number(key, default)))


@dataclass(frozen=True)
class Cfg:
    net: Section
    layers: tuple[Section, ...]

    @property
    def size(self) -> Size:
        width, height = (self.net.integer(k, 0, SIDES[0], SIDES[-1]) for k in ("width", "height"))
        return width, height

    @property
    def channels(self) -> int:
        if (channels := self.net.integer("channels", 3)) not in (1, 3):
            raise self.net.error("channels must be 3 for colour or 1 for grey.", "channels")
        return channels

    @property
    def heads(self) -> dict[int, Section]:
        """The detecting layers, by their index. A classifier has none."""
        return {i: layer for i, layer in enumerate(self.layers) if layer.kind in HEADS}

    @property
    def head(self) -> Section:
        """The last detecting layer, whose settings Darknet takes for all of them."""
        if not self.heads:
            raise ModelError(
                f"{self.net.source} has no [yolo], [region] or [detection] layer, so it finds no "
                "boxes. A classifier can start a detector: onelook train DATA -m yolov3 "
                "--weights darknet53.weights, with its cfg beside the weights."
            )
        return self.layers[max(self.heads)]

    @property
    def classes(self) -> int:
        return class_count(self.head)

    def with_layers(self, changed: Mapping[int, Section]) -> Self:
        return replace(self, layers=tuple(changed.get(i, s) for i, s in enumerate(self.layers)))

    def text(self) -> str:
        return "\n".join(
            f"[{section.kind}]\n" + "".join(f"{k}={v}\n" for k, v in section.options.items())
            for section in (self.net, *self.layers)
        )


def class_count(head: Section) -> int:
    return head.integer("classes", 1 if head.kind == "detection" else 20, 1, 100_000)


def read_cfg(path: Path) -> Cfg:
    return parse_cfg(read_small_text(path), str(path))


def parse_cfg(text: str, source: str) -> Cfg:
    found: list[tuple[str, dict[str, str], dict[str, int]]] = []
    for number, written in enumerate(text.splitlines(), 1):
        line = re.split("[#;]", "".join(written.split()), maxsplit=1)[0]
        key, equals, value = line.partition("=")
        if heading := re.fullmatch(r"\[(\w+)\]", line):
            found.append((_ALIASES.get(heading[1], heading[1]), {}, {"": number}))
        elif found and key and equals and not key.startswith("["):
            found[-1][1].setdefault(key, value)  # as in Darknet, the first one wins
            found[-1][2].setdefault(key, number)
        elif line:
            raise ModelError(
                f"{source}, line {number}: {written.strip()[:60]!r} is neither a [section] nor "
                "key=value inside one. Is this a Darknet cfg?"
            )
        if len(found) > MOST_LAYERS + 1:
            raise ModelError(f"{source} has more than {MOST_LAYERS:,} layers, which is the limit.")
    if len(found) < 2 or found[0][0] != "net":
        raise ModelError(f"{source} is not a Darknet cfg: it needs [net] first, and then layers.")
    net, *layers = (Section(kind, options, source, lines) for kind, options, lines in found)
    return Cfg(net, tuple(layers))


def _written(value: object) -> str:
    if isinstance(value, list | tuple | range):
        return ",".join(map(_written, value))
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
