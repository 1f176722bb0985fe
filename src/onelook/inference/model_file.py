"""The model file: an ONNX graph from uint8 pixels to boxes and scores, with its description."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from onelook.core.errors import DataError, ModelError
from onelook.core.files import PathLike
from onelook.core.reading import MB, read_bytes, refuse_pickle
from onelook.core.run import Run
from onelook.core.spec import METADATA_KEY, ModelSpec
from onelook.inference.envelope import Envelope, names_other_files

INPUT = "pixels"  # (B, H, W, 3) uint8 RGB
_MOST_BYTES = 2048 * MB  # as protobuf holds no more


class Candidates(NamedTuple):
    """The graph's outputs for one picture."""

    boxes: np.ndarray  # (A, 4) xyxy in input pixels
    scores: np.ndarray  # (A, C), or (A, 1) with labels
    labels: np.ndarray | None = None  # (A,), from a network that names one class a box

    def check(self, classes: int) -> None:
        """A file's graph and its description may disagree."""
        boxes, scores, labels = self
        shapes = (len(boxes), 4), (len(boxes), classes if labels is None else 1)
        named = labels is None or (
            labels.shape == (len(boxes),)
            and labels.dtype.kind == "i"
            and ((labels >= 0) & (labels < classes)).all()
        )
        if (boxes.shape, scores.shape) != shapes or not named or boxes.dtype != np.float32:
            raise ValueError(f"its outputs are not boxes and scores of its {classes} classes")


OUTPUTS = Candidates._fields


@dataclass(frozen=True)
class ModelFile:
    graph: bytes  # serialised ONNX. Bytes, because runtimes stumble on non-ASCII Windows paths
    spec: ModelSpec
    path: Path | None = None

    @classmethod
    def read(cls, model: PathLike) -> "ModelFile":
        """Read a model file, or the one in a run folder."""
        path = Path(model).expanduser()
        path = Run(path).model if path.is_dir() else path
        refuse_pickle(path)
        if not path.is_file():
            raise ModelError(
                f"{path}: no such model. Give a model.onnx, the folder of a finished run, "
                "a Darknet .cfg, or a name from `onelook models`."
            )
        try:
            graph = read_bytes(path, _MOST_BYTES)
            proto, leaky = Envelope.FromString(graph), names_other_files(graph)
        except DataError as error:
            raise ModelError(f"{path}: {error}.") from error
        except DecodeError as error:
            raise ModelError(
                f"{path} is not an ONNX file, or is cut short. Give -m a run or its model.onnx."
            ) from error
        if leaky:
            raise ModelError(
                f"{path} takes weights from other files, which could be any of yours, so it is not "
                "run. Give the model.onnx of a run, or save it as one file."
            )
        metadata = {entry.key: entry.value for entry in proto.metadata}
        if METADATA_KEY not in metadata:
            raise ModelError(
                f"{path} was not made by onelook: it lacks the class names and input size. "
                "Give the model.onnx of a run."
            )
        return cls(graph, ModelSpec.from_json(metadata[METADATA_KEY], path), path)

    def to_bytes(self) -> bytes:
        """The file's content: the graph with this description in its metadata."""
        proto = Envelope.FromString(self.graph)
        del proto.metadata[:]
        proto.metadata.add(key=METADATA_KEY, value=self.spec.to_json())
        return proto.SerializeToString()
