"""What a model family gives the trainer and the exporter."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn

from onelook.core.spec import Sizing


class Targets(NamedTuple):
    """The N true boxes of a batch, end to end."""

    boxes: Tensor  # (N, 4) xyxy in input pixels
    labels: Tensor  # (N,)
    pictures: Tensor  # (N,) position in the batch
    crowds: Tensor  # (M, 5) picture and xyxy of regions that are neither object nor background


class Network(nn.Module):
    """`forward` takes uint8 RGB pixels (B, H, W, 3), and gives what `decode` and `loss` take."""

    licence = "MIT"  # of the weights that it starts from

    def decode(self, raw: Any) -> tuple[Tensor, Tensor]:
        """Boxes (B, A, 4), xyxy in input pixels, and scores (B, A, C), in float32."""
        raise NotImplementedError

    def loss(self, raw: Any, targets: Targets) -> dict[str, Tensor]:
        """Named terms, weighted so that their sum is what training minimises."""
        raise NotImplementedError

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """Those that start from learnt weights, and so take a gentler rate."""
        return []

    def predictors(self) -> nn.Module:
        """The last layers, whose shapes depend on the classes."""
        raise NotImplementedError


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
    decay: float = 0.05
    warm_up: float = 0.04  # the progress at which the rate is full
    hold: float = 0.3  # the progress from which it falls to zero
    augmentation: Augmentation = Augmentation()


@dataclass(frozen=True)
class Blueprint:
    """Enough to build a network again. Stored with its weights."""

    name: str  # in the catalogue
    classes: tuple[str, ...]
    backbone: str  # timm's name
    pretrained: bool


@dataclass(frozen=True)
class Family:
    """An entry of the catalogue."""

    # Takes the backbone's weights, or None where they will be random or loaded afterwards.
    build: Callable[[Blueprint, Path | None], Network]
    backbone: str
    sizing: Sizing  # its size is the largest that is chosen automatically
    recipe: Recipe
    nms_iou: float | None = 0.6
