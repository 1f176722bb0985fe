"""Box overlaps in torch, for losses and assignment. Boxes are `xyxy`, and broadcast."""

import torch
from torch import Tensor

_EPSILON = 1e-6


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = _area(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))
    both = _area(a[..., :2], a[..., 2:]) + _area(b[..., :2], b[..., 2:])
    return shared / (both - shared + _EPSILON)


def diou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less the squared distance of the centres, over that of the enclosing box's diagonal."""
    enclosing = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    apart = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    return iou(a, b) - apart.square().sum(-1) / (enclosing.square().sum(-1) + _EPSILON)


def _area(top_left: Tensor, bottom_right: Tensor) -> Tensor:
    width, height = (bottom_right - top_left).clamp(min=0).unbind(-1)
    return width * height
