"""ONNX Runtime on a CUDA GPU, in float32. It needs the onnxruntime-gpu package."""

import onnxruntime

from onelook.core.errors import OnelookError
from onelook.inference.model_file import ModelFile
from onelook.inference.runtimes import onnxruntime as on_cpu

_PROVIDER = "CUDAExecutionProvider"


class Runtime(on_cpu.Runtime):
    name = "cuda"

    def __init__(self, model: ModelFile, precision: str, brief: bool) -> None:
        super().__init__(model, precision, brief)
        session = None
        if _PROVIDER in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()  # CUDA's libraries, from pip's packages if they are there
            # The default tries every kernel for each new shape, and rounds to TF32.
            options = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
            session = onnxruntime.InferenceSession(model.graph, providers=[(_PROVIDER, options)])
        if not session or _PROVIDER not in session.get_providers():
            raise OnelookError(
                "ONNX Runtime sees no CUDA GPU. With one, replace the onnxruntime package by "
                "onnxruntime-gpu. Otherwise leave out --runtime."
            )
        self._session = lambda threads: session
