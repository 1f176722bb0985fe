"""The description that a model file carries: all that prediction needs besides the graph."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any, Self

from onelook.core.boxes import Size
from onelook.core.errors import ModelError, OnelookError, check_version, unknown
from onelook.core.reading import parse_json
from onelook.core.units import SIDES

METADATA_KEY = "onelook"
VERSION = 1
_MOST_PIXELS = 1 << 30  # in a batch
_MODES = ("stretch", "letterbox", "rectangle", "short")


@dataclass(frozen=True)
class Sizing:
    """How a picture becomes the network's input."""

    size: Size
    # "stretch" fills `size`; "letterbox" keeps the shape and pads to `size`;
    # "rectangle" keeps the shape and pads only to the next multiple of `stride`;
    # "short" gives the shorter side the first number, unless the longer would pass the second.
    mode: str = "rectangle"
    stride: int = 32
    pad: int = 114
    fixed: bool = False  # whether the network takes only `size`
    antialias: bool = True  # false for one bilinear step however large the picture is
    reduced: bool = True  # whether a large JPEG may be decoded at reduced scale

    def __post_init__(self) -> None:
        if self.mode not in _MODES:
            raise ValueError(f"unknown resize mode {self.mode!r}")
        if not is_size(self.size) or not _among(self.stride, range(1, 257)):
            raise ValueError(f"impossible size {self.size} or stride {self.stride}")
        if not _among(self.pad, range(256)):
            raise ValueError(f"impossible pad value {self.pad}")

    def but(self, size: Size | None = None, mode: str | None = None, **changes: Any) -> Self:
        """With a user's choices, if the network can take them."""
        size, mode = size or self.size, mode or self.mode
        if mode == "short" and size[0] == size[1]:  # one number is for the shorter side
            size = (size[0], min(SIDES[-1], round(size[0] * self.size[1] / self.size[0])))
        if mode not in _MODES:
            raise unknown("--resize", mode, _MODES)
        if self.fixed and (size != self.size or mode == "rectangle"):
            raise OnelookError(
                f"This network takes only {self.size[0]}x{self.size[1]} inputs. "
                "Give the other --size when you train or export it."
            )
        if mode in ("stretch", "letterbox") and any(side % self.stride for side in size):
            near = (max(1, round(side / self.stride)) * self.stride for side in size)
            raise OnelookError(
                f"The sides of this network's input must be multiples of {self.stride}. "
                f"Try --size {'x'.join(map(str, near))}."
            )
        return replace(self, size=size, mode=mode, **changes)


@dataclass(frozen=True)
class ModelSpec:
    architecture: str
    classes: tuple[str, ...]
    sizing: Sizing
    licence: str
    channels: int = 3  # 1 if the graph turns its RGB input to grey
    nms_iou: float | None = 0.6  # per class; None for a network that needs no NMS
    threshold: float = 0.25  # the score with the best F1 on validation pictures
    bf16_safe: bool = True  # false if bf16 moved the results when the file was checked
    nms_distance: float | None = None  # DIoU-NMS takes (d²/c²) to this power off the IoU
    parents: tuple[int, ...] | None = None  # of each class in a tree; -1 for a root
    batch: int | None = None  # the only size of batch that the graph takes, if it has one
    int8: bool = False
    vote_iou: float | None = None  # boxes that overlap a kept one by more are averaged into it

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, source: object) -> "ModelSpec":
        try:
            fields = parse_json(text)
            check_version(fields.pop("version"), VERSION, source)
            sizing = Sizing(**fields["sizing"] | {"size": tuple(fields["sizing"]["size"])})
            lists: dict[str, Any] = {k: tuple(v) for k, v in fields.items() if isinstance(v, list)}
            spec = cls(**fields | lists | {"sizing": sizing})
            spec._check()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(
                f"{source}: its description is damaged ({error!s:.200}). Copy the file again."
            ) from error
        return spec

    def _check(self) -> None:
        shares = [self.threshold, *(x for x in (self.nms_iou, self.vote_iou) if x is not None)]
        texts = (self.architecture, self.licence, *self.classes)
        batches = range(1, 1 + min(1024, _MOST_PIXELS // math.prod(self.sizing.size)))
        faults = {
            "a name is not text": not all(isinstance(text, str) for text in texts),
            "it has no list of classes": not (self.classes and isinstance(self.classes, tuple)),
            "the classes form no tree": not is_tree(self.parents, len(self.classes)),
            "a score or an IoU is not from 0 to 1": not all(
                0 <= x <= 1 and not isinstance(x, bool) for x in shares
            ),
            "impossible nms_distance": self.nms_distance is not None
            and not abs(self.nms_distance) < 2**31,
            "impossible batch": self.batch is not None and not _among(self.batch, batches),
        }
        if fault := next((fault for fault, found in faults.items() if found), None):
            raise ValueError(fault)


def is_size(size: Sequence[object]) -> bool:
    return len(size) == 2 and all(_among(side, SIDES) for side in size)


def is_tree(parents: Sequence[object] | None, classes: int) -> bool:
    """True without parents too."""
    ordered = all(_among(parent, range(-1, i)) for i, parent in enumerate(parents or ()))
    return parents is None or (len(parents) == classes and ordered)


def _among(value: object, allowed: range) -> bool:
    return isinstance(value, Integral) and int(value) in allowed
