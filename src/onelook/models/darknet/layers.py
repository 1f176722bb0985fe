"""Darknet's layers. Each takes the outputs of the layers that it reads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from onelook.darknet.layout import Layer

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "leaky": partial(nn.LeakyReLU, 0.1, inplace=True),
    "logistic": nn.Sigmoid,
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "swish": nn.SiLU,
    "mish": nn.Mish,
    "tanh": nn.Tanh,
    "elu": nn.ELU,
    "selu": nn.SELU,
    "gelu": partial(nn.GELU, "tanh"),
    "hardtan": nn.Hardtanh,
}


def _activation(layer: Layer, default: str) -> nn.Module:
    return _ACTIVATIONS[layer.section.text("activation", default)]()


def _finished(layer: Layer, name: str, weighted: Any) -> nn.Sequential:
    """The weighted part under the name that the layout gives it, then norm and activation."""
    whole = nn.Sequential()
    whole.add_module(name, weighted)
    if "norm.bias" in layer.tensors:
        whole.add_module("norm", nn.BatchNorm2d(layer.shape.channels))
    else:  # without a norm, the signal must keep its size by itself
        gain = 1 if layer.section.text("activation") == "linear" else 2
        fan_in = weighted.weight[0].numel() // (layer.shape.channels if name == "local" else 1)
        nn.init.normal_(weighted.weight, std=(gain / fan_in) ** 0.5)
        nn.init.zeros_(weighted.bias)
    whole.add_module("act", _activation(layer, "logistic"))
    return whole


def _convolutional(layer: Layer) -> nn.Module:
    (filters, each, size, _), window = layer.tensors["conv.weight"], layer.window
    groups, bias = layer.section.integer("groups", 1), "conv.bias" in layer.tensors
    sliding = (size, window.strides, window.padding // 2, window.dilation)
    return _finished(layer, "conv", nn.Conv2d(each * groups, filters, *sliding, groups, bias))


class _Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(1))[..., None, None]


def _connected(layer: Layer) -> nn.Module:
    outputs, inputs = layer.tensors["linear.weight"]
    return _finished(layer, "linear", _Dense(inputs, outputs, "linear.bias" in layer.tensors))


class _Local(nn.Module):
    """A convolution with a kernel of its own at each position."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self._window = layer.window
        self.bias = nn.Parameter(torch.empty(layer.shape))
        self.weight = nn.Parameter(torch.empty(layer.tensors["local.weight"]))

    def forward(self, x: Tensor) -> Tensor:
        size, strides, padding, _ = self._window
        patches = functional.unfold(x, size, 1, padding // 2, strides)  # (B, inputs, positions)
        sums = patches.permute(2, 0, 1) @ self.weight.transpose(1, 2)  # (positions, B, filters)
        return sums.permute(1, 2, 0).reshape(-1, *self.bias.shape) + self.bias


class _Step(nn.Module):
    """A layer without weights."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.section, self.window = layer.section, layer.window
        self.act = _activation(layer, "linear")


class _MaxPool(_Step):
    def forward(self, x: Tensor) -> Tensor:
        size, strides, padding, _ = self.window
        if (padding, strides) == (1, (2, 2)):  # the usual pool, which needs no copy
            return functional.max_pool2d(x, size, strides, ceil_mode=True)
        if padding % 2:  # the odd pixel goes right and below
            x = functional.pad(x, (0, 1, 0, 1), mode="replicate")
        return functional.max_pool2d(x, size, strides, padding // 2)


class _Route(_Step):
    def forward(self, *maps: Tensor) -> Tensor:
        groups, group = self.section.integer("groups", 1), self.section.integer("group_id", 0)
        parts = [x.chunk(groups, 1)[group] if groups > 1 else x for x in maps]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]


class _Shortcut(_Step):
    def forward(self, x: Tensor, *others: Tensor) -> Tensor:
        for other in others:
            if (step := int(other.shape[3]) // int(x.shape[3])) > 1:
                other = other[:, :, ::step, ::step]
            if missing := int(x.shape[1]) - int(other.shape[1]):  # less than 0 cuts channels off
                other = functional.pad(other, (0, 0, 0, 0, 0, missing))
            x = x + other
        return self.act(x)


class _Product(_Step):
    def forward(self, factor: Tensor, x: Tensor) -> Tensor:
        return self.act(x * factor)


class _Reorg(_Step):
    def forward(self, x: Tensor) -> Tensor:
        step, (_, channels, height, width) = self.window.size, x.shape
        # [reorg3d] is space-to-depth. [reorg] does the same to memory read in the wrong shape,
        # and the published weights have learnt that shuffle.
        if self.section.kind == "reorg":
            x = x.reshape(-1, channels // step**2, height, step, width, step)
        else:
            x = x.reshape(-1, channels, height // step, step, width // step, step)
        shape = (-1, channels * step**2, height // step, width // step)
        return x.permute(0, 3, 5, 1, 2, 4).reshape(shape)


class _Softmax(_Step):
    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1).softmax(1).view(x.shape)


LAYERS: dict[str, Callable[[Layer], nn.Module]] = {
    "convolutional": _convolutional,
    "connected": _connected,
    "local": lambda layer: _finished(layer, "local", _Local(layer)),
    "maxpool": _MaxPool,
    "avgpool": lambda _: nn.AdaptiveAvgPool2d(1),
    "route": _Route,
    "shortcut": _Shortcut,
    "sam": _Product,
    "scale_channels": _Product,
    "upsample": lambda layer: nn.Upsample(scale_factor=layer.section.integer("stride", 2)),
    "reorg": _Reorg,
    "reorg3d": _Reorg,
    "dropout": lambda layer: nn.Dropout(min(max(layer.section.number("probability", 0.2), 0), 1)),
    "softmax": _Softmax,
    **dict.fromkeys(("cost", "empty", "features"), nn.Identity),
}
