"""YOLO9000's head: a `[region]` whose classes form a tree, with a softmax among each's children."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from onelook.core.boxes import Size
from onelook.darknet.layout import Layer
from onelook.darknet.tree import depths
from onelook.models.base import Targets
from onelook.models.darknet.head import Grid
from onelook.models.darknet.region import Region
from onelook.models.overlap import iou

_SURE = 0.5  # the walk goes on while the chance of its class stays above this
_ASSUMED_IOU = 0.3  # of the best box in a picture that has only a class
_LIKELY = 0.7  # the share of the best objectness that a box needs there


class WordTree(Region):
    # Group 0 is the roots, and group n + 1 the children of class n.
    groups: Tensor  # (C,) each class's
    firsts: Tensor  # (C + 1,) each group's first class
    counts: Tensor  # (C + 1,) and its size

    def __init__(self, layer: Layer, size: Size, parents: Sequence[int]) -> None:
        super().__init__(layer, size)
        groups, levels = np.array(parents) + 1, np.array(depths(parents))
        counts, firsts = (
            np.bincount(groups, minlength=len(groups) + 1),
            np.zeros(len(groups) + 1, int),
        )
        firsts[groups[::-1]] = np.arange(len(groups))[::-1]
        self._widest = [int(counts[groups[levels == n]].max()) for n in range(1, levels.max() + 1)]
        for name, values in (("groups", groups), ("firsts", firsts), ("counts", counts)):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def decode(self, raw: Grid) -> tuple[Tensor, Tensor, Tensor]:
        objectness = raw.rows[..., 4:5].sigmoid()
        return self.boxes(raw.rows, raw.priors), objectness, self.walk(raw.rows[..., 5:])

    def walk(self, logits: Tensor) -> Tensor:
        """The best root, then its best child and so on, for as long as that is likely right."""
        chance = torch.ones_like(logits[..., 0])
        label = torch.zeros_like(chance, dtype=torch.long) - 1
        for depth, widest in enumerate(self._widest):
            first, count = self.firsts[label + 1], self.counts[label + 1]
            places = torch.arange(widest, device=logits.device)
            present = places < count[..., None]
            children = logits.gather(-1, torch.where(present, first[..., None] + places, 0))
            share, best = torch.where(present, children, -1e4).softmax(-1).max(-1)
            chance = chance * share
            onward = (count > 0) & (chance > _SURE)
            label = torch.where(onward, first + best, label) if depth else first + best
        return label

    def log_chance(self, logits: Tensor, labels: Tensor, smoothing: float = 0) -> Tensor:
        """(N, A): of each label (N,) among logits (N, A, C), as the product along its path."""
        groups, shape = self.groups.expand_as(logits), (*logits.shape[:2], len(self.counts))
        peaks = logits.new_full(shape, -torch.inf).scatter_reduce(
            2, groups, logits.detach(), "amax"
        )
        logits = logits - peaks.gather(2, groups)
        sums = logits.new_zeros(shape).index_add(2, self.groups, logits.exp())
        given_parent = logits - sums.gather(2, groups).log()

        path = logits.new_zeros(len(labels), len(self.counts))  # by group: a class's own is n + 1
        node = labels + 1
        for _ in self._widest:
            path.scatter_(1, node[:, None], 1)
            node = torch.where(node > 0, self.groups[node - 1], 0)
        siblings = path.index_fill(1, labels.new_zeros(1), 1).scatter(1, labels[:, None] + 1, 0)
        spread = siblings[:, self.groups] / self.counts[self.groups]
        wanted = (1 - smoothing) * path[:, 1:] + smoothing * spread
        return (given_parent * wanted[:, None]).sum(2)

    def class_loss(self, logits: Tensor, targets: Targets) -> Tensor:
        return -self.log_chance(logits[:, None], targets.labels, targets.smoothing)[:, 0]

    def loss(self, raw: Grid, targets: Targets) -> dict[str, Tensor]:
        if targets.tags is None:
            return super().loss(raw, targets)
        boxed, tagged = raw.rows.split([len(raw.rows) - len(targets.tags), len(targets.tags)])
        terms = super().loss(raw._replace(rows=boxed), targets)
        objectness = tagged[..., 4].sigmoid()
        chances = self.log_chance(tagged[..., 5:], targets.tags, targets.smoothing)
        with torch.no_grad():
            # The paper teaches the one box with the highest objectness × chance. From an untrained
            # start that goes astray: a patch of background learns to name one class in every
            # picture, and is chosen ever after. So the choice is among likely objects, and the
            # other boxes on the same object learn with it.
            likely = objectness >= _LIKELY * objectness.amax(1, keepdim=True)
            best = (chances.exp() * objectness * likely).argmax(1, keepdim=True)
            boxes = self.boxes(tagged, raw.priors)
            chosen = boxes.gather(1, best[..., None].expand(-1, -1, 4))
            shares = objectness.square() * (iou(boxes, chosen) > _ASSUMED_IOU)
            shares /= shares.sum(1, keepdim=True) + 1e-12
        short = (_ASSUMED_IOU - objectness.gather(1, best)).relu().square().sum() / 2
        return terms | {
            "class": terms["class"] - (shares * chances).sum(),
            "object": terms["object"] + self.section.number("object_scale", 1) * short,
        }
