"""All that a job needs on a server: this onelook, the dataset as read here, and other files."""

import json
import os
import re
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import onelook
from onelook.core.config import Config
from onelook.core.detections import Detections
from onelook.core.files import sha256
from onelook.core.options import ReadOptions
from onelook.core.parallel import ordered_map
from onelook.core.reading import refuse_pickle
from onelook.core.run import Run
from onelook.darknet import partners
from onelook.darknet.model import find_model, is_darknet
from onelook.data.dataset import SPLIT_SPELLINGS, Dataset, Sample
from onelook.media.sources import find_pictures

_FILE_OPTIONS = ("weights", "names", "backbone_weights", "anchors", "tree")
_MIRRORS = ("HF_ENDPOINT", "ONELOOK_MIRROR")
_COLUMNS = ("boxes", "labels", "difficult", "crowd", "areas")


@dataclass
class Parcel:
    about: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # digests, by their paths in the job
    contents: dict[str, Path | bytes] = field(default_factory=dict)  # by digest
    pictures: set[str] = field(default_factory=set)  # the digests that are of pictures

    def add(self, name: str, content: Path | bytes, digest: str | None = None) -> str:
        self.files[name] = digest or sha256(content)
        self.contents[self.files[name]] = content
        return name

    def read(self, digest: str) -> bytes:
        content = self.contents[digest]
        return content if isinstance(content, bytes) else content.read_bytes()


def pack(dataset: Dataset, config: Config, name: str) -> Parcel:
    parcel, package = Parcel(), Path(onelook.__file__).parent
    for path in package.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            parcel.add(f"source/onelook/{path.relative_to(package).as_posix()}", path)
    _add_dataset(parcel, dataset, config.run.val_split)
    # The dataset arrives already read, so the options for reading it stay here.
    options = {k: v for k, v in config.saved().items() if not hasattr(ReadOptions, k)}
    # Those of the base install and of the train extra, with any marker of a system left on.
    lines = (
        re.sub(r"; extra == .train.$", "", line) for line in metadata.requires("onelook") or ()
    )
    parcel.about = {
        "name": name,
        "data": parcel.files["dataset.json"],
        "options": options | _add_inputs(parcel, config),
        "python": config.machine.remote_python,
        "requirements": [line for line in lines if "extra ==" not in line],
        # An address may hold a password, and none is stored.
        "variables": {
            k: os.environ[k] for k in _MIRRORS if re.fullmatch("[^@?]+", os.environ.get(k, ""))
        },
    }
    return parcel


def unpack_dataset(job: Path, name: str) -> Dataset:
    stored = json.loads((job / "dataset.json").read_bytes())
    classes, samples = tuple(stored["classes"]), []
    for row in stored["samples"]:
        columns = {
            key: np.array(row[key], bool if key in ("difficult", "crowd") else float)
            for key in _COLUMNS
            if key in row
        }
        truth = Detections(classes=classes, **columns)
        samples.append(
            Sample(str(job / row["file"]), row["name"], tuple(row["size"]), truth, row["split"])
        )
    return Dataset(Path(name), classes, tuple(samples))


def _add_dataset(parcel: Parcel, dataset: Dataset, val_split: str | None) -> None:
    dataset.training()  # what would be refused there is refused here, before the upload
    if val_split:
        dataset.split(val_split)
    judges = SPLIT_SPELLINGS.get((val_split or "").lower())
    samples, rows = [s for s in dataset.samples if s.split != "test" or judges == "test"], []
    for sample, digest in zip(samples, ordered_map(sha256, (s.path for s in samples)), strict=True):
        parcel.pictures.add(digest)
        columns = {key: getattr(sample.truth, key) for key in _COLUMNS}
        file = parcel.add(f"pictures/{digest}", sample.path, digest)
        about = {"file": file, "name": sample.name, "size": sample.size, "split": sample.split}
        rows.append(about | {k: v.tolist() for k, v in columns.items() if v is not None})
    parcel.add("dataset.json", json.dumps({"classes": dataset.classes, "samples": rows}).encode())


def _add_inputs(parcel: Parcel, config: Config) -> dict[str, str]:
    """The options that name files, as they are to be on the server."""
    options, shape = {}, config.shape
    for key in _FILE_OPTIONS:
        if (value := getattr(shape, key)) and os.path.isfile(path := os.path.expanduser(value)):
            refuse_pickle(Path(path))
            options[key] = parcel.add(f"{key}/{Path(path).name}", Path(path))
    if shape.classification:
        for path in find_pictures([root := shape.classification.expanduser()]):
            parcel.add(f"classification/{path.relative_to(root).as_posix()}", path)
        options["classification"] = "classification"

    model = Path(config.model).expanduser()
    refuse_pickle(model)
    if weights := Run.weights_of(model):
        options["model"] = parcel.add(f"start/{model.stem}.safetensors", weights)
    elif is_darknet(config.model):
        found = find_model(config.model, None if shape.weights == "none" else shape.weights)
        if found.cfg_file:
            options["model"] = parcel.add(f"model/{found.cfg_file.name}", found.cfg_file)
            for file in filter(
                None, (partners.named_in(found.cfg, found.cfg_file, key) for key in ("tree", "map"))
            ):
                parcel.add(f"model/{file.name}", file)
        if isinstance(found.weights, Path) and shape.weights != "none":
            options["weights"] = parcel.add(f"weights/{found.weights.name}", found.weights)
            if cfg := partners.cfg_of(found.weights):
                parcel.add(f"weights/{cfg.name}", cfg)
            if names := not shape.names and found.names(None):
                parcel.add("weights/classes.names", "\n".join(names).encode())
    return options
