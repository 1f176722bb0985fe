"""Darknet weights as the start of training."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from onelook.core.errors import OnelookError
from onelook.core.options import ModelOptions
from onelook.darknet import partners
from onelook.darknet.cfg import Cfg, read_cfg
from onelook.darknet.heads import predictor_of, with_options
from onelook.darknet.layout import Layer, lay_out
from onelook.darknet.model import DarknetModel, find_model
from onelook.darknet.networks import describe
from onelook.darknet.weights import classes_held, read_weights
from onelook.models.base import Blueprint, Start
from onelook.models.darknet.network import HEAD_KINDS, cfg_in

_RELATIVES = {"yolov3-spp": "yolov3"}  # whose published weights share the first layers


def start(model: DarknetModel, blueprint: Blueprint, options: ModelOptions) -> Start | None:
    if options.weights == "none":
        return None
    if blueprint.backbone or blueprint.width != 1:
        if options.weights:
            raise OnelookError(
                "Darknet weights fit only the network as published. "
                "Leave out --weights, or else --backbone and --width."
            )
        return None
    if not model.weights and model.built_in and model.name in _RELATIVES:
        model = find_model(_RELATIVES[model.name])
    if not model.weights:
        return None

    path = model.weights_file()
    model = _as_trained(model, path)
    theirs = lay_out(model.cfg)
    tensors = read_weights(path, theirs, partial=True)
    shared = _shared_layers(theirs, lay_out(cfg_in(blueprint)), model.cfg)
    # Without names no class is known to be one of the user's, and only the boxes carry over.
    names = model.cfg.heads and (model.names(options.names) or ("",) * model.cfg.classes)
    meanings = {
        f"layers.{index - 1}.{'linear' if head.kind == 'detection' else 'conv'}": HEAD_KINDS[
            head.kind
        ].meanings(head, names or ())
        for index, head in model.cfg.heads.items()
    }
    kept = {k: torch.from_numpy(v) for k, v in tensors.items() if int(k.split(".")[1]) < shared}
    return Start(path.name, model.licence, kept, meanings)


def _as_trained(model: DarknetModel, path: Path) -> DarknetModel:
    """With the cfg that the weights were trained with, which may have had other classes."""
    own = partners.cfg_of(path)
    if own and not (model.cfg_file and own.samefile(model.cfg_file)):
        model = DarknetModel(own.stem, read_cfg(own), own, path)
    if not model.cfg.heads:
        return model
    cfg = model.cfg
    sized = (
        partial(describe, model.name) if model.built_in else lambda n: with_options(cfg, classes=n)
    )
    classes = classes_held(path, sized, [cfg.classes])
    return replace(model, cfg=sized(classes)) if classes and classes != cfg.classes else model


def _shared_layers(theirs: list[Layer], ours: list[Layer], cfg: Cfg) -> int:
    """How many layers two networks have alike, from the first on."""
    predictors = {predictor_of(cfg, index) for index in cfg.heads}
    for index, (a, b) in enumerate(zip(theirs, ours, strict=False)):
        alike = (a.section.kind, a.inputs, a.window) == (b.section.kind, b.inputs, b.window)
        sized = a.shape.channels == b.shape.channels or index in predictors or not a.tensors
        if not (alike and sized):
            return index
    return min(len(theirs), len(ours))
