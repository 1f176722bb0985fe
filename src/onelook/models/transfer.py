"""Loading learnt weights into a network for other classes, and saying what fitted."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import torch
from torch import Tensor

from onelook.core.errors import ModelError
from onelook.models.base import Meanings, Network, Start
from onelook.models.depthwise import speed_up_depthwise


def meanings_by_name(network: Network, classes: Sequence[str]) -> dict[str, Meanings]:
    names = {module: name for name, module in network.named_modules()}
    pairs = zip(network.predictors(), network.meanings(classes), strict=True)
    return {names[predictor]: meanings for predictor, meanings in pairs}


@torch.no_grad()
def transfer(start: Start, network: Network, classes: Sequence[str]) -> tuple[set[str], str]:
    """Gives the names of the tensors that were loaded whole, and an account for the user."""
    predictors = meanings_by_name(network, classes)
    outcomes: dict[str, list[str]] = {"loaded": [], "rebuilt": [], "new": []}
    for name, ours in network.state_dict().items():
        if not ours.is_floating_point():
            continue
        theirs, layer = start.tensors.get(name), name.rpartition(".")[0]
        theirs = None if theirs is None else _recoloured(theirs, ours)
        if theirs is not None and layer in predictors and theirs.shape[1:] == ours.shape[1:]:
            rows = {meaning: row for row, meaning in enumerate(start.meanings.get(layer, ()))}
            pairs = [(row, rows[m]) for row, m in enumerate(predictors[layer]) if m in rows]
            ours[[row for row, _ in pairs]] = theirs[[row for _, row in pairs]]
            outcomes["rebuilt" if pairs else "new"].append(name)
        elif theirs is not None and theirs.shape == ours.shape:
            ours.copy_(theirs)
            outcomes["loaded"].append(name)
        else:
            outcomes["new"].append(name)
    if not outcomes["loaded"]:
        raise ModelError(f"No layer of {start.origin} fits this network. Is it another model's?")
    fix_slow_layers(network, outcomes["loaded"])

    loaded, rebuilt, new = (
        _layers(names, list(network.state_dict())) for names in outcomes.values()
    )
    lines = [f"Loaded from {start.origin}: {loaded}."]
    if rebuilt:
        lines.append(
            f"Rebuilt for these classes, keeping boxes and classes of one name: {rebuilt}."
        )
    if new:
        lines.append(f"Not in that file, or of another shape there, so random: {new}.")
    return set(outcomes["loaded"]), "\n".join(lines)


def fix_slow_layers(network: Network, loaded: Iterable[str]) -> None:
    """Depthwise kernels that are slow to train stay as they were loaded."""
    for name in loaded:
        if name.endswith(".weight"):
            speed_up_depthwise(network.get_submodule(name.removesuffix(".weight")))


def _recoloured(theirs: Tensor, ours: Tensor) -> Tensor:
    """A first kernel for colour as one for grey, or the reverse. Grey pictures give the same."""
    if theirs.ndim == ours.ndim == 4 and {theirs.shape[1], ours.shape[1]} == {1, 3}:
        return theirs.sum(1, keepdim=True).expand(-1, ours.shape[1], -1, -1) / ours.shape[1]
    return theirs


def _layers(tensors: list[str], every: list[str]) -> str:
    """Such as `layers 0-28, 30-35` for a Darknet network, or `backbone, neck` for another."""

    def numbers(names: list[str]) -> list[int]:
        return sorted({int(name.split(".")[1]) for name in names if name.startswith("layers.")})

    ours, spans = set(numbers(tensors)), []
    for inside, run in groupby(numbers(every), ours.__contains__):
        first, *rest = run
        spans += [f"{first}-{rest[-1]}" if rest else str(first)] * inside
    parts = [part for part in dict.fromkeys(n.split(".")[0] for n in tensors) if part != "layers"]
    return ", ".join(parts + [f"layer{'s' * (len(ours) > 1)} {', '.join(spans)}"] * bool(ours))
