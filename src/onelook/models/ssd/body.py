"""SSD's six feature maps: two from the backbone, and four from extra layers."""

from dataclasses import dataclass
from pathlib import Path

import safetensors
import torch
from torch import Tensor, nn

from onelook.models.backbone import Backbone
from onelook.models.base import Blueprint


@dataclass(frozen=True)
class Variant:
    backbone: str
    strides: tuple[int, int]  # of the backbone's two maps
    top: str | None  # what follows the second: "fc" for VGG's fc6 and fc7, or "wide"
    inverted: bool  # whether the extra layers are MobileNetV2's
    per_cell: tuple[int, ...]  # priors
    steps: tuple[int, ...] = ()  # pixels between the first maps' priors; others share the input


class L2Norm(nn.Module):
    """Evens out an early map, whose values are far larger than the later ones'."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((channels,), 20.0))

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(x.float(), dim=1, eps=1e-10) * self.weight[:, None, None]


class Body(nn.Module):
    def __init__(self, variant: Variant, blueprint: Blueprint, weights: Path | None) -> None:
        super().__init__()
        self.backbone = Backbone(blueprint, weights, variant.strides, frozen_to=8)
        for pool in self.backbone.modules():
            if isinstance(pool, nn.MaxPool2d) and pool.kernel_size in (2, (2, 2)):
                pool.ceil_mode = True  # VGG's 75 becomes 38
        first, second = self.backbone.channels
        self.norm = L2Norm(first)
        self.backbone.top, second = _top(variant.top, second, blueprint, weights)
        with torch.no_grad():
            pixels = torch.zeros(1, *blueprint.size[::-1], 3, dtype=torch.uint8)
            maps = self.backbone.eval()(pixels)
            self.extras = nn.ModuleList()
            x = self.backbone.top(maps[1])
            shapes = [maps[0].shape, x.shape]
            for level in range(4):
                make = _inverted if variant.inverted else _plain
                self.extras.append(make(level, x.shape, blueprint))
                shapes.append((x := self.extras[-1].eval()(x)).shape)
        self.shapes = [shape[1:] for shape in shapes]  # channels, height, width
        self.train()

    def forward(self, pixels: Tensor) -> list[Tensor]:
        first, second = self.backbone(pixels)
        maps = [self.norm(first), self.backbone.get_submodule("top")(second)]
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        return maps


def _relu(conv: nn.Conv2d) -> nn.Sequential:
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.ReLU(inplace=True))


def _normed(inputs: int, outputs: int, side: int = 1, stride: int = 1) -> list[nn.Module]:
    groups = inputs if side > 1 else 1
    conv = nn.Conv2d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def _plain(level: int, shape: torch.Size, blueprint: Blueprint) -> nn.Module:
    inner = blueprint.scaled(128 if level else 256)
    if level < 2:
        last = nn.Conv2d(inner, 2 * inner, 3, 2, 1)
    else:  # unpadded, and so no larger than the map that a small input leaves
        last = nn.Conv2d(inner, 2 * inner, (min(3, shape[2]), min(3, shape[3])))
    return nn.Sequential(_relu(nn.Conv2d(shape[1], inner, 1)), _relu(last))


def _inverted(level: int, shape: torch.Size, blueprint: Blueprint) -> nn.Module:
    inner, outputs = map(blueprint.scaled, ((256, 512), (128, 256), (128, 256), (64, 64))[level])
    return nn.Sequential(
        *_normed(shape[1], inner),
        nn.ReLU6(),
        *_normed(inner, inner, 3, 2),
        nn.ReLU6(),
        *_normed(inner, outputs),
        nn.ReLU(),
    )


def _top(
    kind: str | None, channels: int, blueprint: Blueprint, weights: Path | None
) -> tuple[nn.Sequential, int]:
    """The classifier's layers that timm leaves out of a backbone, with their weights if it can."""
    if kind is None:
        return nn.Sequential(), channels
    width = blueprint.scaled(1024 if kind == "fc" else 1280)
    if kind == "wide":
        top = nn.Sequential(*_normed(channels, width), nn.ReLU6())
        sources = {"0": "conv_head", "1": "bn2"}
    else:
        fc6 = nn.Conv2d(channels, width, 3, padding=6, dilation=6)
        top = nn.Sequential(nn.MaxPool2d(3, 1, 1), _relu(fc6), _relu(nn.Conv2d(width, width, 1)))
        sources = {"1.0": "pre_logits.fc1", "2.0": "pre_logits.fc2"}
    if weights:
        with safetensors.safe_open(weights, "pt") as file:
            for name, ours in top.state_dict().items():
                layer, _, part = name.rpartition(".")
                if ours.ndim and (key := f"{sources[layer]}.{part}") in set(file.keys()):
                    _thin_into(ours, file.get_tensor(key))
    return top, width


def _thin_into(ours: Tensor, theirs: Tensor) -> None:
    """Take evenly spaced values, as the paper makes a 3×3 fc6 of 1024 from a 7×7 one of 4096."""
    for axis, (wanted, has) in enumerate(zip(ours.shape, theirs.shape, strict=True)):
        theirs = theirs.index_select(axis, torch.linspace(0, has - 1, wanted).round().long())
    ours.copy_(theirs)
