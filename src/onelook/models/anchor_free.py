"""onelook-n and onelook-s: an ImageNet backbone, a top-down neck and an anchor-free head.

Each cell of three feature maps predicts class scores and, for each side of a box, a distribution
over its distance (Li et al., Generalized Focal Loss, 2020). Cells are assigned to objects by how
well they already predict them (Feng et al., TOOD, 2021).
"""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from onelook.core.spec import Sizing
from onelook.models.assignment import cells_of, in_crowd
from onelook.models.backbone import Backbone
from onelook.models.base import Blueprint, Family, Meanings, Network, Targets
from onelook.models.overlap import diou, iou
from onelook.models.recipe import Augmentation, Recipe

STRIDES = (8, 16, 32)
_BINS = 10  # distances of -0.5, 0.5 ... 8.5 cells; below 0 so that a cell can own a tiny box
_REACH = 2  # an object's candidates lie within this many cells of its centre, on each map
_POSITIVES = 10  # the most cells that learn one object
_NEAR = 6  # pixels from a tiny object's centre within which a cell counts as inside it


class Raw(NamedTuple):
    sides: Tensor  # (B, A, 4 · bins) logits of the distances to left, top, right, bottom
    classes: Tensor  # (B, A, C) logits
    cells: Tensor  # (A, 3) centre x, centre y and stride, in input pixels
    grids: list[torch.Size]  # the height and width of each map


def _block(inputs: int, outputs: int, side: int) -> nn.Sequential:
    # Dense, as depthwise kernels learn far more slowly for the same time a step.
    conv = nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class AnchorFree(Network):
    terms = ("class", "box", "sides")

    def __init__(self, blueprint: Blueprint, weights: Path | None, width: int) -> None:
        super().__init__()
        # The compact design has one residual head for all maps, so that a rare class learns from
        # all its sizes at once. The other has a plain head for each map.
        self._compact = compact = bool(blueprint.design.get("compact"))
        width = blueprint.scaled(width)
        self.backbone = Backbone(blueprint, weights, STRIDES, frozen_to=8, trim=compact)
        self.lateral = nn.ModuleList(_block(c, width, 1) for c in self.backbone.channels)
        self.neck = nn.ModuleList(_block(width, width, 3) for _ in STRIDES)
        self.head = nn.ModuleList(
            nn.Sequential(_block(width, width, 3), _block(width, width, 3)) for _ in STRIDES
        )
        self.predict = nn.ModuleList(_predictor(width, len(blueprint.classes)) for _ in STRIDES)
        if compact:  # norms and biases stay each map's own
            _share_kernels(self.head)
            _share_kernels(self.predict)

    def backbone_layers(self) -> nn.Module:
        return self.backbone

    def predictors(self) -> nn.ModuleList:
        return self.predict

    def meanings(self, classes: Sequence[str]) -> list[Meanings]:
        return [[*range(4 * _BINS), *classes] for _ in STRIDES]

    def forward(self, pixels: Tensor) -> Raw:
        maps = [lateral(x) for lateral, x in zip(self.lateral, self.backbone(pixels), strict=True)]
        for level in reversed(range(len(maps))):
            if level + 1 < len(maps):
                maps[level] = maps[level] + functional.interpolate(
                    maps[level + 1], scale_factor=2.0
                )
            maps[level] = self.neck[level](maps[level])
        outputs = [
            last(x + head(x) if self._compact else head(x))
            for last, head, x in zip(self.predict, self.head, maps, strict=True)
        ]
        rows = torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x in outputs], 1).float()
        grids = [x.shape[2:] for x in outputs]
        cells = torch.cat([_cells(g, s, rows.device) for g, s in zip(grids, STRIDES, strict=True)])
        return Raw(rows[..., : 4 * _BINS], rows[..., 4 * _BINS :], cells, grids)

    def decode(self, raw: Raw) -> tuple[Tensor, Tensor]:
        return _boxes(raw.sides, raw.cells), raw.classes.sigmoid()

    def loss(self, raw: Raw, targets: Targets) -> dict[str, Tensor]:
        cell, quality = (values.flatten() for values in _assign(raw, targets))
        picture, truth, labels = (
            values.repeat_interleave(_POSITIVES, 0)
            for values in (targets.pictures, targets.boxes, targets.labels)
        )
        cells, slots = raw.cells[cell], picture * len(raw.cells) + cell
        total = quality.sum().clamp(min=1)

        wanted = torch.zeros_like(raw.classes)
        wanted.view(-1).scatter_reduce_(0, slots * wanted.shape[2] + labels, quality, "amax")
        best = wanted.amax(2, keepdim=True)
        counted = (best[..., 0] > 0) | ~in_crowd(raw.cells[:, :2], targets.crowds, len(wanted))
        if targets.smoothing:
            wanted = wanted.lerp(best / 2, targets.smoothing)
        # Background that already scores low weighs less, leaving the steps to the hard cases.
        weights = torch.where(wanted > 0, 1, raw.classes.detach().sigmoid().sqrt())
        classes = functional.binary_cross_entropy_with_logits(
            raw.classes, wanted, weights * counted[..., None], reduction="sum"
        )

        sides = raw.sides[picture, cell]
        overlap = 1 - diou(_boxes(sides, cells), truth)
        # The true distance is shared between the two bins on either side of it.
        distances = torch.cat([cells[:, :2] - truth[:, :2], truth[:, 2:] - cells[:, :2]], 1)
        position = (distances / cells[:, 2:] + 0.5).clamp(0, _BINS - 1).T.contiguous()[:, None]
        shares = (1 - (position - torch.arange(_BINS, device=cell.device)[:, None]).abs()).relu()
        spread = -(shares * sides.T.unflatten(0, (4, _BINS)).log_softmax(1)).sum(1).mean(0)
        return {
            "class": 2 * classes / total,
            "box": 5 * (overlap * quality).sum() / total,
            "sides": 1.5 * (spread * quality).sum() / total,
        }


