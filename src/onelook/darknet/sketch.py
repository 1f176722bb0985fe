"""Writing a cfg in a few words."""

import re

from onelook.core.boxes import Size
from onelook.darknet.cfg import Cfg, Section

_CONVOLUTION = re.compile(r"(\d+)?k(\d)(?:s(\d))?(L)?")


def widened(filters: int, width: float) -> int:
    return filters if width == 1 else 8 * max(1, round(filters * width / 8))


class Sketch:
    """Each method adds layers, and gives the index of the last."""

    def __init__(self, classes: int, width: float = 1, timm: bool = False) -> None:
        """`width` scales the filters. With `timm`, the backbone is left to a timm network."""
        self.classes, self.width, self.timm = classes, width, timm
        self.normalised = True  # whether the convolutions to come have batch norms
        self.filters = 0  # of the last layer, which a depthwise convolution keeps
        self._layers: list[Section] = []

    def cfg(self, name: str, size: Size) -> Cfg:
        # Darknet's own training settings, so that it can go on from an exported file.
        net = Section("net", source=name).but(
            batch=1, subdivisions=1, width=size[0], height=size[1], channels=3, momentum=0.9,
            decay=0.0005, learning_rate=0.001, burn_in=1000, max_batches=6000,
        )  # fmt: skip
        return Cfg(net, tuple(Section(s.kind, s.options, name) for s in self._layers))

    def add(self, kind: str, **options: object) -> int:
        self._layers.append(Section(kind).but(**options))
        return len(self._layers) - 1

    def scaled(self, filters: int) -> int:
        return widened(filters, self.width)

    def run(self, words: str) -> int:
        """`64k3s2` is 64 filters of 3×3 at stride 2, and leaky unless it ends in `L` for linear.

        Without a number of filters it is depthwise. `M` is a 2×2 max pool of stride 2.
        """
        for word in words.split():
            if not (match := _CONVOLUTION.fullmatch(word)):
                self.add({"M": "maxpool"}[word], size=2, stride=2)
                continue
            self.filters = self.scaled(int(match[1])) if match[1] else self.filters
            self.add(
                "convolutional",
                batch_normalize=1 if self.normalised else None,
                filters=self.filters,
                groups=None if match[1] else self.filters,
                size=match[2],
                stride=match[3] or 1,
                pad=1,
                activation="linear" if match[4] else "leaky",
            )
        return len(self._layers) - 1

    def route(self, *layers: int, **options: object) -> int:
        return self.add("route", layers=layers, **options)

    def features(self, *strides: int) -> list[int]:
        return [self.add("features", stride=stride) for stride in strides]

    def residual(self, words: str, dropout: float = 0) -> int:
        start = len(self._layers) - 1
        self.run(words)
        if dropout:
            self.add("dropout", probability=dropout)
        return self.add("shortcut", **{"from": start - len(self._layers)}, activation="linear")

    def pyramid(self, *sizes: int) -> int:
        """Spatial pyramid pooling: the last layer, after its max pools from largest to smallest."""
        parts = [len(self._layers) - 1]
        for size in sizes:
            if len(parts) > 1:
                self.route(parts[-1])
            parts.insert(0, self.add("maxpool", stride=1, size=size))
        return self.route(*parts)

    def merge(self, coarse: int, words: str, fine: int) -> int:
        """Take `coarse` through `words`, double its size, and join it to `fine`."""
        self.route(coarse)
        self.run(words)
        return self.route(self.add("upsample", stride=2), fine)

    def head(self, kind: str, boxes: int, **options: object) -> int:
        filters = boxes * (5 + self.classes)
        self.add("convolutional", filters=filters, size=1, stride=1, pad=1, activation="linear")
        return self.add(kind, classes=self.classes, **options)
