"""The description that a model file carries: all that prediction needs besides the graph."""

import json
from dataclasses import asdict, dataclass

from onelook.core.boxes import Size
from onelook.core.errors import ModelError, check_version
from onelook.core.units import SIDES

METADATA_KEY = "onelook"
VERSION = 1


@dataclass(frozen=True)
class Sizing:
    """How a picture becomes the network's input."""

    size: Size
    # "stretch" fills `size`; "letterbox" keeps the shape and pads to `size`;
    # "rectangle" keeps the shape and pads only to the next multiple of `stride`.
    mode: str = "rectangle"
    stride: int = 32
    pad: int = 114

    def __post_init__(self) -> None:
        if self.mode not in ("stretch", "letterbox", "rectangle"):
            raise ValueError(f"unknown resize mode {self.mode!r}")
        width, height = self.size
        if not (width in SIDES and height in SIDES and 0 < self.stride <= 256):
            raise ValueError(f"impossible size {self.size} or stride {self.stride}")
        if self.pad not in range(256):
            raise ValueError(f"impossible pad value {self.pad}")


@dataclass(frozen=True)
class ModelSpec:
    architecture: str
    classes: tuple[str, ...]
    sizing: Sizing
    licence: str
    channels: int = 3
    nms_iou: float | None = 0.6  # per class; None for a network that needs no NMS
    threshold: float = 0.25  # the score with the best F1 on validation pictures
    bf16_safe: bool = True  # false if bf16 moved the results when the file was checked

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str, source: object) -> "ModelSpec":
        try:
            fields = json.loads(text)
            check_version(fields.pop("version"), VERSION, source)
            sizing = Sizing(**fields["sizing"] | {"size": tuple(fields["sizing"]["size"])})
            return cls(**fields | {"classes": tuple(map(str, fields["classes"])), "sizing": sizing})
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ModelError(
                f"{source}: its description is damaged ({error}). Copy the file again."
            ) from error
