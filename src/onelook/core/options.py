"""Settings that the command line and the Python interface share. The docstrings are the help."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from onelook.core.errors import unknown

RuntimeName = Literal["openvino", "onnxruntime", "cuda"]  # modules of `inference.runtimes`


class Options:
    given: dict[str, Any]  # those that were named, even if at their default

    def __new__(cls, **given: Any) -> Self:
        self = super().__new__(cls)
        object.__setattr__(self, "given", given)
        return self

    @classmethod
    def named(cls, options: Mapping[str, Any]) -> Self:
        """As the constructor, but a misspelt name gets a suggestion."""
        for name in options.keys() - cls.__annotations__.keys():
            raise unknown("option", name, cls.__annotations__)
        return cls(**options)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    images: Path | None = None
    """Where the pictures are, if not in the dataset's folder."""
    classes: str | None = None
    """A class list, a JSON class map or names such as cat,dog, to order or choose classes."""
    missing_labels: Literal["skip", "background"] = "skip"
    """What to do with a picture that has no label file."""
    encoding: str | None = None
    """The encoding of the label files, if not UTF-8, UTF-16 or GBK."""


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    time: str | None = None
    """Fit the whole run into this time, such as 90s, 3m or 1h."""
    epochs: int | None = None
    """Train for this many passes instead: the same seed then gives the same model."""
    out: Path | None = None
    """A new folder for the run. By default, one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or else the latest on this dataset, from where it stopped."""
    on: str | None = None
    """Train on another computer over SSH: [USER@]HOST[:PORT][:/FOLDER]."""
    config: Path | None = None
    """A YAML file of any of these options, such as a run's config.yaml. Flags win over it."""
    seed: int = 0
    """Seeds the split, the starting weights and the augmentation."""
    val_split: str | None = None
    """The dataset's split to validate on. By default val, or else a share of train."""


@dataclass(frozen=True, kw_only=True)
class MachineOptions(Options):
    device: str = "auto"
    """cpu, cuda, cuda:1, mps or auto."""
    precision: Literal["auto", "bf16", "fp16", "float32"] = "auto"
    """auto takes bf16 where the hardware has it, and fp16 on an older CUDA GPU."""
    threads: int | None = None
    """Processor threads. By default, one for each core."""
    cache: str = "1GB"
    """Memory for pictures, such as 500MB or 0. Those that do not fit are read when needed."""
    remote_python: str | None = None
    """With --on, the server's Python. By default one of 3.11 or newer, with PyTorch if any."""


@dataclass(frozen=True, kw_only=True)
class RecipeOptions(Options):
    """None leaves the choice to the model."""

    batch: int | None = None
    """Pictures in a batch, on each device."""
    accumulate: int | None = None
    """Batches whose gradients make one step."""
    optimiser: Literal["muon", "adamw", "adam", "sgd", "nesterov"] | None = None
    """muon takes dense kernels, and leaves the rest to AdamW."""
    rate: float | None = None
    """The learning rate at its height."""
    pretrained_rate: float | None = None
    """A factor on the rate, for weights that were learnt before."""
    momentum: float | None = None
    """For Adam, its first beta."""
    decay: float | None = None
    """Weight decay, on kernels only."""
    gains: str | None = None
    """Factors on the terms of the loss, such as box=2,class=0.5."""
    label_smoothing: float | None = None
    """The share of a class target that is spread over all answers."""
    schedule: Literal["linear", "cosine", "step", "plateau", "constant"] | None = None
    """How the rate falls."""
    warm_up: float | None = None
    """The share of the run over which the rate rises."""
    hold: float | None = None
    """The share of the run after which a linear or cosine fall begins."""
    final_rate: float | None = None
    """The share of the rate at which that fall ends."""
    steps: str | None = None
    """The shares of the run at which the step schedule cuts the rate, such as 0.8,0.9."""
    plateau: int | None = None
    """The validations without a gain after which the plateau schedule cuts it."""
    cut: float | None = None
    """The factor of a cut: 0.1 for steps and 0.5 for a plateau."""
    freeze: Literal["backbone", "body", "none"] | None = None
    """Hold learnt weights still. body is all but the predictors; none frees even the stem."""
    freeze_until: float | None = None
    """The share of the run after which they learn too. By default they never do."""
    thaw_rate: float | None = None
    """A new rate from then on, with which the schedule starts again."""
    average: float | None = None
    """The share of the run over which the kept weights are averaged; 0 for no averaging."""


