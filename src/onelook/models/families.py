"""From what a user calls a model to its family."""

import importlib
from dataclasses import replace

from onelook.core.catalogue import entry
from onelook.darknet.model import is_darknet
from onelook.models.base import Blueprint, Family
from onelook.models.darknet import family as darknet


def family(model: str, weights: str | None = None) -> Family:
    """Of a name in the catalogue, or of a Darknet file, perhaps with other weights."""
    if is_darknet(model):
        return darknet.family(model, weights)
    module = importlib.import_module(f"onelook.models.{entry(model).module}")
    return replace(module.family(model), name=model)


def family_of(blueprint: Blueprint) -> Family:
    return darknet.family_in(blueprint) if "cfg" in blueprint.design else family(blueprint.name)
