"""The description that a model file carries: all that prediction needs besides the graph."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from onelook.core.boxes import Size
from onelook.core.errors import ModelError, OnelookError, check_version, unknown
from onelook.core.units import SIDES

METADATA_KEY = "onelook"
VERSION = 1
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
        width, height = self.size
        if not (width in SIDES and height in SIDES and 0 < self.stride <= 256):
            raise ValueError(f"impossible size {self.size} or stride {self.stride}")
        if self.pad not in range(256):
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
        return json.dumps({"version": VERSION, **asdict(self)}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str, source: object) -> "ModelSpec":
        try:
            fields = json.loads(text)
            check_version(fields.pop("version"), VERSION, source)
            sizing = Sizing(**fields["sizing"] | {"size": tuple(fields["sizing"]["size"])})
            classes, parents = tuple(map(str, fields["classes"])), fields.get("parents")
            if parents and not all(-1 <= parents[i] < i for i in range(len(classes))):
                raise ValueError("the classes form no tree")
            if fields.get("batch") not in (None, *range(1, 1025)):
                raise ValueError("impossible batch")
            tree = tuple(parents) if parents else None
            return cls(**fields | {"classes": classes, "sizing": sizing, "parents": tree})
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ModelError(
                f"{source}: its description is damaged ({error}). Copy the file again."
            ) from error
