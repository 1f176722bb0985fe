"""Box overlaps in torch, for losses and assignment. Boxes are `xyxy`, and broadcast."""

import math

import torch
from torch import Tensor

_EPSILON = 1e-6


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared, union = _shared_and_union(a, b)
    return shared / union


def giou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less the share of the enclosing box that neither covers (Rezatofighi et al., 2019)."""
    (shared, union), enclosing = _shared_and_union(a, b), _enclosing(a, b).prod(-1) + _EPSILON
    return shared / union - (enclosing - union) / enclosing


def diou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less the squared distance of the centres, over that of the enclosing box's diagonal."""
    apart = (centres(a) - centres(b)).square().sum(-1)
    return iou(a, b) - apart / (_enclosing(a, b).square().sum(-1) + _EPSILON)


def ciou(a: Tensor, b: Tensor) -> Tensor:
    """DIoU less a term for the difference in shape (Zheng et al., 2020)."""
    angle_a, angle_b = (torch.atan2(*(sides(box) + _EPSILON).unbind(-1)) for box in (a, b))
    unlike = 4 / math.pi**2 * (angle_a - angle_b) ** 2
    with torch.no_grad():
        weight = unlike / (1 - iou(a, b) + unlike + _EPSILON)
    return diou(a, b) - weight * unlike


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def around(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], -1)


def _enclosing(a: Tensor, b: Tensor) -> Tensor:
    return torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])


def _shared_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    # A side at a time: arithmetic along a last axis of two does not vectorise.
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = a.unbind(-1), b.unbind(-1)
    width = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)).relu()
    shared = width * (torch.minimum(ay2, by2) - torch.maximum(ay1, by1)).relu()
    both = (ax2 - ax1).relu() * (ay2 - ay1).relu() + (bx2 - bx1).relu() * (by2 - by1).relu()
    return shared, both - shared + _EPSILON
