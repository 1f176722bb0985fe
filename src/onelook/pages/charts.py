"""The geometry of small charts. `templates/charts.html` draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onelook.media.draw import class_colour

WIDTH, HEIGHT = 400, 220  # of the plotting area, in SVG units


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    colour: int  # as a class label, so that charts and drawn boxes agree
    mark: Literal["line", "dots", "rings"] = "line"

    @property
    def css(self) -> str:
        return "#{:02x}{:02x}{:02x}".format(*class_colour(self.colour))


@dataclass(frozen=True)
class Chart:
    """Both axes start at 0, and end at the given tops or at round numbers past the data."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    x_top: float | None = None
    y_top: float | None = None

    def ticks(self, axis: str) -> list[tuple[float, str]]:
        """Position and text of each tick of `x` or `y`."""
        values = self._ticks(axis)
        return [(self._place(axis, v, values[-1]), f"{v:g}") for v in values]

    def points(self, series: Series) -> list[tuple[float, float]]:
        x_top, y_top = self._ticks("x")[-1], self._ticks("y")[-1]
        pairs = zip(series.x, series.y, strict=True)
        return [(self._place("x", x, x_top), self._place("y", y, y_top)) for x, y in pairs]

    def _ticks(self, axis: str) -> list[float]:
        peaks = (float(np.max(getattr(series, axis), initial=0)) for series in self.series)
        top = getattr(self, f"{axis}_top") or max(peaks, default=0) or 1
        unit = 10 ** math.floor(math.log10(top / 5))
        step = next(unit * m for m in (1, 2, 5, 10) if unit * m * 6 >= top)
        return [step * i for i in range(math.ceil(top / step - 1e-9) + 1)]

    @staticmethod
    def _place(axis: str, value: float, top: float) -> float:
        share = min(float(value) / top, 1)
        return round(share * WIDTH if axis == "x" else (1 - share) * HEIGHT, 1)
