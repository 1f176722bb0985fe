"""How a family is trained. The fields are explained where users set them, in `core/options.py`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import OnelookError
from onelook.core.options import AugmentOptions, RecipeOptions
from onelook.media.pictures import Picture

# The rate and decay of each optimiser but Muon, whose are the family's own.
_USUAL = {"adamw": (1e-3, 0.05), "adam": (1e-3, 0), "sgd": (1e-3, 5e-4), "nesterov": (1e-3, 5e-4)}
# Options that would do nothing without one of these values of another.
_NEEDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "hold": ("schedule", ("linear", "cosine")),
    "final_rate": ("schedule", ("linear", "cosine")),
    "steps": ("schedule", ("step",)),
    "plateau": ("schedule", ("plateau",)),
    "cut": ("schedule", ("step", "plateau")),
    "freeze_until": ("freeze", ("backbone", "body")),
    "thaw_rate": ("freeze", ("backbone", "body")),
}


@dataclass(frozen=True)
class Augmentation:
    mosaic: float = 0.75
    mosaic_until: float = 0.8
    colour: float = 1.0
    scale: float = 0.35
    scale_until: float = 1
    shift: float = 0
    rotate: float = 0
    shear: float = 0
    flip: float = 0.5
    flip_vertical: float = 0
    multi_scale: str | None = None
    start_small: float = 0.6
    full_size_at: float = 0.7  # the progress by which pictures have grown to their size
    rectangular: bool = False
    balance: float = 0.5


@dataclass(frozen=True)
class Recipe:
    batch: int = 8
    accumulate: int = 1
    optimiser: str = "muon"
    rate: float = 4e-3
    kernel_rate: float = 2  # a factor on it, for the kernels that Muon takes
    pretrained_rate: float = 0.03  # for an ImageNet backbone
    tuned_rate: float = 0.3  # for weights from another detector
    momentum: float = 0.9
    decay: float = 0.05
    gains: str = ""
    label_smoothing: float = 0
    schedule: str = "linear"
    warm_up: float = 0.04
    hold: float = 0.3
    final_rate: float = 0.01
    steps: str = "0.8,0.9"
    plateau: int = 3
    cut: float = 0.1
    freeze: str | None = None
    freeze_until: float = 1
    thaw_rate: float | None = None
    average: float = 0.03
    augmentation: Augmentation = Augmentation()

    def but(self, options: RecipeOptions, augment: AugmentOptions) -> "Recipe":
        """With the user's choices, and the defaults that follow from them."""
        given, following = options.given, dict[str, Any]()
        if options.optimiser in _USUAL:
            following["rate"], following["decay"] = _USUAL[options.optimiser]
        if options.schedule == "cosine":
            following["hold"] = 0
        if options.schedule == "plateau":
            following["cut"] = 0.5
        if options.pretrained_rate:
            following["tuned_rate"] = options.pretrained_rate
        augmentation = replace(self.augmentation, **augment.given)
        recipe = replace(self, **following | given, augmentation=augmentation)
        for name, (other, values) in _NEEDS.items():
            if name in given and getattr(recipe, other) not in values:
                raise OnelookError(
                    f"--{name.replace('_', '-')} needs --{other} {' or '.join(values)}."
                )
        if recipe.thaw_rate and not 0 < recipe.freeze_until < 1:
            raise OnelookError("--thaw-rate needs a --freeze-until between 0 and 1, such as 0.5.")
        return recipe


# A random view of a picture and its boxes. Takes the view's size, a zoom and the pad value.
View = Callable[
    [Picture, Detections, Size, float, Augmentation, int, np.random.Generator],
    tuple[np.ndarray, Detections],
]
