"""The model file: an ONNX graph from uint8 pixels to boxes and scores, with its description."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from onelook.core.errors import ModelError
from onelook.core.files import PathLike, refuse_pickle
from onelook.core.run import Run
from onelook.core.spec import METADATA_KEY, ModelSpec
from onelook.inference.envelope import Envelope, names_other_files

INPUT = "pixels"  # (B, H, W, 3) uint8 RGB


class Candidates(NamedTuple):
    """The graph's outputs for one picture."""

    boxes: np.ndarray  # (A, 4) xyxy in input pixels
    scores: np.ndarray  # (A, C), or (A, 1) with labels
    labels: np.ndarray | None = None  # (A,), from a network that names one class a box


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
        graph = path.read_bytes()
        try:
            proto, leaky = Envelope.FromString(graph), names_other_files(graph)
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
