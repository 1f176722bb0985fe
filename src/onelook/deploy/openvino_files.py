"""OpenVINO's own pair of files, for its C++ and mobile runtimes."""

import tempfile
from pathlib import Path

import numpy as np
import openvino

from onelook.core.spec import METADATA_KEY
from onelook.inference.model_file import Candidates, ModelFile
from onelook.inference.runtimes import as_batch
from onelook.inference.runtimes.openvino import CORE


def openvino_files(model: ModelFile) -> dict[str, bytes]:
    """The content of each, by its suffix. The description is in the XML's `rt_info`."""
    network = CORE.read_model(model.graph)
    network.set_rt_info(model.spec.to_json(), METADATA_KEY)
    with tempfile.TemporaryDirectory() as scratch:
        openvino.save_model(network, Path(scratch, "m.xml"), compress_to_fp16=False)
        return {suffix: Path(scratch, f"m{suffix}").read_bytes() for suffix in (".xml", ".bin")}


def run_files(files: dict[str, bytes], model: ModelFile, pixels: np.ndarray) -> Candidates:
    """At float32, as another program would read them."""
    network = CORE.read_model(files[".xml"], files[".bin"])
    compiled = CORE.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return Candidates(*(values[0] for values in compiled(as_batch(pixels, model)).to_tuple()))
