"""SSD's priors, predictors, matching and loss."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from onelook.models.assignment import cells_of, in_crowd, winners
from onelook.models.base import Blueprint, Meanings, Network, Targets
from onelook.models.overlap import around, centres, iou, sides
from onelook.models.ssd.body import Body, Variant

_CENTRE, _SIZE = 0.1, 0.2  # the units of a prediction, which the paper calls variances
_MATCH = 0.5  # the IoU from which any prior learns an object
_NEGATIVES = 3  # for each positive
_CHOICES = 8  # of an object, for a prior of its own


class Raw(NamedTuple):
    offsets: Tensor  # (B, A, 4)
    logits: Tensor  # (B, A, 1 + C), background first


class Ssd(Network):
    priors: Tensor  # (A, 4) centre and size, in input pixels

    def __init__(self, variant: Variant, blueprint: Blueprint, weights: Path | None) -> None:
        super().__init__()
        self.body, self._per_cell = Body(variant, blueprint, weights), variant.per_cell
        self._values = 5 + len(blueprint.classes)
        self.predict, priors = nn.ModuleList(), []
        sizes = blueprint.design["sizes"]
        for level, (channels, height, width) in enumerate(self.body.shapes):
            count = variant.per_cell[level]
            conv = nn.Conv2d(channels, count * self._values, 3, padding=1)
            conv.weight.data *= 0.1
            background = math.log(50 * len(blueprint.classes))  # starts at 98%
            biases = [0, 0, 0, 0, background] + [0] * len(blueprint.classes)
            conv.bias = nn.Parameter(torch.tensor(biases * count))
            self.predict.append(conv)
            shared = (blueprint.size[0] / width, blueprint.size[1] / height)
            step = (variant.steps[level],) * 2 if level < len(variant.steps) else shared
            points = (cells_of(height, width, conv.weight.device) + 0.5) * torch.tensor(step)
            shapes = _shapes(*sizes[level : level + 2])[:count]
            pairs = torch.broadcast_tensors(points[:, None], shapes)
            priors.append(torch.cat(pairs, 2).flatten(0, 1))
        self.register_buffer("priors", torch.cat(priors), persistent=False)

    def forward(self, pixels: Tensor) -> Raw:
        outputs = (last(x) for last, x in zip(self.predict, self.body(pixels), strict=True))
        rows = torch.cat([x.permute(0, 2, 3, 1).flatten(1) for x in outputs], 1).float()
        rows = rows.reshape(-1, len(self.priors), self._values)
        return Raw(rows[..., :4], rows[..., 4:])

    def decode(self, raw: Raw) -> tuple[Tensor, Tensor]:
        centre, size = self.priors[:, :2], self.priors[:, 2:]
        growth = (_SIZE * raw.offsets[..., 2:]).clamp(max=12).exp()
        boxes = around(centre + _CENTRE * raw.offsets[..., :2] * size, size * growth)
        return boxes, raw.logits.softmax(2)[..., 1:]

    def loss(self, raw: Raw, targets: Targets) -> dict[str, Tensor]:
        owner, (centre, size) = self.match(targets, len(raw.logits)), self.priors.split(2, 1)
        positive = owner >= 0  # -1 takes the row that is added last, which is background
        truth = torch.cat([targets.boxes, around(centre[:1], size[:1])])[owner]
        labels = torch.cat([targets.labels + 1, targets.labels.new_zeros(1)])[owner]

        moved = (centres(truth) - centre) / (_CENTRE * size)
        wanted = torch.cat([moved, (sides(truth) / size).log() / _SIZE], 2)
        box = functional.smooth_l1_loss(raw.offsets, wanted, reduction="none").sum(2)
        wrong = functional.cross_entropy(
            raw.logits.mT, labels, reduction="none", label_smoothing=targets.smoothing
        )
        with torch.no_grad():
            idle = ~positive & ~in_crowd(centre, targets.crowds, len(owner))
            rank = torch.where(idle, wrong, -1).argsort(1, descending=True).argsort(1)
            # A picture without objects gets as many negatives as if it had one, or none could
            # teach what background is.
            hard = idle & (rank < _NEGATIVES * positive.sum(1, keepdim=True).clamp(min=1))
        total = positive.sum().clamp(min=1)
        return {
            "box": (box * positive).sum() / total,
            "class": (wrong * (positive | hard)).sum() / total,
        }

    @torch.no_grad()
    def match(self, targets: Targets, batch: int) -> Tensor:
        """(B, A): the object that each prior learns, or -1."""
        count, pictures = len(self.priors), targets.pictures[:, None]
        corners = around(*self.priors.split(2, 1)).T.contiguous().T
        overlaps = iou(targets.boxes[:, None], corners)  # (N, A)
        objects, rows = (
            torch.arange(len(overlaps), device=pictures.device),
            pictures.expand_as(overlaps),
        )
        best = overlaps.new_full((batch, count), _MATCH).scatter_reduce_(0, rows, overlaps, "amax")
        leading = torch.where(overlaps >= best[targets.pictures], objects[:, None], -1)
        owner = objects.new_full((batch, count), -1).scatter_reduce_(0, rows, leading, "amax")

        # Each object also gets a prior of its own. One that is outbid moves to its next choice.
        bids, choices = overlaps.topk(_CHOICES, 1)
        turn = torch.zeros_like(pictures)
        for _ in range(_CHOICES):
            slots = pictures * count + choices.gather(1, turn)
            won = winners(slots, bids.gather(1, turn) + 1e-6, owner.numel())
            turn = (turn + ~won).clamp(max=_CHOICES - 1)
        own = torch.full_like(owner, -1).flatten()
        own.scatter_reduce_(0, slots[:, 0], torch.where(won[:, 0], objects, -1), "amax")
        return torch.where(own >= 0, own, owner.flatten()).view_as(owner)

    def backbone_layers(self) -> nn.Module:
        return self.body.backbone

    def predictors(self) -> nn.ModuleList:
        return self.predict

    def meanings(self, classes: Sequence[str]) -> list[Meanings]:
        parts = [*range(5), *classes]
        return [[(prior, part) for prior in range(n) for part in parts] for n in self._per_cell]


def _shapes(least: float, most: float) -> Tensor:
    """(6, 2): two squares, then the ratios 2, ½, 3 and ⅓."""
    between, roots = math.sqrt(least * most), [ratio**0.5 for ratio in (2, 1 / 2, 3, 1 / 3)]
    return torch.tensor(
        [(least, least), (between, between), *((least * r, least / r) for r in roots)]
    )
