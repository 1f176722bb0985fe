"""Holding learnt weights still, for a stage or for good."""

from torch import nn

from onelook.core.errors import OnelookError
from onelook.models.assemble import Model
from onelook.models.depthwise import FixedDepthwise


class Freezer:
    def __init__(self, model: Model, what: str | None) -> None:
        """`what` is a choice of `--freeze`. Random weights are never frozen."""
        self._network = network = model.network
        learnt = {p for name, p in network.named_parameters() if name in model.loaded}
        backbone = set(network.backbone_layers().parameters())
        learnt |= backbone if model.blueprint.pretrained else set()
        if what == "none":
            for layer in network.requires_grad_(True).modules():
                if isinstance(layer, FixedDepthwise):
                    layer.__class__ = nn.Conv2d  # type: ignore[assignment]
        self._held = {"backbone": learnt & backbone, "body": learnt}.get(what or "", set())
        if what in ("backbone", "body") and not self._held:
            raise OnelookError(
                f"--freeze {what} would hold random weights still, and nothing could be learnt. "
                "Start from --weights or a --backbone, or leave out --freeze."
            )
        self._thawing = {p for p in self._held if p.requires_grad}

    def set(self, frozen: bool) -> None:
        """Leaves the network ready to train."""
        for parameter in self._thawing:
            parameter.requires_grad_(not frozen)
        for layer in self._network.train().modules():
            if frozen and isinstance(layer, nn.BatchNorm2d) and layer.weight in self._held:
                layer.eval()  # or its statistics would still move
