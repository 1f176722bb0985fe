"""The three SSDs, and the sizes of their priors."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from onelook.core.errors import OnelookError
from onelook.core.spec import Sizing
from onelook.data.anchors import box_shapes, given_sizes
from onelook.models.base import Blueprint, Brief, Family
from onelook.models.recipe import Augmentation, Recipe
from onelook.models.ssd.augment import view
from onelook.models.ssd.body import Variant
from onelook.models.ssd.network import Ssd

_PAPER = (4, 6, 6, 6, 4, 4)
_VARIANTS = {
    "ssd300-vgg16": Variant("vgg16.tv_in1k", (8, 16), "fc", False, _PAPER, (8, 16, 32, 64)),
    "ssd300-resnet50": Variant("resnet50.a1_in1k", (8, 16), None, False, _PAPER),
    "ssd300-mobilenetv2": Variant("mobilenetv2_100.ra_in1k", (16, 32), "wide", True, (6,) * 6),
}


def family(name: str) -> Family:
    return Family(
        partial(Ssd, _VARIANTS[name]),
        _VARIANTS[name].backbone,
        Sizing((300, 300), "stretch", stride=1, fixed=True),
        Recipe(kernel_rate=0.5, augmentation=Augmentation(mosaic=0)),
        nms_iou=0.45,
        fit=_fit,
        options=("anchors", "backbone", "backbone_weights", "width"),
        view=view,
    )


def _fit(blueprint: Blueprint, brief: Brief) -> Blueprint:
    given, side = brief.options.anchors, math.sqrt(math.prod(brief.sizing.size))
    if given == "keep" and blueprint.design:
        return blueprint
    if given in (None, "keep"):
        # The paper's series starts at a fifth of the input, and its first map takes half that.
        # Here it starts lower if a tenth of the objects are smaller still.
        start = 0.2 * side
        if brief.samples and not given:
            small = np.quantile(np.sqrt(box_shapes(brief.samples, brief.sizing).prod(1)), 0.1)
            start = np.clip(2 * small, 0.06 * side, start)
        sizes = np.round([start / 2, *np.linspace(start, 1.05 * side, 6)], 1).tolist()
    elif len(sizes := given_sizes(given)) != 7 or sizes != sorted(sizes):
        raise OnelookError(
            "For SSD, --anchors is seven rising sizes in input pixels, "
            "such as 30,60,111,162,213,264,315."
        )
    return replace(blueprint, design={"sizes": sizes})
