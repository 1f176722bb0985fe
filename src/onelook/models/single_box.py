"""single-box: five convolutions and two dense layers that give the corners of one object."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from onelook.core.spec import Sizing
from onelook.core.units import count
from onelook.models.assignment import winners
from onelook.models.backbone import Backbone
from onelook.models.base import Blueprint, Brief, Family, Meanings, Network, Targets, as_planes
from onelook.models.overlap import sides
from onelook.models.recipe import Augmentation, Recipe


class SingleBox(Network):
    size: Tensor  # (4,) the input's width and height, twice

    def __init__(self, blueprint: Blueprint, weights: Path | None) -> None:
        super().__init__()
        self._channels, self._classes = blueprint.channels, len(blueprint.classes)
        # With one class and always an object, there is nothing to ask but where.
        self._answers = self._classes + blueprint.design["background"]
        self.backbone = Backbone(blueprint, weights, (32,), 8) if blueprint.backbone else None
        if self.backbone:
            last = blueprint.scaled(128)
            convs = [nn.Conv2d(self.backbone.channels[0], last, 1)]
        else:
            widths = [blueprint.channels, *map(blueprint.scaled, (32, 32, 128, 128, 512))]
            convs, last = [nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths)], widths[-1]
        width, height = (-(-side // 32) for side in blueprint.size)
        dense = nn.Linear(last * width * height, blueprint.scaled(512))
        for weight in (*(conv.weight for conv in convs), dense.weight):
            nn.init.kaiming_normal_(weight)
        self.convs = nn.Sequential(*(part for conv in convs for part in (conv, nn.LeakyReLU())))
        self.dense = nn.Sequential(nn.Flatten(), dense, nn.LeakyReLU())
        self.predict = nn.Linear(dense.out_features, 4 + self._answers * (self._answers > 1))
        self.predict.weight.data *= 0.1
        self.predict.bias.data[:4] = torch.tensor([0.35, 0.35, 0.65, 0.65])
        self.register_buffer("size", torch.tensor(blueprint.size * 2).float(), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 4 + answers): the corners as shares of the input, then logits."""
        x = (
            self.backbone(pixels)[0]
            if self.backbone
            else as_planes(pixels, self._channels) / 64 - 2
        )
        hidden = self.dense(self.convs(x))
        with torch.autocast(hidden.device.type, enabled=False):  # bf16 would be a pixel off
            return self.predict(hidden.float())

    def decode(self, raw: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, second = (raw[:, None, :4] * self.size).split(2, 2)
        boxes = torch.cat([first.minimum(second), first.maximum(second)], 2)
        chances = raw[:, 4:].softmax(1) if self._answers > 1 else raw[:, :1] * 0 + 1
        score, label = chances[:, : self._classes].max(1, keepdim=True)
        return boxes, score[..., None], label

    def loss(self, raw: Tensor, targets: Targets) -> dict[str, Tensor]:
        largest = winners(targets.pictures, sides(targets.boxes).prod(1), len(raw))
        errors = (raw[targets.pictures, :4] - targets.boxes / self.size).abs().mean(1)
        terms = {"box": 10 * (errors * largest).sum() / largest.sum().clamp(min=1)}
        if self._answers > 1:
            # The answer after the classes is "nothing". Without it, such a picture is passed over.
            wanted = targets.labels.new_full((len(raw),), self._classes)
            wanted.index_add_(0, targets.pictures, (targets.labels - self._classes) * largest)
            wrong = functional.cross_entropy(
                raw[:, 4:], wanted, ignore_index=self._answers, reduction="sum",
                label_smoothing=targets.smoothing,
            )  # fmt: skip
            terms["class"] = wrong / len(raw)
        return terms

    def backbone_layers(self) -> nn.Module:
        return self.backbone or self.convs

    def predictors(self) -> nn.ModuleList:
        return nn.ModuleList([self.predict])

    def meanings(self, classes: Sequence[str]) -> list[Meanings]:
        return [[*range(4), *classes, None][: self.predict.out_features]]


def _fit(blueprint: Blueprint, brief: Brief) -> Blueprint:
    if several := sum(len(sample.truth) > 1 for sample in brief.samples):
        logging.getLogger("onelook").warning(
            f"single-box finds one object, but there are more in {count(several, 'picture')}: "
            "it learns the largest. onelook-n finds them all."
        )
    background = any(not len(sample.truth) for sample in brief.samples)
    return replace(blueprint, design={"background": background})


def family(name: str) -> Family:
    """The batch is large, as updating the dense layer costs more than running many pictures."""
    return Family(
        SingleBox,
        None,
        Sizing((416, 320), "stretch", fixed=True),
        Recipe(batch=32, rate=1e-3, kernel_rate=4, augmentation=Augmentation(mosaic=0, scale=0.2)),
        nms_iou=None,
        fit=_fit,
        options=("backbone", "backbone_weights", "width"),
        judge="mean_iou",
    )
