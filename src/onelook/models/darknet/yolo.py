"""`[yolo]`, the head of YOLOv3 and later: anchors in pixels, and a sigmoid for each class."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from onelook.core.boxes import Size
from onelook.darknet.layout import Layer
from onelook.models import overlap
from onelook.models.assignment import best_overlaps, in_crowd, smoothed
from onelook.models.base import Targets
from onelook.models.darknet.head import AnchorHead, Claims, Grid

_OVERLAPS = {"iou": overlap.iou, "giou": overlap.giou, "diou": overlap.diou, "ciou": overlap.ciou}
# A cfg's `iou_normalizer` does not carry over to these: Darknet's gradient leaves out the
# factors of sigmoid, grid and anchor, and its usual 0.07 comes to about this with them.
_OVERLAP_GAIN = 3.0


class Yolo(AnchorHead):
    def __init__(self, layer: Layer, size: Size) -> None:
        super().__init__(layer, size)
        self._reach = self.section.number("scale_x_y", 1)
        self._squared = self.section.flag("new_coords")

    def offsets(self, rows: Tensor) -> Tensor:
        return self._reach * super().offsets(rows) - (self._reach - 1) / 2

    def growth(self, rows: Tensor) -> Tensor:
        return (2 * rows[..., 2:4].sigmoid()) ** 2 if self._squared else super().growth(rows)

    def decode(self, raw: Grid) -> tuple[Tensor, Tensor]:
        scores = raw.rows[..., 4:5].sigmoid() * raw.rows[..., 5:].sigmoid()
        return self.boxes(raw.rows, raw.priors), scores

    def loss(self, raw: Grid, targets: Targets) -> dict[str, Tensor]:
        section = self.section
        claims = self.claims(raw, targets, section.number("iou_thresh", 1))
        boxes, truth = self.boxes(claims.rows, claims.priors), targets.boxes[:, None]
        if (measure := _OVERLAPS.get(section.text("iou_loss"))) is not None:
            box, gain = 1 - measure(boxes, truth), _OVERLAP_GAIN
        else:
            box, gain = (
                self._coordinates(raw, claims, truth),
                section.number("iou_normalizer", 0.75),
            )
        quality = overlap.iou(boxes.detach(), truth) if section.flag("rescore") else claims.won
        terms = {
            "box": (box * claims.won).sum(),
            "object": self._objectness(raw, targets, claims, quality),
            "class": (self._classes(raw, targets, claims) * claims.won).sum(),
        }
        if section.text("reduction") == "mean":  # per picture, as the network divides by them
            positives = claims.won.sum().clamp(min=1) / len(raw.rows)
            counts: list[Tensor | int] = [positives, len(raw.priors), positives * self.classes]
            return {name: term / n for (name, term), n in zip(terms.items(), counts, strict=True)}
        gains = (gain, section.number("obj_normalizer", 1), section.number("cls_normalizer", 1))
        return {name: term * g for (name, term), g in zip(terms.items(), gains, strict=True)}

    def first_biases(self) -> Tensor:
        biases = super().first_biases().view(len(self.mask), -1)
        biases[:, 5:] = -math.log(max(self.classes - 1, 0.1))  # every class as likely
        return biases.flatten()

    def _coordinates(self, grid: Grid, claims: Claims, truth: Tensor) -> Tensor:
        """(N, M): YOLOv3's own box loss, in which small boxes weigh up to twice as much."""
        size, rows = overlap.sides(truth), claims.rows
        wanted = ((claims.offsets + (self._reach - 1) / 2) / self._reach).clamp(0, 1)
        centre = binary_cross_entropy_with_logits(rows[..., :2], wanted, reduction="none")
        growth = size / claims.priors[..., 2:]
        error = (
            rows[..., 2:4].sigmoid() - growth.sqrt() / 2
            if self._squared
            else rows[..., 2:4] - growth.log()
        )
        share = (size / self.step).prod(-1) / (grid.width * grid.height)
        return (2 - share) * (centre + error.square() / 2).sum(-1)

    def _objectness(self, grid: Grid, targets: Targets, claims: Claims, quality: Tensor) -> Tensor:
        with torch.no_grad():
            # A box that has found an object, and has a class for it, is left in peace.
            near = best_overlaps(self.boxes(grid.rows, grid.priors), targets)
            spared = near > self.section.number("ignore_thresh", 0.5)
            spared &= grid.rows[..., 5:].amax(2).sigmoid() > 0.25
            spared |= in_crowd(self.points(grid), targets.crowds, len(grid.rows))
            counted = self.spread(grid, claims, claims.won).maximum(~spared)
        wanted = self.spread(grid, claims, quality)
        return binary_cross_entropy_with_logits(grid.rows[..., 4], wanted, counted, reduction="sum")

    def _classes(self, grid: Grid, targets: Targets, claims: Claims) -> Tensor:
        """(N, M). A box labelled twice, as `woman` and `person`, learns both classes."""
        table = grid.rows.new_zeros(grid.rows.shape[:2].numel(), self.classes)
        places = claims.slots * self.classes + targets.labels[:, None]
        table.view(-1).index_add_(0, places.flatten(), claims.claimed.flatten().float())
        smoothing = targets.smoothing or self.section.number("label_smooth_eps", 0)
        wanted = smoothed(
            table[claims.slots].clamp(max=1), targets._replace(smoothing=smoothing), 2
        )
        losses = binary_cross_entropy_with_logits(claims.rows[..., 5:], wanted, reduction="none")
        return losses.sum(-1)
