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
    size: str | None = None
    """Input size, N or WxH. By default it follows from the sizes of the boxes."""
    seed: int = 0
    """Seeds the split, the starting weights and the augmentation."""
    val_split: str | None = None
    """The dataset's split to validate on. By default val, or else a share of train."""
    backbone: str | None = None
    """Another timm backbone, such as resnet18.a1_in1k."""
    backbone_weights: str | None = None
    """The backbone's weights as a local .safetensors file, or `none` to start from random."""
    device: str = "auto"
    """cpu, cuda, cuda:1 or auto."""
    precision: Literal["auto", "bf16", "float32"] = "auto"
    """auto takes bf16 where the hardware has it."""
    threads: int | None = None
    """Processor threads. By default, one for each core."""


@dataclass(frozen=True, kw_only=True)
class RuntimeOptions:
    size: str | None = None
    """Input size, N or WxH, instead of the model's own."""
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
