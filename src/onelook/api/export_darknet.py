"""Saving a model as the files that Darknet and OpenCV 4 read."""

import tempfile
from pathlib import Path

from onelook.core.errors import ModelError, OnelookError
from onelook.core.files import write_atomic
from onelook.core.run import Run
from onelook.darknet.model import find_model
from onelook.inference.compare import Gap, gap, trial_input
from onelook.inference.detector import Detector
from onelook.models.darknet.files import darknet_files, load
from onelook.models.export import candidates
from onelook.models.weights import load_network


def export_darknet(source: Detector, out: Path) -> tuple[list[Path], Gap]:
    """`out` is a folder, or the name of the cfg or weights, which the others then share."""
    file = source.model.path
    run = Run(file.parent) if file else None
    if not run or run.model != file or not run.weights.is_file():
        raise ModelError(
            "Darknet files are made from the weights in a run's folder, which model.onnx alone "
            "lacks. Give -m that folder."
        )
    network, blueprint = load_network(run.weights)
    named = out.suffix.lower() in (".cfg", ".weights")
    folder, stem = (out.parent, out.stem) if named else (out, blueprint.name)
    files = {
        stem + suffix: text for suffix, text in darknet_files(network, blueprint, stem).items()
    }
    if used := [folder / name for name in files if (folder / name).exists()]:
        raise OnelookError(f"{used[0]} already exists, and is not overwritten. Give another --out.")

    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            write_atomic(Path(scratch, name), content)
        again = load(find_model(str(Path(scratch, f"{stem}.cfg"))))
    pixels = trial_input(source.model.spec.sizing)
    found = gap([(source.runtime.run(pixels, False), candidates(again, pixels), pixels)])
    if not found.is_rounding:
        raise ModelError(f"The Darknet files differ from {file} by {found}, so were not saved.")
    for name, content in files.items():
        write_atomic(folder / name, content)
    return [folder / name for name in files], found
