"""Steps that the families share in choosing who learns what.

Shapes never depend on values here, so that a GPU does not have to wait for its host.
"""

import torch
from torch import Tensor

from onelook.models.base import Targets
from onelook.models.overlap import iou

_PAIRS = 1 << 21  # of objects and candidates, compared at once


def winners(slots: Tensor, priority: Tensor, total: int) -> Tensor:
    """Of the claims on each of `total` slots, the first with the highest priority above zero."""
    flat, claims = slots.flatten(), priority.flatten()
    highest = claims.new_zeros(total).scatter_reduce_(0, flat, claims, "amax")
    places = torch.arange(len(flat), device=flat.device)
    leading = torch.where((claims > 0) & (claims == highest[flat]), places, len(flat))
    first = flat.new_full((total,), len(flat)).scatter_reduce_(0, flat, leading, "amin")
    return (places == first[flat]).view(slots.shape)


def best_overlaps(boxes: Tensor, targets: Targets) -> Tensor:
    """(B, A): the highest IoU of each of the boxes (B, A, 4) with an object of its picture."""
    best, step = boxes.new_zeros(boxes.shape[:2]), max(1, _PAIRS // boxes.shape[1])
    by_side = boxes.permute(2, 0, 1).contiguous()
    for truth, pictures in zip(
        targets.boxes.split(step), targets.pictures.split(step), strict=True
    ):
        overlaps = iou(by_side[:, pictures].permute(1, 2, 0), truth[:, None])
        best.scatter_reduce_(0, pictures[:, None].expand_as(overlaps), overlaps, "amax")
    return best


def in_crowd(points: Tensor, crowds: Tensor, batch: int) -> Tensor:
    """(B, A): which of the points (A, 2) lie in a crowd, where it is no fault to see an object."""
    inside = ((points >= crowds[:, None, 1:3]) & (points <= crowds[:, None, 3:])).all(2)
    covered = points.new_zeros(batch, len(points))
    return covered.index_add_(0, crowds[:, 0].long(), inside.float()) > 0


def cells_of(height: int, width: int, device: torch.device) -> Tensor:
    """(height · width, 2): the column and row of each cell of a grid, row by row."""
    rows, columns = (torch.arange(n, device=device) for n in (height, width))
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x.flatten().float(), y.flatten().float()], 1)


def smoothed(wanted: Tensor, targets: Targets, answers: int) -> Tensor:
    """Class targets with label smoothing. A sigmoid has two answers, a softmax one a class."""
    return wanted * (1 - targets.smoothing) + targets.smoothing / answers
