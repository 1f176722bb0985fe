"""How a family is trained, unless the user says otherwise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.media.pictures import Picture


@dataclass(frozen=True)
class Augmentation:
    mosaic: float = 0.75  # the chance of tiling four pictures into one
    mosaic_until: float = 0.8  # the progress after which pictures are whole again
    scale: float = 0.35  # the most that the natural log of the scale moves
    colour: float = 1.0  # strength of the changes to brightness, saturation and tint
    flip: float = 0.5  # the chance of mirroring
    start_small: float = 0.6  # the share of their size at which pictures start: cheaper steps
    full_size_at: float = 0.7  # the progress by which they have grown to it
    balance: float = 0.5  # 0 draws all pictures alike, 1 draws every class equally often


@dataclass(frozen=True)
class Recipe:
    batch: int = 8
    rate: float = 4e-3  # AdamW's, for all but dense kernels
    kernel_rate: float = 8e-3  # Muon's, for dense kernels
    pretrained_rate: float = 0.03  # a factor on both, for weights that start from ImageNet
    tuned_rate: float = 0.3  # and for those that start from another detector
    decay: float = 0.05
    warm_up: float = 0.04  # the progress at which the rate is full
    hold: float = 0.3  # the progress from which it falls to zero
    augmentation: Augmentation = Augmentation()


# A random view of a picture and its boxes. Takes the view's size, a zoom and the pad value.
View = Callable[
    [Picture, Detections, Size, float, Augmentation, int, np.random.Generator],
    tuple[np.ndarray, Detections],
]
