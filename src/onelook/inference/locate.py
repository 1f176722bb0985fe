"""From what a user calls a model to its model file. Another program's is converted once."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import onelook
from onelook.core.catalogue import CATALOGUE
from onelook.core.errors import ModelError
from onelook.core.extras import require_extra
from onelook.core.files import PathLike, cache_folder, write_atomic
from onelook.core.run import Run, digest
from onelook.darknet.layout import lay_out
from onelook.darknet.model import DarknetModel, find_to_run, is_darknet
from onelook.inference.model_file import ModelFile

log = logging.getLogger("onelook")
DEFAULT_MODEL = "hf:facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"


def open_model(
    model: PathLike, weights: PathLike | None = None, names: PathLike | None = None
) -> ModelFile:
    """A run folder, a model file, a Darknet file, a name in the catalogue or `hf:OWNER/NAME`."""
    model = os.fspath(model)
    is_run = os.path.isfile(os.path.join(model, "model.onnx"))  # a run may bear a model's name
    if is_darknet(model) and not is_run:
        return _darknet(find_to_run(model, weights), names)
    if model in CATALOGUE and not is_run:
        raise ModelError(
            f"{model} has no published weights. Train it first, and give -m the run's folder: "
            f"onelook train DATA -m {model}"
        )
    if weights or names:
        raise ModelError(f"--weights and --names are for Darknet models; {model} holds its own.")
    if model.endswith(".safetensors") and os.path.isfile(model):
        return _from_run(Path(model))
    return _from_hub(model[3:]) if model.startswith("hf:") else ModelFile.read(model)


def _from_run(weights: Path) -> ModelFile:
    """Weights that a run kept. Their description is that of its model file."""
    run = Run(weights.parent.parent if weights.parent.name == "checkpoints" else weights.parent)
    if not run.model.is_file():
        raise ModelError(
            f"{weights} can predict only in the folder of a finished run, beside its model.onnx."
        )
    spec = ModelFile.read(run.model).spec

    def convert() -> ModelFile:
        from onelook.models.export import checked_export
        from onelook.models.weights import load_network

        return checked_export(load_network(weights)[0], spec).model

    return _converted(weights.name, (digest(weights), spec), convert)


def _from_hub(name: str) -> ModelFile:
    """`OWNER/NAME`, perhaps with `@REVISION`, or a folder. The hub is asked only the first time."""
    folder = Path(name).expanduser()
    repository, _, revision = (
        (str(folder.resolve()), "", "") if folder.is_dir() else name.partition("@")
    )
    stamps = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns)
        for file in sorted(folder.glob("*"))
    ]

    def convert() -> ModelFile:
        from onelook.models.hub_detector import convert

        return convert(repository, revision or None)

    return _converted(repository, (revision, stamps), convert)


def _darknet(model: DarknetModel, names: PathLike | None) -> ModelFile:
    def convert() -> ModelFile:
        lay_out(model.cfg)  # a faulty cfg is refused without the wait for torch
        from onelook.models.darknet.files import convert

        return convert(model)

    classes = model.names(names)
    if not model.weights:
        model.weights_file()  # explains what is missing
    tree = model.tree.parents if model.tree else None
    file = _converted(model.name, (model.cfg.text(), model.sha256, tree), convert)
    if not classes:
        log.warning("No class names were found beside the model, so they are numbers. See --names.")
    return replace(file, spec=replace(file.spec, classes=classes or file.spec.classes))


def _converted(name: str, source: object, convert: Callable[[], ModelFile]) -> ModelFile:
    """`source` is everything that the conversion depends on."""
    key = hashlib.sha256(repr((onelook.__version__, name, source)).encode()).hexdigest()[:24]
    path = cache_folder("models") / f"{key}.onnx"
    with suppress(ModelError):  # not there yet, or damaged
        return ModelFile.read(path)
    require_extra(f"Converting {name}", "train")
    log.info("Converting %s, once.", name)
    file = convert()
    write_atomic(path, file.to_bytes())
    return replace(file, path=path)
