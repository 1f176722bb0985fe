"""A cfg made over for a dataset: its size, classes, anchors and tree."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onelook.core.errors import OnelookError
from onelook.darknet import partners
from onelook.darknet.cfg import Cfg
from onelook.darknet.heads import owned, with_anchors, with_options
from onelook.darknet.layout import ANY_BACKBONE, lay_out
from onelook.darknet.model import DarknetModel
from onelook.darknet.networks import describe
from onelook.darknet.tree import Tree, read_tree
from onelook.data.anchors import fit_anchors, given_sizes
from onelook.models.base import Blueprint, Brief

log = logging.getLogger("onelook")


def fit(model: DarknetModel, blueprint: Blueprint, brief: Brief) -> Blueprint:
    options, design = brief.options, dict[str, Sequence[int]]()
    if tree := _tree(model, blueprint, brief):
        blueprint = replace(blueprint, classes=tree.names)
        design = {"parents": tree.parents, **_map(model, blueprint, brief)}
    cfg, classes = model.cfg, len(blueprint.classes)
    if model.built_in:
        cfg = describe(model.name, classes, blueprint.width, timm=bool(blueprint.backbone))
    width, height = brief.sizing.size
    boxed = None if brief.sizing.mode == "stretch" else 1
    net = cfg.net.but(width=width, height=height, channels=blueprint.channels, letter_box=boxed)
    chosen = {
        "iou_loss": options.box_loss,
        "ignore_thresh" if cfg.head.kind == "yolo" else "thresh": options.ignore_iou,
        "iou_thresh": options.anchor_iou,
        "rescore": options.objectness and int(options.objectness == "iou"),
        "reduction": options.reduction,
    }
    changes = {key: value for key, value in chosen.items() if value is not None}
    cfg = with_options(replace(cfg, net=net), classes=classes, tree=None, map=None, **changes)
    if cfg.head.kind != "detection" and options.anchors != "keep" and brief.samples:
        cfg = _anchored(cfg, brief)
    return replace(blueprint, design={"cfg": cfg.text(), **design})


def _anchored(cfg: Cfg, brief: Brief) -> Cfg:
    layers = lay_out(cfg, ANY_BACKBONE)
    heads = sorted(cfg.heads, key=lambda index: -layers[index].shape.width)
    in_cells = cfg.head.kind == "region"
    if brief.options.anchors is None:
        count = sum(len(owned(head)) for head in cfg.heads.values())
        fitted = fit_anchors(brief.samples, count, brief.sizing, brief.seed, always=True)
        grid = layers[heads[0]].shape
        anchors = fitted.sizes / (np.divide(cfg.size, (grid.width, grid.height)) if in_cells else 1)
        anchors = anchors.round(3 if in_cells else 0).clip(min=0.01 if in_cells else 1)
        log.info(f"Fitted {count} anchors to the boxes, with mean IoU {fitted.mean_iou:.2f}.")
        return with_anchors(cfg, anchors, heads)
    values = given_sizes(brief.options.anchors)
    if len(values) % 2 or len(values) < 2 * len(heads):
        raise OnelookError(
            f"--anchors has {len(values)} numbers. Give a width and a height for each anchor, "
            f"and at least one anchor for each of the {len(heads)} heads."
        )
    grid = layers[heads[0]].shape
    if in_cells and max(values) > 2 * max(grid.width, grid.height):
        raise OnelookError(
            f"--anchors goes up to {max(values):g}, which looks like pixels, but this model takes "
            f"grid cells. Divide them by {cfg.size[0] // grid.width}."
        )
    if not in_cells and max(values) < cfg.size[0] / layers[heads[-1]].shape.width / 2:
        raise OnelookError(
            f"--anchors goes up to only {max(values):g}, which looks like grid cells or shares of "
            "the picture, but this model takes input pixels."
        )
    return with_anchors(cfg, np.reshape(values, (-1, 2)), heads)


def _tree(model: DarknetModel, blueprint: Blueprint, brief: Brief) -> Tree | None:
    if brief.options.tree:
        return read_tree(brief.options.tree)
    if model.tree and (model.cfg_file or max(model.tree.parents) >= 0):
        return replace(model.tree, names=model.names(brief.options.names) or model.tree.names)
    if model.tree or brief.more_classes or (model.built_in and model.name == "yolo9000"):
        names = tuple(dict.fromkeys(blueprint.classes + brief.more_classes))
        return Tree(names, (-1,) * len(names))
    return None


def _map(model: DarknetModel, blueprint: Blueprint, brief: Brief) -> dict[str, Sequence[int]]:
    """The node of each of the dataset's classes, if the cfg has a `map` of as many."""
    path = model.cfg_file and partners.named_in(model.cfg, model.cfg_file, "map")
    if not path or brief.options.tree or not brief.samples:
        return {}
    nodes = given_sizes(str(path), least=0)
    if len(nodes) != len(brief.samples[0].truth.classes) or max(nodes) >= len(blueprint.classes):
        return {}
    log.info(f"The dataset's classes take their places in the tree from {path}.")
    return {"map": [int(node) for node in nodes]}
