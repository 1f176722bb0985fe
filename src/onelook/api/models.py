"""`onelook.describe`: a model's layers, size and cost."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from onelook.core.catalogue import CATALOGUE, entry
from onelook.core.config import Config
from onelook.core.errors import OnelookError
from onelook.core.extras import require_extra
from onelook.core.run import Run
from onelook.core.units import parse_size
from onelook.darknet import partners
from onelook.darknet.model import find_model


def describe(model: str, classes: int | None = None, **options: Any) -> dict[str, Any]:
    """Of a name in the catalogue, a Darknet file or a run. Nothing is downloaded.

    A name takes a number of `classes`, and the options of `train` that shape a network.
    """
    require_extra("Listing a network's layers", "train")
    from onelook.models.assemble import assemble
    from onelook.models.darknet.network import Darknet
    from onelook.models.summary import summarise
    from onelook.models.weights import load_network

    path, shape = Path(model).expanduser(), Config.of(options).shape
    weights, is_file = Run.weights_of(path), partners.is_cfg(path) or partners.is_weights(path)
    reshaped = classes or shape.backbone or shape.width != 1 or (weights and shape.size)
    if reshaped and (weights or is_file):
        raise OnelookError(
            f"{model} is shown as it is. Those options are for a name from the list."
        )
    if weights:
        network, blueprint = load_network(weights)
        name, size, classes = blueprint.name, blueprint.size, len(blueprint.classes)
        source, licence = f"the run {model}", blueprint.licence
    elif is_file:
        found = find_model(model)
        size = parse_size(shape.size) if shape.size else found.cfg.size
        network = Darknet(replace(found.cfg, net=found.cfg.net.but(width=size[0], height=size[1])))
        name, source, licence = found.name, str(found.cfg_file or path), found.licence
        classes = found.cfg.classes if found.cfg.heads else None
    else:
        known = entry(model)
        classes, source, licence = classes or known.classes, known.source, known.licence
        built = assemble(model, tuple(map(str, range(classes))), replace(shape, weights="none"))
        network, name, size = built.network, model, built.blueprint.size
    rows = summarise(network, size)
    return {
        "name": name,
        "parameters": sum(p.numel() for p in network.parameters()),
        "licence": licence,
        "source": source,
        "classes": classes,
        "size": size,
        "flops": sum(row.flops for row in rows),
        "layers": [asdict(row) for row in rows],
    }


def listing() -> list[dict[str, Any]]:
    keys = ("parameters", "licence", "classes", "about", "source")
    return [
        {"name": name} | {key: getattr(e, key) for key in keys} for name, e in CATALOGUE.items()
    ]
