"""What a network is made of, and what it costs to run."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from onelook.core.boxes import Size
from onelook.models.base import Network
from onelook.models.darknet.network import Darknet


@dataclass
class Row:
    name: str
    kind: str
    output: str = ""  # width x height x channels
    parameters: int = 0  # without running statistics
    flops: int = 0  # two for each multiply-add


@torch.no_grad()
def summarise(network: Network, size: Size) -> list[Row]:
    """A row for each layer of a Darknet network; of another, for each that has a kernel."""
    outputs: dict[nn.Module, Tensor] = {}

    def record(module: nn.Module, _: Any, output: Any) -> None:
        if isinstance(output, Tensor):
            outputs[module] = output.to("meta")

    hooks = [module.register_forward_hook(record) for module in network.modules()]
    device, training = next(network.parameters()).device, network.training
    network.eval()(torch.zeros(1, size[1], size[0], 3, dtype=torch.uint8, device=device))
    network.train(training)
    for hook in hooks:
        hook.remove()

    names, rows = {module: name for name, module in network.named_modules()}, list[Row]()
    if isinstance(network, Darknet):
        parts = [("timm", "backbone", "", network.backbone)] if network.backbone else []
        for index, (layer, module) in enumerate(zip(network.layout, network.layers, strict=True)):
            parts.append((str(index), layer.words(index), str(layer.shape), module))  # type: ignore[arg-type]
        for name, kind, shape, module in parts:
            flops = sum(_flops(part, outputs[part]) for part in module.modules() if part in outputs)
            rows.append(Row(name, kind, shape, sum(p.numel() for p in module.parameters()), flops))
        return rows
    uncounted = set(network.parameters())  # a shared kernel counts once
    for module, output in outputs.items():
        if flops := _flops(module, output):
            shape = "x".join(map(str, output.shape[:0:-1]))
            rows.append(Row(names[module], _words(module), shape, flops=flops))
        if rows:  # a norm counts with the layer before it
            own = uncounted.intersection(module.parameters(recurse=False))
            rows[-1].parameters += sum(p.numel() for p in own)
            uncounted -= own
    return rows


def _flops(module: nn.Module, output: Tensor) -> int:
    weight = getattr(module, "weight", None)
    if not isinstance(weight, Tensor) or weight.ndim < 2:
        return 0
    local = weight.ndim == 3  # a kernel for each position
    return 2 * (weight.numel() if local else output.numel() * weight[0].numel())


def _words(module: nn.Module) -> str:
    if not isinstance(module, nn.Conv2d):
        return "dense"
    kind = "depthwise" if module.groups > 1 else "conv"
    step = f"/{module.stride[0]}" if module.stride[0] > 1 else ""
    return f"{kind} {'x'.join(map(str, module.kernel_size))}{step}"
