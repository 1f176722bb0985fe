"""`[region]`, the head of YOLOv2: anchors in cells, a softmax over classes, squared errors."""

import torch
from torch import Tensor
from torch.nn import functional

from onelook.models.assignment import best_overlaps, in_crowd, smoothed
from onelook.models.base import Targets
from onelook.models.darknet.head import AnchorHead, Grid
from onelook.models.overlap import iou, sides

_EARLY = 12_800  # pictures, during which idle boxes are drawn towards their anchors


class Region(AnchorHead):
    def decode(self, raw: Grid) -> tuple[Tensor, ...]:
        logits = raw.rows[..., 5:]
        classes = logits.softmax(-1) if self.section.flag("softmax") else logits.sigmoid()
        return self.boxes(raw.rows, raw.priors), raw.rows[..., 4:5].sigmoid() * classes

    def loss(self, raw: Grid, targets: Targets) -> dict[str, Tensor]:
        scale, claims = self.section.number, self.claims(raw, targets)
        truth, positive = targets.boxes[:, None], self.spread(raw, claims, claims.won)
        centre = self.offsets(claims.rows) - claims.offsets
        size = claims.rows[..., 2:4] - (sides(truth) / claims.priors[..., 2:]).log()
        box = (
            scale("coord_scale", 1) * ((centre.square() + size.square()).sum(-1) * claims.won).sum()
        )
        if targets.seen < _EARLY:
            astray = (self.offsets(raw.rows) - 0.5).square() + raw.rows[..., 2:4].square()
            box = box + 0.01 * (astray.sum(-1) * (1 - positive)).sum()

        with torch.no_grad():
            spared = best_overlaps(self.boxes(raw.rows, raw.priors), targets) > scale("thresh", 0.5)
            spared |= in_crowd(self.points(raw), targets.crowds, len(raw.rows))
            weights = scale("noobject_scale", 1) * ~spared * (1 - positive)
            weights += scale("object_scale", 1) * positive
            quality = iou(self.boxes(claims.rows, claims.priors), truth)
            wanted = self.spread(raw, claims, quality) if self.section.flag("rescore") else positive
        objectness = (weights * (raw.rows[..., 4].sigmoid() - wanted).square()).sum()

        logits = (claims.rows[..., 5:] * claims.won[..., None]).sum(1)  # an object wins one at most
        classes = (self.class_loss(logits, targets) * claims.won.any(1)).sum()
        return {
            "box": box / 2,
            "object": objectness / 2,
            "class": scale("class_scale", 1) * classes,
        }

    def class_loss(self, logits: Tensor, targets: Targets) -> Tensor:
        """(N,) from the logits (N, C) of each object."""
        wanted = torch.zeros_like(logits).scatter_(1, targets.labels[:, None], 1)
        if self.section.flag("softmax"):
            return -(smoothed(wanted, targets, self.classes) * logits.log_softmax(1)).sum(1)
        wanted = smoothed(wanted, targets, 2)
        return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").sum(1)

    def first_biases(self) -> Tensor:
        # A squared error has no gradient where the sigmoid is flat, so objectness starts higher.
        return super().first_biases() / 2
