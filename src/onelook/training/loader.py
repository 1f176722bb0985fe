"""Batches of augmented pictures. A batch depends on the seed, its step and the progress alone."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.parallel import ordered_map
from onelook.data.dataset import Sample
from onelook.media.pictures import Picture
from onelook.models.base import Targets
from onelook.models.recipe import Recipe, View
from onelook.training.augment import compose
from onelook.training.schedule import Schedule
from onelook.training.store import PictureStore

_MOST_REPEATS = 4


@dataclass(frozen=True)
class Batch:
    pixels: np.ndarray  # (B, H, W, 3) uint8
    truth: list[list[Detections]]  # of each tile of each picture, in the model's classes
    tags: np.ndarray  # (T,) the classes of the last T pictures, which are not in `truth`
    seen: int  # pictures before these

    def to(self, device: torch.device) -> tuple[torch.Tensor, Targets]:
        tiles = [(i, tile) for i, picture in enumerate(self.truth) for tile in picture]
        boxes = np.concatenate([tile.boxes for _, tile in tiles])
        labels = np.concatenate([tile.labels for _, tile in tiles])
        pictures = np.concatenate([np.full(len(tile), i) for i, tile in tiles])
        crowd = np.concatenate([tile.flag("crowd") for _, tile in tiles])
        crowds = np.column_stack([pictures[crowd], boxes[crowd]]).astype(np.float32)
        arrays = (self.pixels, self.tags, boxes[~crowd], labels[~crowd], pictures[~crowd], crowds)
        pixels, tags, *rest = (torch.from_numpy(array).to(device) for array in arrays)
        return pixels, Targets._make([*rest, tags if len(tags) else None, self.seen, 0])


@dataclass
class Loader:
    samples: Sequence[Sample]
    store: PictureStore
    canvas: Size
    recipe: Recipe
    seed: int
    ahead: bool  # threads prepare batches during a step: right unless the step needs the cores
    view: View | None = None
    places: np.ndarray | None = None  # the model's label for each of the samples' classes
    tagged: Sequence[tuple[Sample, int]] = ()  # pictures that have a model's label, but no boxes

    def __post_init__(self) -> None:
        self.steps_per_epoch = math.ceil(len(self.samples) / self.recipe.batch)
        self._weights = _weights(self.samples, self.recipe.augmentation.balance)
        self._order = lru_cache(4)(self._draw_epoch)

    def batches(self, schedule: Schedule) -> Iterator[Batch]:
        """Without end."""
        steps = ((step, schedule.progress(step)) for step in itertools.count())
        return (ordered_map if self.ahead else map)(lambda at: self.batch(*at), steps)

    def batch(self, step: int, progress: float) -> Batch:
        rng = np.random.default_rng([self.seed, step, 1])
        size, settings, pad = self.recipe.batch, self.recipe.augmentation, self.store.sizing.pad
        width, height = self._size(progress)
        zoom = math.sqrt(width * height / math.prod(self.canvas))
        # Half as many again have only a class.
        extra = rng.integers(len(self.tagged), size=max(1, size // 2)) if self.tagged else ()
        pixels, truth = np.empty((size + len(extra), height, width, 3), np.uint8), []
        for i in range(size):
            pictures = self._pictures(step * size + i, rng)
            truth.append(
                compose(pixels[i], pictures, settings, progress, zoom, pad, rng, self.view)
            )
        for canvas, (sample, _) in zip(pixels[size:], (self.tagged[i] for i in extra), strict=True):
            whole = iter([(self.store[sample], sample.truth[:0])])
            compose(canvas, whole, replace(settings, mosaic=0), progress, zoom, pad, rng, self.view)
        return Batch(
            pixels, truth, np.array([self.tagged[i][1] for i in extra], np.int64), step * size
        )

    def _size(self, progress: float) -> Size:
        settings, sizing = self.recipe.augmentation, self.store.sizing
        if sizing.fixed:
            return self.canvas
        grown = np.interp(progress, (0, settings.full_size_at), (settings.start_small, 1))
        width, height = (
            max(1, round(grown * n / sizing.stride)) * sizing.stride for n in self.canvas
        )
        return width, height

    def _pictures(
        self, turn: int, rng: np.random.Generator
    ) -> Iterator[tuple[Picture, Detections]]:
        """The picture whose turn it is, then random ones of this epoch to join it in a mosaic."""
        epoch, position = divmod(turn, len(self.samples))
        order = self._order(epoch)
        while True:
            sample = self.samples[order[position]]
            labels = (
                sample.truth.labels if self.places is None else self.places[sample.truth.labels]
            )
            yield self.store[sample], replace(sample.truth, labels=labels)
            position = int(rng.integers(len(order)))

    def _draw_epoch(self, epoch: int) -> np.ndarray:
        """As many draws as there are pictures, each picture as near to its weight as can be."""
        rng, total = np.random.default_rng([self.seed, epoch, 0]), len(self.samples)
        marks = (np.arange(total) + rng.random()) * self._weights.sum() / total
        return rng.permutation(np.searchsorted(self._weights.cumsum()[:-1], marks))


def _weights(samples: Sequence[Sample], balance: float) -> np.ndarray:
    """Pictures of rare classes are drawn more often (Gupta et al., LVIS, 2019), within reason."""
    present = [np.unique(sample.truth.labels) for sample in samples]
    pictures = np.bincount(np.concatenate(present)).clip(min=1)
    repeats = ((pictures.max() / pictures) ** balance).clip(max=_MOST_REPEATS)
    return np.array([repeats[labels].max(initial=1) for labels in present])
