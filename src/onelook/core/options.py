"""Settings that the command line and the Python interface share. The docstrings are the help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    images: Path | None = None
    """Where the pictures are, if not in the dataset's folder."""
    classes: str | None = None
    """A class list, a JSON class map or names such as cat,dog, to order or choose classes."""
    missing_labels: Literal["skip", "background"] = "skip"
    """What to do with a picture that has no label file."""
    encoding: str | None = None
    """The encoding of the label files, if not UTF-8, UTF-16 or GBK."""


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    time: str | None = None
    """Fit the whole run into this time, such as 90s, 3m or 1h."""
    epochs: int | None = None
    """Train for this many passes instead: the same seed then gives the same model."""
    out: Path | None = None
    """A new folder for the run. By default, one under runs/."""
    seed: int = 0
    """Seeds the split, the starting weights and the augmentation."""
    val_split: str | None = None
    """The dataset's split to validate on. By default val, or else a share of train."""
    device: str = "auto"
    """cpu, cuda, cuda:1 or auto."""
    precision: Literal["auto", "bf16", "float32"] = "auto"
    """auto takes bf16 where the hardware has it."""
    threads: int | None = None
    """Processor threads. By default, one for each core."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    size: str | None = None
    """Input size, N or WxH. By default the model's usual one, or what suits the boxes."""
    resize: Literal["stretch", "letterbox", "rectangle"] | None = None
    """How pictures are fitted to it. rectangle keeps their shape with the least padding."""
    weights: str | None = None
    """Darknet weights to start from, whole or partial, or `none` for random weights."""
    names: Path | None = None
    """The class names of those Darknet weights, if they are not beside them."""
    backbone: str | None = None
    """A timm network to use as the backbone, such as resnet18.a1_in1k."""
    backbone_weights: str | None = None
    """The backbone's weights as a local .safetensors file, or `none` to start from random."""
    anchors: str | None = None
    """Anchors, or SSD's prior sizes: numbers, a file of them, or `keep` for the model's own.
    By default they are fitted to the boxes."""
    grey: bool = False
    """Make a model that sees no colour."""
    width: float = 1
    """Scale the number of filters, such as 0.5 for a smaller and faster network."""
    box_loss: Literal["mse", "iou", "giou", "diou", "ciou"] | None = None
    """The box loss of a YOLOv3 or later, instead of its own."""
    ignore_iou: float | None = None
    """A YOLO box that overlaps an object by more than this is not taught to be background."""
    anchor_iou: float | None = None
    """Besides the best anchor, every one with more than this IoU in shape learns an object."""
    objectness: Literal["one", "iou"] | None = None
    """What a YOLO's objectness learns for an object: 1, or its box's IoU."""
    reduction: Literal["sum", "mean"] | None = None
    """Whether a YOLOv3's losses are sums over a picture, as in Darknet, or means."""
    tree: Path | None = None
    """YOLO9000's classes: Darknet's .tree, or a text file of paths such as animal/dog."""
    classification: Path | None = None
    """For YOLO9000, a folder with a subfolder of pictures for each class, without boxes."""


@dataclass(frozen=True, kw_only=True)
class RuntimeOptions:
    weights: Path | None = None
    """A Darknet model's weights, if they are not beside its cfg."""
    names: Path | None = None
    """A file of its class names, if that is not beside it."""
    size: str | None = None
    """Input size, N or WxH, instead of the model's own."""
    resize: Literal["stretch", "letterbox", "rectangle"] | None = None
    """How pictures are fitted to it, instead of the model's own way."""
    nms: Literal["iou", "diou"] | None = None
    """What NMS compares, instead of the model's own choice."""
    full_decode: bool = False
    """Never decode a large JPEG at reduced scale. Slower; for comparing with other programs."""
    runtime: Literal["openvino", "onnxruntime"] = "openvino"
    """What runs the model."""
    precision: Literal["auto", "bf16", "float32"] = "auto"
    """auto takes bf16 where the processor has it and the model passed its check with it."""


@dataclass(frozen=True, kw_only=True)
class SynthOptions:
    count: int = 500
    """How many pictures to make."""
    size: str = "416x320"
    """Their size, N or WxH."""
    objects: str = "1-4"
    """Objects in a picture: a number or a range."""
    scale: str = "0.15-0.5"
    """A sprite's longer side, as a share of the picture's shorter side."""
    rotate: float = 0
    """The most degrees that a sprite is turned either way."""
    val: float = 0.15
    """The share of pictures for validation."""
    test: float = 0.15
    """The share of pictures for the final score."""
    seed: int = 0
    """The same seed gives the same dataset."""
    to: str = "voc"
    """The label format: voc, yolo, coco or lines."""
