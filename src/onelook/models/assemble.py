"""From a model's name, the user's options and a dataset to a network that is ready to train."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import torch

from onelook.core.errors import OnelookError
from onelook.core.options import ModelOptions
from onelook.core.reading import refuse_pickle
from onelook.core.run import Run
from onelook.core.spec import ModelSpec, Sizing
from onelook.core.units import parse_size
from onelook.data.dataset import Sample
from onelook.models import families, hub
from onelook.models.base import Blueprint, Brief, Family, Network, Start
from onelook.models.transfer import meanings_by_name, transfer
from onelook.models.weights import load_network

_FOR_ALL = ("size", "resize", "grey", "single_class")
_RESHAPING = ("backbone", "backbone_weights", "width", "weights")


@dataclass(frozen=True)
class Model:
    family: Family
    blueprint: Blueprint
    spec: ModelSpec
    network: Network
    origin: str | None  # of its learnt weights; None if all are random
    loaded: frozenset[str] = frozenset()  # the tensors that another detector gave
    waited: float = 0  # seconds, for downloads


def assemble(
    model: str,
    classes: tuple[str, ...],
    options: ModelOptions,
    samples: Sequence[Sample] = (),
    seed: int = 0,
    more_classes: tuple[str, ...] = (),
    choose_sizing: Callable[[Sizing], Sizing] = lambda largest: largest,
) -> Model:
    """`model` is a name in the catalogue, a Darknet file, or an earlier run to start from."""
    options = _settled(options)
    family, blueprint, start = _chosen(model, options)
    sizing = _sizing(family.sizing, options, choose_sizing)
    channels = 1 if options.grey else blueprint.channels
    blueprint = replace(blueprint, classes=classes, size=sizing.size, channels=channels)
    blueprint = family.fit(blueprint, Brief(samples, sizing, options, seed, more_classes))

    before, weights = time.monotonic(), None
    if blueprint.backbone and not start:
        weights = hub.backbone_weights(blueprint.backbone, options.backbone_weights)
        blueprint = replace(blueprint, pretrained=weights is not None)
    start = start or family.start(blueprint, options)
    waited = time.monotonic() - before
    origin, licence = (start.origin, start.licence) if start else (None, "MIT")
    if blueprint.backbone and weights:
        origin, licence = blueprint.backbone, hub.licence_of(blueprint.backbone)
    blueprint = replace(blueprint, licence=licence)

    torch.manual_seed(seed)
    network, loaded = family.build(blueprint, weights), set[str]()
    if start:
        loaded, account = transfer(start, network, blueprint.classes)
        logging.getLogger("onelook").info(account)
    parents = blueprint.design.get("parents")
    spec = ModelSpec(
        blueprint.name,
        blueprint.classes,
        sizing,
        licence,
        channels,
        family.nms_iou,
        nms_distance=family.nms_distance,
        parents=parents and tuple(parents),
        vote_iou=family.vote_iou,
    )
    return Model(family, blueprint, spec, network, origin, frozenset(loaded), waited)


def _settled(options: ModelOptions) -> ModelOptions:
    given = [str(value).lower() for value in (options.weights, options.backbone_weights) if value]
    if set(given) == {"none"}:  # either says it for both
        return replace(options, weights="none", backbone_weights="none")
    return options


def _chosen(model: str, options: ModelOptions) -> tuple[Family, Blueprint, Start | None]:
    path = Path(model).expanduser()
    for file in (path, Path(options.weights or "")):
        refuse_pickle(file)
    if not (stored := Run.weights_of(path)):
        family = families.family(model, options.weights)
        _check(options, family.name, family.options)
        backbone = options.backbone or family.backbone
        if options.backbone_weights not in (None, "none") and not backbone:
            raise OnelookError("Name the network of --backbone-weights with --backbone.")
        blank = Blueprint(family.name, (), backbone, False, channels=family.channels)
        return family, replace(blank, width=options.width, design=family.design), None
    if options.weights == "none":
        raise OnelookError(
            f"-m {model} starts from that run's weights. For random ones, name its model."
        )
    network, earlier = load_network(stored)
    family = families.family_of(earlier)
    _check(options, f"the run {model}", [name for name in family.options if name not in _RESHAPING])
    if family.sizing.fixed:
        family = replace(family, sizing=replace(family.sizing, size=earlier.size))
    meanings = meanings_by_name(network, earlier.classes)
    return family, earlier, Start(path.name, earlier.licence, network.state_dict(), meanings)


def _check(options: ModelOptions, model: str, taken: Sequence[str]) -> None:
    for field in fields(options):
        value = getattr(options, field.name)
        if value not in (field.default, "none") and field.name not in (*_FOR_ALL, *taken):
            hint = " To start from an earlier run, give it as -m." * (field.name == "weights")
            raise OnelookError(
                f"--{field.name.replace('_', '-')} does not apply to {model}. Leave it out.{hint}"
            )


def _sizing(own: Sizing, options: ModelOptions, choose: Callable[[Sizing], Sizing]) -> Sizing:
    if options.size is None and own.mode == "rectangle":
        own = choose(own)
    size = None if options.size is None else parse_size(options.size)
    # The network is yet to be built, so even one that will take a single size can take any.
    sizing = replace(own, fixed=False).but(size, options.resize)
    return replace(sizing, fixed=own.fixed).but()
