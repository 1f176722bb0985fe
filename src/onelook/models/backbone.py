"""A timm network as a source of feature maps, reshaped so that it trains quickly on a CPU."""

import logging
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from onelook.core.errors import ModelError
from onelook.models.base import Blueprint, as_planes
from onelook.models.depthwise import speed_up_depthwise

# It warns of the classifier's weights, which a backbone has no use for.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


class Backbone(nn.Module):
    """From uint8 pixels (B, H, W, 3) to one feature map for each of `strides`."""

    mean: Tensor
    gain: Tensor

    def __init__(
        self,
        blueprint: Blueprint,
        weights: Path | None,
        strides: Sequence[int],
        frozen_to: int,
        trim: bool = False,
    ) -> None:
        """A pretrained network is frozen up to the feature map of stride `frozen_to`.

        `trim` drops the layer with which a MobileNet widens its last map for the classifier.
        """
        super().__init__()
        assert blueprint.backbone
        self.body, taps = _create(blueprint.backbone, weights, strides)
        self._colours = blueprint.channels
        self._picks = [taps[stride]["position"] for stride in strides]
        self.channels: list[int] = [taps[stride]["num_chs"] for stride in strides]
        if trim and (narrow := _drop_widening(self.body, taps[strides[-1]]["module"])):
            self.channels[-1] = narrow
        config = timm.get_pretrained_cfg(blueprint.backbone) or timm.models.PretrainedCfg()
        self.register_buffer("mean", 255 * torch.tensor(config.mean).view(3, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(config.std).view(3, 1, 1)))
        if blueprint.pretrained:
            _fold_batch_norms(self.body)
            _freeze_through(self.body, taps[frozen_to]["module"])
            speed_up_depthwise(self.body)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = self.body(self._normalised(pixels))
        return [maps[pick] for pick in self._picks]

    def _normalised(self, pixels: Tensor) -> Tensor:
        if self._colours == 1:
            return (as_planes(pixels, 1) - self.mean) * self.gain
        if torch.jit.is_tracing():  # with the colours still last, a runtime need not move them
            return ((pixels.float() - self.mean.flatten()) * self.gain.flatten()).permute(
                0, 3, 1, 2
            )
        # Along whole rows: PyTorch takes ten times as long over a last axis of three.
        mean, gain = (values.flatten().repeat(pixels.shape[2]) for values in (self.mean, self.gain))
        return ((pixels.flatten(2).float() - mean) * gain).view(pixels.shape).permute(0, 3, 1, 2)


def _create(
    name: str, weights: Path | None, strides: Sequence[int]
) -> tuple[nn.Module, dict[int, dict]]:
    """The network, and timm's description of its feature map at each stride."""
    source = {"pretrained": weights is not None, "pretrained_cfg_overlay": {"file": str(weights)}}
    try:
        if weights:  # only the whole classifier is loaded strictly
            timm.create_model(name, **source)  # type: ignore[arg-type]
    except (RuntimeError, SafetensorError) as error:
        raise ModelError(
            f"{weights} does not hold the weights of {name}. "
            "Download it again, or name its network with --backbone."
        ) from error
    try:
        body = timm.create_model(name, features_only=True, **source)  # type: ignore[arg-type]
        described = enumerate(body.feature_info.get_dicts())  # type: ignore[union-attr, operator]
        taps = {tap["reduction"]: tap | {"position": position} for position, tap in described}
        if max(strides) < max(taps):  # made again without the layers that nothing would read
            source["out_indices"] = tuple(range(taps[max(strides)]["position"] + 1))
            body = timm.create_model(name, features_only=True, **source)  # type: ignore[arg-type]
        with torch.no_grad():
            maps = body.eval()(torch.zeros(1, 3, 64, 128))
        for stride in strides:
            expected = (taps[stride]["num_chs"], 64 // stride, 128 // stride)
            if maps[taps[stride]["position"]].shape[1:] != expected:
                raise KeyError(stride)
    except (RuntimeError, AssertionError, KeyError) as error:
        raise ModelError(
            f"{name} does not give feature maps at strides {tuple(strides)} for any input size. "
            "Choose a convolutional --backbone, such as resnet18.a1_in1k."
        ) from error
    return body, taps


def _drop_widening(body: nn.Module, last: str) -> int | None:
    """If the stage `last` is one 1×1 convolution. Gives the channels that went into it."""
    stage = dict(body.named_modules()).get(last, nn.Identity())
    convs = [module for module in stage.modules() if isinstance(module, nn.Conv2d)]
    if not last.startswith("blocks.") or [conv.kernel_size for conv in convs] != [(1, 1)]:
        return None
    body.set_submodule(last, nn.Identity())
    return convs[0].in_channels


def _fold_batch_norms(body: nn.Module) -> None:
    """Merge each batch norm into the convolution that feeds it.

    This saves a quarter of a step, and keeps ImageNet's statistics, which small batches of
    similar pictures would wreck.
    """
    passed: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    hooks = [
        module.register_forward_hook(lambda m, given, made: passed.update({m: (given[0], made)}))
        for module in body.modules()
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d)
    ]
    with torch.no_grad():
        body.eval()(torch.zeros(1, 3, 64, 64))
    for hook in hooks:
        hook.remove()
    for parent in list(body.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            paired = isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
            if paired and {conv, norm} <= passed.keys() and passed[norm][0] is passed[conv][1]:
                fused = nn.utils.fuse_conv_bn_eval(conv, norm)  # type: ignore[type-var, arg-type]
                conv.weight, conv.bias = fused.weight, fused.bias
                setattr(parent, name, getattr(norm, "act", nn.Identity()))  # timm's may hold one


def _freeze_through(body: nn.Module, last: str) -> None:
    # timm flattens some networks, turning the dots of a name into underscores.
    named = [(f"{name.replace('.', '_')}_", module) for name, module in body.named_modules()]
    end = max(
        i for i, (name, _) in enumerate(named) if name.startswith(f"{last.replace('.', '_')}_")
    )
    for _, module in named[: end + 1]:
        for parameter in module.parameters(recurse=False):
            parameter.requires_grad_(False)
