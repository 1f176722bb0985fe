"""`[detection]`, the head of YOLOv1: an S×S grid from a dense layer, and one object a cell."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from onelook.core.boxes import Size
from onelook.darknet.cfg import Section
from onelook.darknet.heads import grid_side, owned
from onelook.darknet.layout import Layer
from onelook.models.assignment import cells_of, in_crowd, smoothed, winners
from onelook.models.base import Meanings, Targets
from onelook.models.darknet.head import Head
from onelook.models.overlap import around, centres, iou, sides


class Cells(NamedTuple):
    """G cells of M boxes each. The layer before gives these three blocks one after another."""

    classes: Tensor  # (B, G, C)
    confidences: Tensor  # (B, G, M)
    coordinates: Tensor  # (B, G, M, 4) the centre within the cell, and the roots of the sides


class Detection(Head):
    size: Tensor  # (2,) of the input
    cells: Tensor  # (G, 2)

    def __init__(self, layer: Layer, size: Size) -> None:
        super().__init__(layer)
        self._side, self._boxes = grid_side(self.section), len(owned(self.section))
        self._power = 2 if self.section.flag("sqrt") else 1
        self.register_buffer("size", torch.tensor(size).float(), persistent=False)
        cells = cells_of(self._side, self._side, self.size.device)
        self.register_buffer("cells", cells, persistent=False)

    def forward(self, x: Tensor) -> Cells:
        count, boxes = self._side**2, self._boxes
        blocks = (
            x.flatten(1).float().split([count * n for n in (self.classes, boxes, 4 * boxes)], 1)
        )
        classes = blocks[0].reshape(-1, count, self.classes)
        return Cells(
            classes.softmax(2) if self.section.flag("softmax") else classes,
            blocks[1].reshape(-1, count, boxes),
            blocks[2].reshape(-1, count, boxes, 4),
        )

    def decode(self, raw: Cells) -> tuple[Tensor, Tensor]:
        # The outputs are linear: two below zero must not make a score above it.
        scores = (raw.confidences[..., None].relu() * raw.classes[:, :, None]).clamp(0, 1)
        return self._corners(raw.coordinates, self.cells).flatten(1, 2), scores.flatten(1, 2)

    def loss(self, raw: Cells, targets: Targets) -> dict[str, Tensor]:
        scale, batch = self.section.number, len(raw.classes)
        position = centres(targets.boxes) / self.size * self._side
        column, row = position.long().clamp(0, self._side - 1).unbind(1)
        cell, picture = row * self._side + column, targets.pictures
        slot = picture * len(self.cells) + cell
        won = winners(slot, torch.ones_like(position[:, 0]), batch * len(self.cells))

        roots = (sides(targets.boxes) / self.size) ** (1 / self._power)
        wanted = torch.cat([position - self.cells[cell], roots], 1)
        coordinates = raw.coordinates[picture, cell]  # (N, M, 4)
        errors = (coordinates - wanted[:, None]).square().sum(2)
        with torch.no_grad():
            overlaps = iou(self._corners(coordinates, self.cells[cell]), targets.boxes[:, None])
            best = torch.where(overlaps > 0, overlaps, -errors).argmax(1, keepdim=True)
            responsible = torch.zeros_like(errors).scatter_(1, best, 1) * won[:, None]
            quality = overlaps if self.section.flag("rescore") else 1
            idle = torch.ones_like(raw.confidences).flatten(0, 1).index_add_(0, slot, -responsible)
            points = (self.cells + 0.5) / self._side * self.size
            idle = (
                idle.view_as(raw.confidences) * ~in_crowd(points, targets.crowds, batch)[..., None]
            )

        found = (responsible * (raw.confidences[picture, cell] - quality).square()).sum()
        background = (idle * raw.confidences.square()).sum()
        classes = raw.classes[picture, cell]
        named = torch.zeros_like(classes).scatter_(1, targets.labels[:, None], 1)
        wrong = (classes - smoothed(named, targets, self.classes)).square().sum(1)
        return {
            "box": scale("coord_scale", 1) * (responsible * errors).sum() / 2,
            "object": (scale("object_scale", 1) * found + scale("noobject_scale", 1) * background)
            / 2,
            "class": scale("class_scale", 1) * (wrong * won).sum() / 2,
        }

    def first_biases(self) -> Tensor:
        count = self._side**2
        classes = torch.full((count * self.classes,), 1 / self.classes)
        boxes = count * self._boxes  # each in the middle of its cell, and sure of nothing
        return torch.cat([classes, torch.zeros(boxes), torch.full((4 * boxes,), 0.5)])

    @staticmethod
    def meanings(section: Section, classes: Sequence[str]) -> Meanings:
        cells, boxes = range(grid_side(section) ** 2), owned(section)
        return [
            *((cell, name) for cell in cells for name in classes),
            *((cell, box, 4) for cell in cells for box in boxes),
            *((cell, box, part) for cell in cells for box in boxes for part in range(4)),
        ]

    def _corners(self, coordinates: Tensor, cells: Tensor) -> Tensor:
        centre = (cells[:, None] + coordinates[..., :2]) / self._side
        return around(centre * self.size, coordinates[..., 2:] ** self._power * self.size)
