"""The model file: an ONNX graph from uint8 pixels to boxes and scores, with its description."""

from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from onelook.core.errors import ModelError
from onelook.core.files import PathLike
from onelook.core.run import Run
from onelook.core.spec import METADATA_KEY, ModelSpec

INPUT = "pixels"  # (B, H, W, 3) uint8 RGB
OUTPUTS = ("boxes", "scores")  # (B, A, 4) xyxy in input pixels; (B, A, C)
_PICKLES = (".pt", ".pth", ".pkl", ".ckpt", ".h5")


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
        if not path.is_file():
            raise ModelError(
                f"{path}: no such model. Give a model.onnx, or the folder of a finished run."
            )
        if path.suffix.lower() in _PICKLES:
            raise ModelError(
                f"{path} is another program's checkpoint. Opening one can run code, so onelook "
                "does not. Train a model with `onelook train`, and give its folder."
            )
        graph = path.read_bytes()
        try:
            proto = onnx.load_model_from_string(graph)
        except DecodeError as error:
            raise ModelError(
                f"{path} is not an ONNX file, or is cut short. Copy model.onnx from its run again."
            ) from error
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        if METADATA_KEY not in metadata:
            raise ModelError(
                f"{path} was not made by onelook: it lacks the class names and input size. "
                "Give the model.onnx of a run."
            )
        return cls(graph, ModelSpec.from_json(metadata[METADATA_KEY], path), path)

    def to_bytes(self) -> bytes:
        """The file's content: the graph with this description in its metadata."""
        proto = onnx.load_model_from_string(self.graph)
        onnx.helper.set_model_props(proto, {METADATA_KEY: self.spec.to_json()})
        return proto.SerializeToString()
