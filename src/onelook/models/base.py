"""What a model family gives the trainer and the exporter."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn

from onelook.core.boxes import Size
from onelook.core.options import ModelOptions
from onelook.core.spec import Sizing
from onelook.darknet.sketch import widened
from onelook.data.dataset import Sample
from onelook.models.recipe import Recipe, View

Meanings = list[Hashable]  # of each output of a predictor: equal where two mean the same


class Targets(NamedTuple):
    """The N true boxes of a batch, end to end."""

    boxes: Tensor  # (N, 4) xyxy in input pixels
    labels: Tensor  # (N,)
    pictures: Tensor  # (N,) position in the batch
    crowds: Tensor  # (M, 5) picture and xyxy of regions that are neither object nor background
    tags: Tensor | None = None  # (T,) the classes of the last T pictures, which have no boxes
    seen: int = 0  # pictures trained on before these
    smoothing: float = 0  # the share of a class target that is spread over all answers


class Network(nn.Module):
    """`forward` takes uint8 RGB pixels (B, H, W, 3), and gives what `decode` and `loss` take."""

    terms: tuple[str, ...] = ("box", "class")  # of its loss

    def decode(self, raw: Any) -> tuple[Tensor, ...]:
        """Boxes (B, A, 4), xyxy in input pixels, and scores (B, A, C), in float32.

        A network that names one class a box gives scores (B, A, 1), and then labels (B, A).
        """
        raise NotImplementedError

    def loss(self, raw: Any, targets: Targets) -> dict[str, Tensor]:
        """Named terms, weighted so that their sum is what training minimises."""
        raise NotImplementedError

    def backbone_layers(self) -> nn.Module:
        raise NotImplementedError

    def predictors(self) -> nn.ModuleList:
        """The last layers, whose shapes depend on the classes."""
        raise NotImplementedError

    def meanings(self, classes: Sequence[str]) -> list[Meanings]:
        """For each predictor. What two networks mean alike, one can take over from the other."""
        raise NotImplementedError


@dataclass(frozen=True)
class Blueprint:
    """Enough to build a network again. Stored with its weights."""

    name: str  # in the catalogue, or a cfg's
    classes: tuple[str, ...]
    backbone: str | None  # timm's name; None for the family's own layers
    pretrained: bool  # whether that backbone started from ImageNet
    size: Size = (640, 640)
    channels: int = 3  # 1 for grey
    width: float = 1  # a factor on the number of filters
    design: Mapping[str, Any] = field(default_factory=dict)  # the family's own, as JSON
    licence: str = "unknown"  # of the weights that training started from

    def scaled(self, filters: int) -> int:
        return widened(filters, self.width)


@dataclass(frozen=True)
class Brief:
    """What a family fits itself to."""

    samples: Sequence[Sample]  # for training; none if the network is only to be described
    sizing: Sizing
    options: ModelOptions
    seed: int = 0
    more_classes: tuple[str, ...] = ()  # those of pictures that have a class but no boxes


@dataclass(frozen=True)
class Start:
    """Learnt weights to go on from."""

    origin: str
    licence: str
    tensors: Mapping[str, Tensor]
    meanings: Mapping[str, Meanings]  # by the name of the predictor


@dataclass(frozen=True)
class Family:
    # Takes the backbone's weights, or None where they will be random or loaded afterwards.
    build: Callable[[Blueprint, Path | None], Network]
    backbone: str | None
    sizing: Sizing  # in mode `rectangle`, its size is the largest that is chosen automatically
    recipe: Recipe
    nms_iou: float | None = 0.6
    nms_distance: float | None = None
    vote_iou: float | None = None
    design: Mapping[str, Any] = field(default_factory=dict)  # of a new network, before `fit`
    fit: Callable[[Blueprint, Brief], Blueprint] = lambda blueprint, _: blueprint
    start: Callable[[Blueprint, ModelOptions], Start | None] = lambda *_: None
    options: tuple[str, ...] = ()  # those of `ModelOptions` that it takes, besides size and grey
    view: View | None = None  # its own augmentation
    judge: str = "ap"  # the validation score that chooses the best weights
    name: str = ""
    channels: int = 3


def as_planes(pixels: Tensor, channels: int) -> Tensor:
    """(B, channels, H, W) floats from 0 to 255. Grey is mixed as in OpenCV and Pillow."""
    # Permuting a view leaves the memory channels-last, which is the CPU's fast layout.
    planes = pixels.permute(0, 3, 1, 2).float()
    if channels == 3:
        return planes
    return 0.299 * planes[:, :1] + 0.587 * planes[:, 1:2] + 0.114 * planes[:, 2:]