@dataclass(frozen=True, kw_only=True)
class AugmentOptions(Options):
    """None leaves the choice to the model."""

    mosaic: float | None = None
    """The chance of tiling four pictures into one."""
    mosaic_until: float | None = None
    """The share of the run after which pictures are whole again."""
    colour: float | None = None
    """The strength of changes in colour: 0 for none, 1 as usual."""
    scale: float | None = None
    """The most that the natural log of a picture's scale moves: 0.35 is about 70% to 140%."""
    scale_until: float | None = None
    """The share of the run after which pictures keep their scale."""
    shift: float | None = None
    """The most that a picture moves past the edge, as a share of its side."""
    rotate: float | None = None
    """The most degrees that a picture turns."""
    shear: float | None = None
    """The most degrees that a picture leans."""
    flip: float | None = None
    """The chance of mirroring left to right. Give 0 if classes are left and right."""
    flip_vertical: float | None = None
    """The chance of mirroring top to bottom."""
    multi_scale: str | None = None
    """Draw a new input size every ten batches, such as 0.67-1.5 times the model's."""
    start_small: float | None = None
    """The share of their size at which pictures start, for cheaper steps; 1 for full size."""
    rectangular: bool = False
    """Batch pictures of like shape, and give each batch that shape."""
    balance: float | None = None
    """0 draws all pictures alike; 1 draws rare classes as often as common ones."""


@dataclass(frozen=True, kw_only=True)
class RecordOptions(Options):
    validate_every: int | None = None
    """Epochs between validations; 0 for only the last. By default, up to ten in a run."""
    patience: int | None = None
    """Stop after this many validations without a gain."""
    keep: Literal["best", "last", "all"] = "best"
    """Besides the best weights, keep the last, or those of every validation."""
    checkpoint_every: str = "30s"
    """The most work that a crash can lose."""
    tensorboard: bool = False
    """Also record the run for TensorBoard, in its folder."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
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
    single_class: bool = False
    """Learn all boxes as one class, named object."""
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
    runtime: Literal["auto", RuntimeName] = "auto"
    """What runs the model. auto is cuda if onnxruntime-gpu finds a GPU, and else openvino."""
    precision: Literal["auto", "bf16", "float32"] = "auto"
    """auto takes bf16 where the processor has it and the model passed its check with it."""


@dataclass(frozen=True, kw_only=True)
class DetectOptions(Options):
    conf: float | None = None
    """The lowest score to keep. By default, the model's own best threshold."""
    iou: float | None = None
    """The overlap above which the weaker of two boxes of one class is dropped."""
    classes: str | None = None
    """Keep only these, such as cat,dog."""
    best_class: bool = False
    """Give a box only its best class. By default it has each that scores enough (multi-label)."""
    agnostic: bool = False
    """Drop the weaker of two overlapping boxes even if their classes differ."""
    tile: bool = False
    """Also look at a large picture in tiles at full resolution, for small objects."""
    tile_size: int | None = None
    """The side of those tiles in the picture's pixels, if not the model's input size."""
    limit: int = 1000
    """The most detections in a picture."""


@dataclass(frozen=True, kw_only=True)
class SaveOptions(Options):
    save: str | None = None
    """Also save any of jsonl, csv, txt, coco-results, or as labels voc, yolo, coco, lines."""
    crop: bool = False
    """Save each object as a picture, in a folder for its class."""
    no_draw: bool = False
    """Save no drawn pictures and videos."""
    frames: int | None = None
    """Stop each video or camera after this many frames."""


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    size: str | None = None
    """Fix the input to N or WxH. By default it stays as free as the model's."""
    batch: int | None = None
    """Fix the batch to this many pictures. By default it takes any number."""
    opset: int | None = None
    """ONNX's operator set, instead of 17."""
    int8: bool = False
    """Run convolutions in 8 bits. Needs --data."""
    data: Path | None = None
    """Labelled pictures, on which int8 is calibrated and scored."""
    max_ap_loss: float = 0.01
    """The most AP that int8 may cost."""
    weights: Path | None = None
    """A Darknet model's weights, if they are not beside its cfg."""
    names: Path | None = None
    """A file of its class names, if that is not beside it."""


@dataclass(frozen=True, kw_only=True)
class ServeOptions(Options):
    port: int = 8000
    """0 takes any that is free."""
    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a token."""
    token: str | None = None
    """The secret that clients must send. ONELOOK_TOKEN sets it without showing it to others."""
    max_mb: float = 32
    """The largest upload."""
    max_megapixels: float = 64
    """The largest picture."""
    queue: int = 64
    """The most requests that are taken at once."""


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
