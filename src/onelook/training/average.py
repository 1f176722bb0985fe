"""The running average of the weights, which is what is validated and kept."""

import copy

import torch
from torch import nn

from onelook.models.base import Network


class Average:
    """A copy of the network that trails it by a fixed share of the run, however long that is."""

    def __init__(self, network: Network, span: float) -> None:
        self.network, self._span = copy.deepcopy(network).eval(), span
        buffers = zip(self.network.buffers(), network.buffers(), strict=True)
        self._statistics = [pair for pair in buffers if pair[0].is_floating_point()]
        pairs = [
            *zip(self.network.parameters(), network.parameters(), strict=True),
            *self._statistics,
        ]
        self._ours, self._theirs = map(list, zip(*pairs, strict=True))

    @torch.no_grad()
    def update(self, advanced: float) -> None:
        """`advanced` is the progress since the last update."""
        # The forward pass of a skipped step may have spoilt the batch norms' statistics.
        for ours, theirs in self._statistics:
            torch.where(theirs.isfinite(), theirs, ours, out=theirs)
        torch._foreach_lerp_(
            self._ours, self._theirs, min(1, advanced / self._span) if self._span else 1
        )

    def as_trained(self, dtype: torch.dtype) -> Network:
        """A copy with its kernels rounded as every step saw them.

        The network has learnt around that rounding, most of all in its frozen layers. Unrounded it
        would score lower in float32, and its boxes would differ four times as much from bf16's.
        """
        network = copy.deepcopy(self.network)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                for parameter in layer.parameters():
                    parameter.data = parameter.data.to(dtype).float()
        return network
