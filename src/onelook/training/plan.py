"""Choices that follow from the statistics of the training pictures."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onelook.core.boxes import Size, area
from onelook.core.errors import OnelookError
from onelook.core.options import AugmentOptions
from onelook.core.spec import Sizing
from onelook.data.dataset import Sample
from onelook.media.resize import fitted_size
from onelook.models.assemble import Model

_SMALL_OBJECT = 20  # input pixels that the lower quartile of objects should measure
_SMALLEST = 224  # ImageNet's size: below it the backbone sees too little detail
_LARGEST_ON_CPU = 416  # beyond it, steps are too slow to make up for in minutes


def choose_sizing(samples: Sequence[Sample], largest: Sizing, on_cpu: bool) -> Sizing:
    """The smallest input at which small objects can still be seen."""
    shares = np.concatenate([np.sqrt(area(s.truth.boxes)) / max(s.size) for s in samples])
    labels = np.concatenate([sample.truth.labels for sample in samples])
    # AP is a mean over classes, so each class weighs the same here too.
    weights = 1 / np.bincount(labels)[labels]
    small = np.quantile(shares, 0.25, weights=weights, method="inverted_cdf")
    own = np.median([max(sample.size) for sample in samples])  # enlarging adds no detail
    most = min(max(largest.size), _LARGEST_ON_CPU if on_cpu else math.inf)
    side = min(max(_SMALL_OBJECT / small, _SMALLEST), max(own, 128), most)
    side = round(side / largest.stride) * largest.stride
    return replace(largest, size=(side, side))


def choose_canvas(samples: Sequence[Sample], sizing: Sizing) -> Size:
    """The size of a training picture: that of the average input, so little of it is padding."""
    if sizing.mode != "rectangle":
        return sizing.size
    mean = np.mean([fitted_size(sample.size, sizing) for sample in samples], axis=0)
    width, height = (max(2, math.ceil(side / sizing.stride)) * sizing.stride for side in mean)
    return width, height


def check_augmentation(options: AugmentOptions, model: Model) -> None:
    """Refuse what this model would pass over in silence."""
    resizing = ("multi_scale", "start_small") if model.spec.sizing.fixed else ()
    affine = ("shift", "rotate", "shear", "flip_vertical") if model.family.view else ()
    for name in options.given.keys() & {*resizing, *affine}:
        why = "takes one input size only" if name in resizing else "has its own augmentation"
        raise OnelookError(f"{model.blueprint.name} {why}. Leave out --{name.replace('_', '-')}.")


def choose_epochs(pictures: int) -> int:
    """More pictures need more steps, but not in proportion: 100 epochs of 225, 15 of 10,000."""
    return min(300, max(10, round(1500 / math.sqrt(pictures))))
