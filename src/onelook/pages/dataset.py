"""The pages of `data check` and `data anchors`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from onelook.core.boxes import sides
from onelook.data.anchors import Anchors
from onelook.data.check import Check
from onelook.data.dataset import Sample
from onelook.data.problems import by_kind
from onelook.media.draw import draw
from onelook.media.resize import read_fitted
from onelook.pages.charts import Chart, Series
from onelook.pages.render import FIGURE, write_page

_SAMPLES, _COPIES, _DOTS, _COLOURS = 12, 6, 3000, 10  # the most of each that a page shows


def write_check(path: Path, found: Check) -> None:
    samples = found.dataset.samples
    leaks_first = sorted(found.copies, key=lambda group: len({s.split for s in group}) == 1)
    write_page(
        path,
        "check.html",
        title=found.dataset.root.resolve().name,
        check=found,
        problems=by_kind(found.dataset.problems),
        charts=_box_charts(found) if len(found.boxes) else [],
        samples=[(sample, _drawn(sample)) for sample in _varied(samples)],
        copies=[[(s, _drawn(s)) for s in _pair(group)] for group in leaks_first[:_COPIES]],
    )


def write_anchors(
    path: Path,
    title: str,
    anchors: Anchors,
    head: Sequence[str],
    rows: Sequence[Sequence[object]],
    cfg: str,
) -> None:
    shown = _some(len(anchors.shapes))
    shapes, nearest = anchors.shapes[shown], anchors.nearest[shown]
    series = [
        Series(str(k + 1), shapes[nearest == k, 0], shapes[nearest == k, 1], k, "dots")
        for k in range(len(anchors.sizes))
    ]
    series.append(Series("anchors", anchors.sizes[:, 0], anchors.sizes[:, 1], 0, "rings"))
    chart = Chart("Boxes and their anchors", "width, input pixels", "height", series)
    write_page(
        path,
        "anchors.html",
        title=title,
        anchors=anchors,
        chart=chart,
        head=head,
        rows=rows,
        cfg=cfg,
    )


def _some(total: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(total)[:_DOTS]


def _box_charts(found: Check) -> list[Chart]:
    samples, classes, shown = found.dataset.samples, found.dataset.classes, _some(len(found.boxes))
    boxes = np.concatenate([s.truth.boxes / np.tile(s.size, 2) for s in samples])[shown]
    labels = np.concatenate([sample.truth.labels for sample in samples])[shown]
    counts = np.bincount(labels)
    common = [int(k) for k in np.argsort(-counts, kind="stable")[:_COLOURS] if counts[k]]

    def dots(points: np.ndarray) -> list[Series]:
        groups = [(classes[k], labels == k, k) for k in common]
        groups += [("others", ~np.isin(labels, common), len(classes))]
        return [
            Series(name, points[at, 0], points[at, 1], k, "dots")
            for name, at, k in groups
            if at.any()
        ]

    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 * (1, -1) + (0, 1)
    return [
        Chart("Box sizes, as shares of the picture", "width", "height", dots(sides(boxes))),
        Chart("Where their centres lie", "from the left", "from the bottom", dots(centres), 1, 1),
    ]


def _varied(samples: Sequence[Sample]) -> list[Sample]:
    """A random few, beginning with those that add a class."""
    shuffled = [samples[i] for i in _some(len(samples))]
    first = {label: s for s in reversed(shuffled) for label in s.truth.labels.tolist()}
    return list(dict.fromkeys([*first.values(), *shuffled]))[:_SAMPLES]


def _pair(group: Sequence[Sample]) -> list[Sample]:
    return [group[0], max(group[1:], key=lambda sample: sample.split != group[0].split)]


def _drawn(sample: Sample) -> Image.Image:
    return draw(read_fitted(sample.file, FIGURE), sample.truth)
