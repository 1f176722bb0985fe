"""Updating the weights, and keeping their running average."""

import copy
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from onelook.models.base import Network, Recipe

_MOMENTUM = 0.9
_USUAL_WEIGHT = 0.05  # the size of weight that the recipe's rates are meant for


@dataclass(frozen=True)
class _Kernel:
    weight: nn.Parameter  # (out, in, k, k)
    momentum: Tensor
    rate: float
    scale: Tensor  # (out, 1, 1, 1): the size of each filter's update, relative to the rate

    @property
    def tall(self) -> bool:
        return len(self.weight) > self.weight[0].numel()


class Optimiser:
    """Muon for dense kernels, which wins short runs by a wide margin, and AdamW for the rest.

    Muon (Jordan et al., 2024) steps along the orthogonalised momentum. PyTorch's own takes
    only matrices, one at a time; here kernels of one shape share each matrix product.
    """

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self._recipe = recipe
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        pretrained, last = (
            set(network.pretrained_parameters()),
            set(network.predictors().parameters()),
        )
        self._kernels: dict[tuple[int, ...], list[_Kernel]] = defaultdict(list)
        others = defaultdict(list)
        for weight in self._parameters:
            gentle = recipe.pretrained_rate if weight in pretrained else 1.0
            if weight.ndim != 4 or weight.shape[1] == 1 or weight in last:
                others[recipe.rate * gentle].append(weight)
                continue
            # Folded batch norms leave filters of very different sizes: move each in proportion.
            sizes = weight.detach().square().mean((1, 2, 3), keepdim=True).sqrt() / _USUAL_WEIGHT
            scale = sizes if weight in pretrained else torch.ones_like(sizes)
            kernel = _Kernel(weight, torch.zeros_like(weight), recipe.kernel_rate * gentle, scale)
            self._kernels[tuple(sorted((len(weight), weight[0].numel())))].append(kernel)
        groups = [{"params": params, "full_rate": rate} for rate, params in others.items()]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, factor: float, dtype: torch.dtype) -> bool:
        """Apply the gradients at `factor` times the full rate, and clear them.

        False, with the weights untouched, if a gradient is not finite.
        """
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        finite = bool(torch.stack([gradient.sum() for gradient in gradients]).isfinite().all())
        if finite:
            for group in self._adam.param_groups:
                group["lr"] = group["full_rate"] * factor
            self._adam.step()
            for alike in self._kernels.values():
                if used := [kernel for kernel in alike if kernel.weight.grad is not None]:
                    self._muon(used, factor, dtype)
        for parameter in self._parameters:
            parameter.grad = None
        return finite

    def _muon(self, kernels: list[_Kernel], factor: float, dtype: torch.dtype) -> None:
        matrices = []
        for kernel in kernels:
            gradient = kernel.weight.grad
            assert gradient is not None
            nesterov = gradient.lerp_(kernel.momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            matrix = nesterov.permute(0, 2, 3, 1).flatten(1)  # no copy, when channels-last
            matrices.append(matrix.T if kernel.tall else matrix)
        updates = orthogonalise(torch.stack(matrices), dtype)
        size = 0.2 * updates.shape[2] ** 0.5  # gives the updates the size of Adam's
        for kernel, update in zip(kernels, updates, strict=True):
            weight, rate = kernel.weight.permute(0, 2, 3, 1), kernel.rate * factor
            update = (update.T if kernel.tall else update).reshape(weight.shape)
            weight.mul_(1 - rate * self._recipe.decay).addcmul_(
                update, kernel.scale, value=-rate * size
            )


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Push the singular values of wide matrices (K, M, N) near 1, by Newton-Schulz steps."""
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x


class Average:
    """A copy of the network that trails it by a fixed share of the run, however long that is."""

    _SPAN, _EVERY = 0.03, 4  # progress; steps

    def __init__(self, network: Network) -> None:
        self.network = copy.deepcopy(network).eval()
        self._source = network
        self._progress = 0.0
        pairs = zip(self.network.state_dict().values(), network.state_dict().values(), strict=True)
        self._pairs = [(ours, theirs) for ours, theirs in pairs if ours.is_floating_point()]

    def update(self, step: int, progress: float) -> None:
        if step % self._EVERY == 0 or progress >= 1:
            share, self._progress = min(1, (progress - self._progress) / self._SPAN), progress
            for ours, theirs in self._pairs:
                ours.lerp_(theirs, share)

    def restore_buffers(self) -> None:
        """Give the network in training the average's running statistics."""
        for ours, theirs in zip(self.network.buffers(), self._source.buffers(), strict=True):
            theirs.copy_(ours)
