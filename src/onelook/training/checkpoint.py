"""All that a stopped run needs to go on, as one safetensors file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Self

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from onelook.core.errors import OnelookError, check_version
from onelook.core.reading import parse_json
from onelook.core.spec import ModelSpec
from onelook.models.assemble import Model
from onelook.models.families import family_of
from onelook.models.transfer import fix_slow_layers
from onelook.models.weights import blueprint_from, storable

VERSION = 1


@dataclass
class Standing:
    """How far a run has come. Batches and dropout follow from its seed and step alone."""

    step: int = 0
    progress: float = 0
    averaged: float = 0  # the progress at the average's last update
    frozen: bool = True
    overflowed: bool = False  # so that it goes on in float32
    best: dict[str, float] = field(default_factory=dict)  # validation scores
    stale: int = 0  # validations since they last rose
    plateaus: int = 0
    validating: float = 0  # seconds spent on it
    seconds: float = 0  # on the run's clock
    training: float = 0  # the seconds that a timed run has for it
    events: int = 0  # recorded so far


def pack(model: Model, standing: Standing, tensors: Mapping[str, Sequence[Tensor]]) -> bytes:
    about = {
        "version": VERSION,
        "blueprint": asdict(model.blueprint),
        "spec": model.spec.to_json(),
        "origin": model.origin,
        "loaded": sorted(model.loaded),
        "standing": asdict(standing),
    }
    named = {
        f"{group}.{index}": tensor
        for group, members in tensors.items()
        for index, tensor in enumerate(members)
    }
    text = torch.frombuffer(bytearray(json.dumps(about).encode()), dtype=torch.uint8)
    return safetensors.torch.save(storable(named) | {"about": text})


@dataclass(frozen=True)
class Checkpoint:
    model: Model  # as built, before its weights are filled in
    standing: Standing
    tensors: dict[str, Tensor]

    @classmethod
    def unpack(cls, data: bytes, source: object) -> Self:
        try:
            tensors = safetensors.torch.load(data)
            about = parse_json(tensors.pop("about").numpy().tobytes())
            check_version(about["version"], VERSION, source)
            blueprint, loaded = blueprint_from(about["blueprint"]), frozenset(about["loaded"])
            family, spec = family_of(blueprint), ModelSpec.from_json(about["spec"], source)
            fix_slow_layers(network := family.build(blueprint, None), loaded)
            model = Model(family, blueprint, spec, network, about["origin"], loaded)
            return cls(model, Standing(**about["standing"]), tensors)
        except (
            safetensors.SafetensorError,
            LookupError,
            AttributeError,
            TypeError,
            ValueError,
        ) as error:
            raise OnelookError(
                f"{source} is damaged ({error}). Copy it again, or start a new run from the "
                "best weights by giving -m this run's folder."
            ) from error

    @torch.no_grad()
    def fill(self, group: str, members: Sequence[Tensor]) -> None:
        for index, tensor in enumerate(members):
            tensor.copy_(self.tensors.pop(f"{group}.{index}"))
