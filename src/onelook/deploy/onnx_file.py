"""An ONNX file as other programs like it: simplified, checked, and of a chosen shape and opset."""

import tempfile
from dataclasses import replace
from pathlib import Path

import onnx
import onnxruntime

from onelook.core.boxes import Size
from onelook.core.errors import ModelError
from onelook.inference.model_file import ModelFile

_REFUSALS = (RuntimeError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def reshaped(model: ModelFile, size: Size | None, batch: int | None) -> ModelFile:
    """With a fixed input size or batch, where one is given."""
    proto, spec = onnx.load_from_string(model.graph), model.spec
    if batch and spec.batch not in (None, batch):
        raise ModelError(f"This file was already fixed to a batch of {spec.batch}. Export its run.")
    if size:
        mode = {"rectangle": "letterbox", "short": "stretch"}.get(spec.sizing.mode)
        spec = replace(spec, sizing=spec.sizing.but(size, mode, fixed=True))
    wanted = (batch, *(size[::-1] if size else (None, None)))
    for axis, length in zip(proto.graph.input[0].type.tensor_type.shape.dim, wanted, strict=False):
        if length:
            axis.dim_value = length
    return replace(
        model, graph=proto.SerializeToString(), spec=replace(spec, batch=batch or spec.batch)
    )


def simplified(model: ModelFile, opset: int | None = None) -> ModelFile:
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        # This level folds constants and drops idle nodes, and keeps to standard operators.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = (
            str(Path(scratch, "m.onnx")),
            3,
        )
        onnxruntime.InferenceSession(model.graph, options, providers=["CPUExecutionProvider"])
        proto = onnx.load(options.optimized_model_filepath, load_external_data=False)
    (own,) = (entry for entry in proto.opset_import if not entry.domain)
    del proto.opset_import[:]  # it lists every domain that it knows, which other readers refuse
    proto.opset_import.append(own)
    try:
        if opset and opset != own.version:
            proto = onnx.version_converter.convert_version(proto, opset)
        onnx.checker.check_model(proto, full_check=True)
    except (*_REFUSALS, onnx.version_converter.ConvertError) as error:
        cause = " ".join(str(error).split())[-160:]
        raise ModelError(
            f"This graph is not valid at opset {opset or own.version}: {cause}\n"
            "Try a fixed --size and --batch, which leave fewer operators, or another --opset."
        ) from error
    return replace(model, graph=proto.SerializeToString())
