"""A built-in YOLO, or any cfg, as a family that the trainer can train."""

from dataclasses import replace
from functools import partial

from onelook.darknet.heads import nms_of
from onelook.darknet.layout import ANY_BACKBONE, lay_out
from onelook.darknet.model import DarknetModel, find_model, sizing_of
from onelook.darknet.tree import Tree
from onelook.models.base import Blueprint, Family
from onelook.models.darknet.fitting import fit
from onelook.models.darknet.network import build, cfg_in
from onelook.models.darknet.start import start
from onelook.models.recipe import Augmentation, Recipe

_OPTIONS = {
    "detection": ("objectness",),
    "region": ("objectness", "anchors", "ignore_iou", "tree", "classification"),
    "yolo": ("objectness", "anchors", "ignore_iou", "anchor_iou", "box_loss", "reduction"),
}
_RECIPE = Recipe(kernel_rate=1, augmentation=Augmentation(mosaic=0.5))
# Without batch norms, and with a dense layer that learns each cell apart from the others.
_V1_RECIPE = Recipe(rate=1e-3, kernel_rate=1, augmentation=Augmentation(mosaic=0, scale=0.2))


def family(name: str, weights: str | None = None) -> Family:
    """`name` may also be the path of a cfg, or of weights with their cfg beside them."""
    return _family(find_model(name, None if weights == "none" else weights))


def family_in(blueprint: Blueprint) -> Family:
    """That of an earlier run, which holds its cfg."""
    parents = blueprint.design.get("parents")
    tree = Tree(blueprint.classes, tuple(parents)) if parents else None
    return _family(DarknetModel(blueprint.name, cfg_in(blueprint), None, None, own_tree=tree))


def _family(model: DarknetModel) -> Family:
    cfg, kind = model.cfg, model.cfg.head.kind
    reshaping = ("backbone", "backbone_weights", "width") if model.built_in else ()
    sizing = sizing_of(cfg, lay_out(cfg, None if model.cfg_file else ANY_BACKBONE))
    return Family(
        build,
        None,
        replace(sizing, stride=32) if model.built_in else sizing,
        _V1_RECIPE if kind == "detection" else _RECIPE,
        *nms_of(cfg),
        fit=partial(fit, model),
        start=partial(start, model),
        options=("weights", "names", *_OPTIONS[kind], *reshaping),
        name=model.name,
        channels=cfg.channels,
    )
