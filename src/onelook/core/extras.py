"""The parts that the base install leaves out, and asking for them."""

from importlib.util import find_spec

from onelook.core.errors import OnelookError

_MODULES = {"train": ("torch", "timm"), "export": ("onnx", "onnxruntime"), "video": ("av",)}


def require_extra(job: str, extra: str) -> None:
    if missing := [module for module in _MODULES[extra] if not find_spec(module)]:
        raise OnelookError(
            f"{job} needs {' and '.join(missing)}, which the base install leaves out. "
            f'In the folder of onelook\'s source, run:\n    pip install ".[{extra}]"'
        )
