"""A trained network as a safetensors file, for further training."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from onelook.core.errors import ModelError, check_version
from onelook.core.files import write_atomic
from onelook.core.reading import parse_json
from onelook.core.spec import METADATA_KEY, is_size, is_tree
from onelook.darknet.tree import MOST_NODES
from onelook.models.base import Blueprint, Network
from onelook.models.families import family_of
from onelook.models.hub import check_name

VERSION = 1


def save_network(network: Network, blueprint: Blueprint, path: Path) -> None:
    tensors = storable(network.state_dict())
    description = json.dumps({"version": VERSION, **asdict(blueprint)})
    write_atomic(path, safetensors.torch.save(tensors, {METADATA_KEY: description}), durable=True)


def storable(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """safetensors takes no two that share memory, as the layers of a shared head do."""
    plain, seen = {}, set()
    for name, tensor in tensors.items():
        own = tensor.detach().cpu().contiguous()
        plain[name] = own.clone() if own.data_ptr() in seen else own
        seen.add(own.data_ptr())
    return plain


def load_network(path: Path) -> tuple[Network, Blueprint]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            fields = parse_json(file.metadata()[METADATA_KEY])
        check_version(fields.pop("version"), VERSION, path)
        blueprint = blueprint_from(fields)
        network = family_of(blueprint).build(blueprint, None)
        network.load_state_dict(safetensors.torch.load_file(path))
    except (
        OSError,
        RuntimeError,
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        safetensors.SafetensorError,
    ) as error:
        raise ModelError(f"{path} is not the weights of a onelook run ({error}).") from error
    return network.eval(), blueprint


def blueprint_from(fields: dict[str, Any]) -> Blueprint:
    """From its fields as JSON has them."""
    tuples: dict[str, Any] = {k: tuple(v) for k, v in fields.items() if isinstance(v, list)}
    blueprint = Blueprint(**fields | tuples)
    if blueprint.backbone:
        check_name(blueprint.backbone)
    classes, parents = blueprint.classes, blueprint.design.get("parents")
    if not (0 < len(classes) <= MOST_NODES and all(isinstance(name, str) for name in classes)):
        raise ValueError("it has no list of classes")
    if not (
        is_size(blueprint.size) and 0 < blueprint.width <= 4 and is_tree(parents, len(classes))
    ):
        raise ValueError("its size, width or tree is impossible")
    return blueprint
