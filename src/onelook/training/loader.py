"""Batches of augmented pictures. A batch depends on the seed, its number and the progress alone."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
import torch

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.parallel import ordered_map
from onelook.core.units import parse_range
from onelook.data.dataset import Sample
from onelook.media.pictures import Picture
from onelook.models.base import Targets
from onelook.models.recipe import Recipe, View
from onelook.training.augment import compose
from onelook.training.plan import choose_canvas
from onelook.training.schedule import Schedule
from onelook.training.store import PictureStore
from onelook.training.team import Team

_MOST_REPEATS = 4
_SAME_SIZE = 10  # batches in a row, under --multi-scale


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
        pixels, tags, *rest = (_sent(array, device) for array in arrays)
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
    team: Team = field(default_factory=Team)  # whose processes take turns at the batches

    def __post_init__(self) -> None:
        rounds = math.ceil(len(self.samples) / (self.recipe.batch * self.team.size))
        self._batches_per_epoch = rounds * self.team.size
        self.steps_per_epoch = rounds / self.recipe.accumulate
        self._weights = _weights(self.samples, self.recipe.augmentation.balance)
        self._order = lru_cache(4)(self._draw_epoch)

    def batches(self, schedule: Schedule, first_step: int = 0) -> Iterator[Batch]:
        """This process's, without end."""
        each, team = self.recipe.accumulate, self.team
        turns = (
            (n * team.size + team.rank, schedule.progress(n // each))
            for n in itertools.count(first_step * each)
        )
        return (ordered_map if self.ahead else map)(lambda at: self.batch(*at), turns)

    def batch(self, number: int, progress: float) -> Batch:
        rng = np.random.default_rng([self.seed, number, 1])
        size, settings, sizing = self.recipe.batch, self.recipe.augmentation, self.store.sizing
        epoch, position = divmod(number, self._batches_per_epoch)
        order = self._order(epoch)
        own = [self.samples[i] for i in order[position]]
        full = choose_canvas(own, sizing) if settings.rectangular else self.canvas
        width, height = self._size(full, number, progress)
        zoom = math.sqrt(width * height / math.prod(full))
        paint = partial(
            compose, progress=progress, zoom=zoom, pad=sizing.pad, rng=rng, view=self.view
        )

        # Half as many again have only a class.
        drawn = rng.integers(len(self.tagged), size=max(1, size // 2)) if self.tagged else ()
        tagged = [self.tagged[i] for i in drawn]
        pixels = np.empty((size + len(tagged), height, width, 3), np.uint8)
        truth = [
            paint(pixels[i], self._pictures(sample, order.ravel(), rng), settings)
            for i, sample in enumerate(own)
        ]
        for canvas, (sample, _) in zip(pixels[size:], tagged, strict=True):
            paint(
                canvas, iter([(self.store[sample], sample.truth[:0])]), replace(settings, mosaic=0)
            )
        return Batch(pixels, truth, np.array([tag for _, tag in tagged], np.int64), number * size)

    def _size(self, full: Size, number: int, progress: float) -> Size:
        settings, sizing = self.recipe.augmentation, self.store.sizing
        if sizing.fixed:
            return full
        share = float(np.interp(progress, (0, settings.full_size_at), (settings.start_small, 1)))
        if settings.multi_scale:
            span = np.random.default_rng([self.seed, number // (_SAME_SIZE * self.team.size), 2])
            share = span.uniform(*parse_range(settings.multi_scale, "--multi-scale", 0, math.inf))
        least = 1 if self.recipe.batch > 1 else 2  # a batch norm needs two values
        width, height = (max(least, round(share * n / sizing.stride)) * sizing.stride for n in full)
        return width, height

    def _pictures(
        self, sample: Sample, others: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[Picture, Detections]]:
        """The picture whose turn it is, then random ones of this epoch to join it in a mosaic."""
        while True:
            labels = (
                sample.truth.labels if self.places is None else self.places[sample.truth.labels]
            )
            yield self.store[sample], replace(sample.truth, labels=labels)
            sample = self.samples[others[rng.integers(len(others))]]

    def _draw_epoch(self, epoch: int) -> np.ndarray:
        """(batches, B) indices, with each picture as near to its weight as can be."""
        rng, total = (
            np.random.default_rng([self.seed, epoch, 0]),
            self._batches_per_epoch * self.recipe.batch,
        )
        marks = (np.arange(total) + rng.random()) * self._weights.sum() / total
        drawn = rng.permutation(np.searchsorted(self._weights.cumsum()[:-1], marks))
        if self.recipe.augmentation.rectangular:
            shapes = [self.samples[i].size[0] / self.samples[i].size[1] for i in drawn]
            drawn = drawn[np.argsort(shapes, kind="stable")]
        return rng.permutation(drawn.reshape(-1, self.recipe.batch))


def _weights(samples: Sequence[Sample], balance: float) -> np.ndarray:
    """Pictures of rare classes are drawn more often (Gupta et al., LVIS, 2019), within reason."""
    present = [np.unique(sample.truth.labels) for sample in samples]
    pictures = np.bincount(np.concatenate(present)).clip(min=1)
    repeats = ((pictures.max() / pictures) ** balance).clip(max=_MOST_REPEATS)
    return np.array([repeats[labels].max(initial=1) for labels in present])


def _sent(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """From pinned memory a GPU fetches it by itself, and the host goes on."""
    tensor, queued = torch.from_numpy(array), device.type == "cuda"
    return (tensor.pin_memory() if queued else tensor).to(device, non_blocking=queued)