def _share_kernels(alike: nn.ModuleList) -> None:
    for first, *others in zip(*(part.modules() for part in alike), strict=True):
        for conv in others if isinstance(first, nn.Conv2d) else ():
            conv.weight = first.weight


def _predictor(width: int, classes: int) -> nn.Conv2d:
    conv = nn.Conv2d(width, 4 * _BINS + classes, 1)
    nn.init.normal_(conv.weight, std=0.01)
    # Every score starts at 1%, or the background would swamp the first steps.
    conv.bias = nn.Parameter(torch.tensor([0.0] * 4 * _BINS + [math.log(1 / 99)] * classes))
    return conv


def _cells(grid: torch.Size, stride: int, device: torch.device) -> Tensor:
    centres = cells_of(grid[0], grid[1], device) + 0.5
    return torch.cat([centres, torch.ones_like(centres[:, :1])], 1) * stride


def _boxes(sides: Tensor, cells: Tensor) -> Tensor:
    """(..., K, 4) xyxy from logits (..., K, 4 · bins) and their cells (..., K, 3)."""
    # Cells come last for the softmax, which does not vectorise along so short an axis as the bins.
    chances = (
        sides.transpose(-1, -2).reshape(*sides.shape[:-2], 4, _BINS, sides.shape[-2]).softmax(-2)
    )
    # Not a matrix product, which a runtime would take down to bf16.
    steps = torch.arange(_BINS, device=sides.device)[:, None] - 0.5
    reach = (chances * steps).sum(-2).transpose(-1, -2) * cells[..., 2:]
    return torch.cat([cells[..., :2] - reach[..., :2], cells[..., :2] + reach[..., 2:]], -1)


@torch.no_grad()
def _assign(raw: Raw, targets: Targets) -> tuple[Tensor, Tensor]:
    """(N, K): each object's cells, and the score that each should give, or 0 if it lost it."""
    truth, picture = targets.boxes[:, None], targets.pictures[:, None]
    cell, valid = _candidates(raw, targets.boxes)  # (N, K)
    overlap = iou(_boxes(raw.sides[picture, cell], raw.cells[cell]), truth) * valid
    fitness = raw.classes[picture, cell, targets.labels[:, None]].sigmoid().sqrt() * overlap**2
    fitness, best = fitness.topk(_POSITIVES, dim=1)
    cell, overlap = cell.gather(1, best), overlap.gather(1, best)

    # A cell that several objects want goes to the one that it overlaps most.
    key = picture * len(raw.cells) + cell
    most = overlap.new_zeros(raw.classes.shape[:2].numel())
    most.scatter_reduce_(0, key.flatten(), overlap.flatten(), "amax")
    won = (overlap > 0) & (overlap >= most[key])
    fitness, overlap = fitness * won, overlap * won
    # An object's best cell should score its best overlap, and the others less in proportion.
    quality = fitness / (fitness.amax(1, keepdim=True) + 1e-30) * overlap.amax(1, keepdim=True)
    return cell, quality


def _candidates(raw: Raw, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The cells around each object's centre, and whether they lie on the map and in the object.

    Looking only there keeps the cost in step with the objects, not objects times cells.
    """
    centre, half = (
        (truth[:, None, :2] + truth[:, None, 2:]) / 2,
        (truth[:, None, 2:] - truth[:, None, :2]) / 2,
    )
    steps = torch.arange(-_REACH, _REACH + 1, device=truth.device)
    around = torch.cartesian_prod(steps, steps)
    cells, on_map, start = [], [], 0
    for (height, width), stride in zip(raw.grids, STRIDES, strict=True):
        x, y = ((centre / stride).long() + around).unbind(2)
        on_map.append((x >= 0) & (x < width) & (y >= 0) & (y < height))
        cells.append((start + y * width + x) * on_map[-1])
        start += height * width
    cell = torch.cat(cells, 1)
    inside = ((raw.cells[cell][..., :2] - centre).abs() <= half.clamp(min=_NEAR)).all(2)
    return cell, torch.cat(on_map, 1) & inside


def family(name: str) -> Family:
    backbone, width, batch, rate = {
        "onelook-n": ("mobilenetv4_conv_small.e2400_r224_in1k", 64, 8, 8e-3),
        "onelook-s": ("resnet18.a1_in1k", 128, 16, 4e-3),
    }[name]
    # Whole pictures at the end teach the objects' true sizes, and what is labelled at an edge.
    views = Augmentation(scale_until=0.8)
    # A few hundred pictures are soon learnt by heart. A high rate, long averaged, resists that.
    recipe = Recipe(batch, rate=rate, hold=0.6, final_rate=0.1, average=0.1, augmentation=views)
    return Family(
        partial(AnchorFree, width=width),
        backbone,
        Sizing((640, 640)),
        recipe,
        vote_iou=0.6,
        design={"compact": name == "onelook-n"},
        options=("backbone", "backbone_weights", "width"),
    )
