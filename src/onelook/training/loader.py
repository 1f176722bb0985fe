"""Batches of augmented pictures. A batch depends on the seed, its step and the progress alone."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.parallel import ordered_map
from onelook.data.dataset import Sample
from onelook.media.pictures import Picture
from onelook.models.base import Recipe, Targets
from onelook.training.augment import compose
from onelook.training.schedule import Schedule
from onelook.training.store import PictureStore

_MOST_REPEATS = 4


@dataclass(frozen=True)
class Batch:
    pixels: np.ndarray  # (B, H, W, 3) uint8
    truth: list[list[Detections]]  # of each tile of each picture

    def to(self, device: torch.device) -> tuple[torch.Tensor, Targets]:
        tiles = [(i, tile) for i, picture in enumerate(self.truth) for tile in picture]
        boxes = np.concatenate([tile.boxes for _, tile in tiles])
        labels = np.concatenate([tile.labels for _, tile in tiles])
        pictures = np.concatenate([np.full(len(tile), i) for i, tile in tiles])
        crowd = np.concatenate([tile.flag("crowd") for _, tile in tiles])
        crowds = np.column_stack([pictures[crowd], boxes[crowd]]).astype(np.float32)
        arrays = (self.pixels, boxes[~crowd], labels[~crowd], pictures[~crowd], crowds)
        pixels, *targets = (torch.from_numpy(array).to(device) for array in arrays)
        return pixels, Targets(*targets)


class Loader:
    def __init__(
        self,
        samples: Sequence[Sample],
        store: PictureStore,
        canvas: Size,
        recipe: Recipe,
        seed: int,
        ahead: bool,
    ) -> None:
        """With `ahead`, threads prepare batches during a step: right unless it needs the cores."""
        self._samples, self._store, self._canvas = samples, store, canvas
        self._recipe, self._seed, self._ahead = recipe, seed, ahead
        self.steps_per_epoch = math.ceil(len(samples) / recipe.batch)
        self._weights = _weights(samples, recipe.augmentation.balance)
        self._order = lru_cache(4)(self._draw_epoch)

    def batches(self, schedule: Schedule) -> Iterator[Batch]:
        """Without end."""
        steps = ((step, schedule.progress(step)) for step in itertools.count())
        return (ordered_map if self._ahead else map)(lambda at: self.batch(*at), steps)

    def batch(self, step: int, progress: float) -> Batch:
        rng = np.random.default_rng([self._seed, step, 1])
        size, settings, sizing = self._recipe.batch, self._recipe.augmentation, self._store.sizing
        grown = np.interp(progress, (0, settings.full_size_at), (settings.start_small, 1))
        width, height = (
            max(1, round(grown * n / sizing.stride)) * sizing.stride for n in self._canvas
        )
        zoom = math.sqrt(width * height / math.prod(self._canvas))
        pixels = np.empty((size, height, width, 3), np.uint8)
        truth = [
            compose(
                canvas,
                self._pictures(step * size + i, rng),
                settings,
                progress,
                zoom,
                sizing.pad,
                rng,
            )
            for i, canvas in enumerate(pixels)
        ]
        return Batch(pixels, truth)

    def _pictures(
        self, turn: int, rng: np.random.Generator
    ) -> Iterator[tuple[Picture, Detections]]:
        """The picture whose turn it is, then random ones of this epoch to join it in a mosaic."""
        epoch, position = divmod(turn, len(self._samples))
        order = self._order(epoch)
        while True:
            sample = self._samples[order[position]]
            yield self._store[sample], sample.truth
            position = int(rng.integers(len(order)))

    def _draw_epoch(self, epoch: int) -> np.ndarray:
        """As many draws as there are pictures, each picture as near to its weight as can be."""
        rng, total = np.random.default_rng([self._seed, epoch, 0]), len(self._samples)
        marks = (np.arange(total) + rng.random()) * self._weights.sum() / total
        return rng.permutation(np.searchsorted(self._weights.cumsum()[:-1], marks))


def _weights(samples: Sequence[Sample], balance: float) -> np.ndarray:
    """Pictures of rare classes are drawn more often (Gupta et al., LVIS, 2019), within reason."""
    present = [np.unique(sample.truth.labels) for sample in samples]
    pictures = np.bincount(np.concatenate(present)).clip(min=1)
    repeats = ((pictures.max() / pictures) ** balance).clip(max=_MOST_REPEATS)
    return np.array([repeats[labels].max(initial=1) for labels in present])
