"""`onelook.export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from onelook.api.console import log, show_messages
from onelook.core.errors import ModelError, OnelookError, unknown
from onelook.core.extras import require_extra
from onelook.core.files import PathLike, file_name, write_atomic
from onelook.core.options import ExportOptions, ReadOptions
from onelook.core.run import Run
from onelook.core.units import parse_size
from onelook.darknet.model import find_to_run, is_darknet
from onelook.inference.compare import gap, trial_input
from onelook.inference.detector import Detector
from onelook.inference.model_file import Candidates, ModelFile

_SUFFIXES = {
    "onnx": (".onnx",),
    "openvino": (".xml", ".bin"),
    "darknet": (".cfg", ".weights", ".names", ".tree"),
}


def export(model: PathLike | Run | None, to: str, out: PathLike, **options: Any) -> list[Path]:
    """Save a model in another form, compared with its source. Gives the files written.

    `out` is the name of a file, or a folder. The options are those of `onelook export`.
    """
    show_messages()
    reading = ReadOptions(**{k: options.pop(k) for k in asdict(ReadOptions()) if k in options})
    chosen = _checked(to, ExportOptions.named(options))
    source = Detector.load(model, weights=chosen.weights, names=chosen.names, precision="float32")
    path = Path(out).expanduser()
    named = path.suffix.lower() in _SUFFIXES[to]
    stem = path.stem if named else file_name(source.model.spec.architecture) + "-int8" * chosen.int8
    paths = {suffix: (path.parent if named else path) / (stem + suffix) for suffix in _SUFFIXES[to]}
    if used := [path for path in paths.values() if path.exists()]:
        raise OnelookError(f"{used[0]} already exists, and is not overwritten. Give another --out.")

    if to == "darknet":
        files = _darknet(
            str(model.folder if isinstance(model, Run) else model), source, chosen, stem
        )
    else:
        files = _from_graph(source, to, chosen, reading)
    for suffix, content in files.items():
        write_atomic(paths[suffix], content)
    return [paths[suffix] for suffix in files]


def _checked(to: str, options: ExportOptions) -> ExportOptions:
    if to not in _SUFFIXES:
        raise unknown("format", to, _SUFFIXES)
    if options.int8 != (options.data is not None):
        raise OnelookError("--int8 and --data go together: it is calibrated and scored on DATA.")
    if to == "darknet" and (options.int8 or options.size or options.batch or options.opset):
        raise OnelookError("Darknet files take no --int8, --size, --batch or --opset.")
    if options.opset is not None and options.opset < 13:
        raise OnelookError(f"--opset is {options.opset}, but these graphs need 13 or more.")
    if options.batch is not None and not 1 <= options.batch <= 1024:
        raise OnelookError(f"--batch is {options.batch}. Give 1 to 1024, or none for any batch.")
    return options


def _from_graph(
    source: Detector, to: str, options: ExportOptions, reading: ReadOptions
) -> dict[str, Any]:
    require_extra("Exporting", "export")
    from onelook.deploy import onnx_file, openvino_files

    size = None if options.size is None else parse_size(options.size)
    model = onnx_file.simplified(
        onnx_file.reshaped(source.model, size, options.batch), options.opset
    )
    pixels = trial_input(model.spec.sizing)
    ours = source.runtime.run(pixels, False)
    _compare(ours, _run(model, "onnxruntime", pixels), pixels, "The ONNX graph")
    if options.data is not None:
        from onelook.api.export_int8 import to_int8

        model = to_int8(model, options.data, reading, options.max_ap_loss)
        ours = _run(model, "openvino", pixels)
    if to == "onnx":
        return {".onnx": model.to_bytes()}
    files = openvino_files.openvino_files(model)
    _compare(
        ours,
        openvino_files.run_files(files, model, pixels),
        pixels,
        "The OpenVINO model",
        model.spec.int8,
    )
    return files


def _darknet(model: str, source: Detector, options: ExportOptions, stem: str) -> dict[str, Any]:
    require_extra("Writing Darknet files", "train")
    from onelook.models.darknet import files as darknet
    from onelook.models.export import candidates
    from onelook.models.weights import load_network

    if weights := Run.weights_of(Path(model).expanduser()):
        network = load_network(weights)[0]
    elif is_darknet(model):
        network = darknet.load(find_to_run(model, options.weights))
    else:
        raise ModelError(
            "Darknet files are made from the weights in a run's folder, which a model file "
            "alone lacks. Give -m that folder."
        )
    spec = source.model.spec
    files, pixels = darknet.darknet_files(network, spec, stem), trial_input(spec.sizing)
    again = candidates(darknet.read_back(files, stem), pixels)
    _compare(source.runtime.run(pixels, False), again, pixels, "The Darknet model")
    return files


def _run(model: ModelFile, runtime: str, pixels: np.ndarray) -> Candidates:
    return Detector(model, runtime, "float32").runtime.run(pixels, False)


def _compare(
    ours: Candidates, theirs: Candidates, pixels: np.ndarray, what: str, rough: bool = False
) -> None:
    """In int8, which is `rough`, the least difference in a sum may round the other way."""
    trial = [(ours, theirs, pixels)]
    usual = gap(trial, share=0.5)
    if not (usual.pixels < 2 and usual.score < 0.05 if rough else usual.is_rounding):
        raise ModelError(f"{what} differs from its source by {usual}, so it was not saved.")
    log.info(f"{what} differs from its source by {gap(trial)} at most.")
