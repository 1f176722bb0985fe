"""The network of any cfg."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from onelook.darknet.cfg import Cfg, parse_cfg
from onelook.darknet.heads import predictor_of
from onelook.darknet.layout import Layer, backbone_length, lay_out
from onelook.models.backbone import Backbone
from onelook.models.base import Blueprint, Meanings, Network, Targets, as_planes
from onelook.models.darknet.detection import Detection
from onelook.models.darknet.head import Head
from onelook.models.darknet.layers import LAYERS
from onelook.models.darknet.region import Region
from onelook.models.darknet.word_tree import WordTree
from onelook.models.darknet.yolo import Yolo

HEAD_KINDS: dict[str, type[Detection | Region | Yolo]] = {
    "detection": Detection,
    "region": Region,
    "yolo": Yolo,
}


class Darknet(Network):
    terms = ("box", "object", "class")

    def __init__(
        self, cfg: Cfg, parents: Sequence[int] | None = None, backbone: Backbone | None = None
    ) -> None:
        """`parents` is the tree of a YOLO9000, and `backbone` what `[features]` layers read."""
        super().__init__()
        self.cfg, self.backbone = cfg, backbone
        features = dict(zip(_strides(cfg), backbone.channels, strict=True)) if backbone else None
        self.layout = lay_out(cfg, features)
        self.layers = nn.ModuleList(self._module(layer, parents) for layer in self.layout)
        self._channels, self._heads = cfg.channels, list(cfg.heads)
        self._last_read = {n: i for i, layer in enumerate(self.layout) for n in layer.inputs}
        for index, head in cfg.heads.items():
            if head.flag("new_coords"):  # the head takes the sigmoid over, in float32
                self.layers[index - 1].act = nn.Identity()

    def forward(self, pixels: Tensor) -> list[Any]:
        """The output of each head; of a classifier, its last layer's."""
        features = iter(self.backbone(pixels) if self.backbone else ())
        outputs = {} if self.backbone else {-1: as_planes(pixels, self._channels) * (1 / 255)}
        raw = []
        for index, (layer, module) in enumerate(zip(self.layout, self.layers, strict=True)):
            given = [outputs[n] for n in layer.inputs] or [next(features)]
            outputs[index] = module(*given)
            if isinstance(module, Head):
                raw.append(outputs[index])
                outputs[index] = given[0]
            for n in layer.inputs:
                if self._last_read[n] == index:
                    outputs.pop(n, None)
        return raw or [outputs[len(self.layers) - 1]]

    def decode(self, raw: list[Any]) -> tuple[Tensor, ...]:
        parts = [head.decode(own) for head, own in zip(self.heads(), raw, strict=True)]
        return tuple(torch.cat(alike, 1) for alike in zip(*parts, strict=True))

    def loss(self, raw: list[Any], targets: Targets) -> dict[str, Tensor]:
        parts = [head.loss(own, targets) for head, own in zip(self.heads(), raw, strict=True)]
        batch = len(raw[0][0])
        return {name: torch.stack([p[name] for p in parts]).sum() / batch for name in parts[0]}

    def heads(self) -> list[Head]:
        return [layer for layer in self.layers if isinstance(layer, Head)]

    def backbone_layers(self) -> nn.Module:
        return self.backbone or self.layers[: backbone_length(self.layout)]

    def predictors(self) -> nn.ModuleList:
        blocks = (self.layers[predictor_of(self.cfg, index)] for index in self._heads)
        return nn.ModuleList(next(block.children()) for block in blocks)

    def meanings(self, classes: Sequence[str]) -> list[Meanings]:
        return [head.meanings(head.section, classes) for head in self.heads()]

    def _module(self, layer: Layer, parents: Sequence[int] | None) -> nn.Module:
        kind = layer.section.kind
        if kind == "region" and parents:
            return WordTree(layer, self.cfg.size, parents)
        return HEAD_KINDS[kind](layer, self.cfg.size) if kind in HEAD_KINDS else LAYERS[kind](layer)


def build(blueprint: Blueprint, weights: Path | None) -> Darknet:
    """An untrained network, ready to learn."""
    cfg = cfg_in(blueprint)
    backbone = Backbone(blueprint, weights, _strides(cfg), 8) if blueprint.backbone else None
    network = Darknet(cfg, blueprint.design.get("parents"), backbone)
    for head, predictor in zip(network.heads(), network.predictors(), strict=True):
        assert isinstance(predictor, nn.Conv2d | nn.Linear)
        if predictor.bias is not None:
            predictor.weight.data *= 0.1
            predictor.bias.data = head.first_biases()
    return network


def cfg_in(blueprint: Blueprint) -> Cfg:
    return parse_cfg(blueprint.design["cfg"], blueprint.name)


def _strides(cfg: Cfg) -> list[int]:
    return [layer.integer("stride", 32) for layer in cfg.layers if layer.kind == "features"]
