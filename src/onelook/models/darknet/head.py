"""What the three kinds of detecting layer have in common."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from onelook.core.boxes import Size
from onelook.darknet.cfg import Section, class_count
from onelook.darknet.heads import anchors_of, owned
from onelook.darknet.layout import Layer
from onelook.models.assignment import cells_of, winners
from onelook.models.base import Meanings, Targets
from onelook.models.overlap import around, centres, iou, sides

_LARGEST = 12  # log of a box's size over its anchor's: far past any picture, far from overflow


class Head(nn.Module):
    """`forward` takes the layer before it, and gives what `decode` and `loss` take."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.section, self.classes = layer.section, class_count(layer.section)

    def decode(self, raw: Any) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def loss(self, raw: Any, targets: Targets) -> dict[str, Tensor]:
        """Summed over the batch."""
        raise NotImplementedError

    def first_biases(self) -> Tensor:
        """For an untrained predictor: what it should say before it has seen anything."""
        raise NotImplementedError

    @staticmethod
    def meanings(section: Section, classes: Sequence[str]) -> Meanings:
        raise NotImplementedError


class Grid(NamedTuple):
    """A candidates: row by row, and in each cell one for each of the head's M anchors."""

    rows: Tensor  # (B, A, 5 + C) x, y, w, h, objectness and classes, before any sigmoid
    priors: Tensor  # (A, 4) the cell's column and row, and the anchor's size in pixels
    height: int  # in cells
    width: int


class Claims(NamedTuple):
    """Each of N objects against the M anchors of the cell that holds its centre."""

    slots: Tensor  # (N, M) candidates, counted through the whole batch
    rows: Tensor  # (N, M, 5 + C) their outputs
    priors: Tensor  # (N, M, 4)
    offsets: Tensor  # (N, M, 2) of the object's centre in the cell, from 0 to 1
    claimed: Tensor  # (N, M) whether the anchor suits the object
    won: Tensor  # (N, M) and suits it better than any other object there


class AnchorHead(Head):
    step: Tensor  # (2,) pixels to a cell
    anchors: Tensor  # (K, 2) of all heads, in pixels
    mask: Tensor  # (M,) this head's

    def __init__(self, layer: Layer, size: Size) -> None:
        super().__init__(layer)
        step = torch.tensor([size[0] / layer.shape.width, size[1] / layer.shape.height])
        anchors = torch.tensor(anchors_of(self.section)).float()
        in_cells = self.section.kind == "region"
        self.register_buffer("step", step, persistent=False)
        self.register_buffer("anchors", anchors * step if in_cells else anchors, persistent=False)
        self.register_buffer("mask", torch.tensor(owned(self.section)), persistent=False)

    def forward(self, x: Tensor) -> Grid:
        batch, _, height, width = x.shape
        rows = x.permute(0, 2, 3, 1).reshape(batch, -1, 5 + self.classes).float()
        cells, anchors = cells_of(height, width, x.device)[:, None], self.anchors[self.mask]
        priors = torch.cat([cells + 0 * anchors, anchors + 0 * cells], 2).flatten(0, 1)
        return Grid(rows, priors, height, width)

    def boxes(self, rows: Tensor, priors: Tensor) -> Tensor:
        centre = (priors[..., :2] + self.offsets(rows)) * self.step
        return around(centre, priors[..., 2:] * self.growth(rows))

    def offsets(self, rows: Tensor) -> Tensor:
        """Of a box's centre from its cell's corner, in cells."""
        return rows[..., :2].sigmoid()

    def growth(self, rows: Tensor) -> Tensor:
        """A box's size over its anchor's."""
        return rows[..., 2:4].clamp(max=_LARGEST).exp()

    def points(self, grid: Grid) -> Tensor:
        """(A, 2) the centres of the candidates' cells, in pixels."""
        return (grid.priors[:, :2] + 0.5) * self.step

    def claims(self, grid: Grid, targets: Targets, also_above: float = 1) -> Claims:
        """An object takes the best-shaped anchor of all heads, and any above `also_above`."""
        shapes = sides(targets.boxes)[:, None]
        likeness = iou(around(0 * shapes, shapes), around(0 * self.anchors, self.anchors))
        best, likeness = likeness.argmax(1, keepdim=True) == self.mask, likeness[:, self.mask]
        claimed = best | (likeness > also_above)

        position = centres(targets.boxes) / self.step
        column = position[:, 0].long().clamp(0, grid.width - 1)
        row = position[:, 1].long().clamp(0, grid.height - 1)
        count = len(self.mask)
        local = (row * grid.width + column)[:, None] * count + torch.arange(
            count, device=row.device
        )
        slots, priors = targets.pictures[:, None] * len(grid.priors) + local, grid.priors[local]
        won = winners(slots, claimed * (likeness + best), grid.rows.shape[:2].numel())
        offsets = position[:, None] - priors[..., :2]
        return Claims(slots, grid.rows.flatten(0, 1)[slots], priors, offsets, claimed, won)

    @staticmethod
    def spread(grid: Grid, claims: Claims, values: Tensor) -> Tensor:
        """(B, A): the values (N, M) at the candidates that won them, and zero elsewhere."""
        whole = grid.rows.new_zeros(grid.rows.shape[:2])
        whole.view(-1).index_add_(
            0, claims.slots.flatten(), (values * claims.won).flatten().float()
        )
        return whole

    def first_biases(self) -> Tensor:
        # Objectness starts near 2%, or the background would swamp the first steps.
        return torch.tensor([0, 0, 0, 0, -4.0] + [0] * self.classes).repeat(len(self.mask))

    @staticmethod
    def meanings(section: Section, classes: Sequence[str]) -> Meanings:
        parts = [*range(5), *classes]
        return [(anchor, part) for anchor in range(len(owned(section))) for part in parts]
