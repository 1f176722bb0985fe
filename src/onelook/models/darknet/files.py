"""From Darknet's files to a network and a model file, and from a trained network back."""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from onelook.core.errors import ModelError
from onelook.core.files import write_atomic
from onelook.core.spec import ModelSpec
from onelook.darknet.heads import with_options
from onelook.darknet.layout import lay_out
from onelook.darknet.model import DarknetModel, find_model, spec_of
from onelook.darknet.tree import Tree
from onelook.darknet.weights import read_weights, weights_bytes
from onelook.inference.model_file import ModelFile
from onelook.models.base import Network
from onelook.models.darknet.network import Darknet
from onelook.models.export import checked_export


def load(model: DarknetModel) -> Darknet:
    tensors = read_weights(model.weights_file(), lay_out(model.cfg))
    network = Darknet(model.cfg, model.tree.parents if model.cfg.heads and model.tree else None)
    # Not strictly, as Darknet has no count of a batch norm's batches.
    network.load_state_dict({k: torch.from_numpy(v) for k, v in tensors.items()}, strict=False)
    return network.eval()


def convert(model: DarknetModel) -> ModelFile:
    spec = spec_of(model, lay_out(model.cfg))
    return checked_export(load(model), spec)[0]


def read_back(files: dict[str, bytes | str], stem: str) -> Darknet:
    with tempfile.TemporaryDirectory() as scratch:
        for suffix, content in files.items():
            write_atomic(Path(scratch, stem + suffix), content)
        return load(find_model(str(Path(scratch, f"{stem}.cfg"))))


def darknet_files(network: Network, spec: ModelSpec, stem: str) -> dict[str, bytes | str]:
    """The content of each file that Darknet needs, by its suffix."""
    if not isinstance(network, Darknet) or network.backbone:
        on = " on a timm backbone" * isinstance(network, Darknet)
        raise ModelError(
            f"Darknet cannot run {spec.architecture}{on}. "
            "Train a YOLO without --backbone for that, such as -m yolov4-tiny, or export to onnx."
        )
    files: dict[str, bytes | str] = {}
    unknown_there = {"reduction": None} | (
        {"rescore": None} if network.cfg.head.kind == "yolo" else {}
    )
    cfg = with_options(network.cfg, **unknown_there)
    if spec.parents:
        cfg = with_options(cfg, tree=f"{stem}.tree", map=None)
        files[".tree"] = Tree(spec.classes, spec.parents).text()
    cfg = replace(cfg, net=cfg.net.but(batch=1, subdivisions=1))
    tensors = {name: value.numpy() for name, value in network.state_dict().items()}
    return files | {
        ".cfg": cfg.text(),
        ".weights": weights_bytes(network.layout, tensors),
        ".names": "".join(f"{name}\n" for name in spec.classes),
    }
