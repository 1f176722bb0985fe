"""Updating the weights, and keeping their running average."""

import copy
from collections import defaultdict

import torch
from torch import Tensor, nn

from onelook.models.assemble import Model
from onelook.models.base import Network
from onelook.models.recipe import Recipe

_MOMENTUM = 0.9
_USUAL_WEIGHT = 0.05  # the size of weight that the recipe's rates are meant for
_USUAL_INPUTS = 512  # of a unit. With more, the same step on each weight would move it too far
_BLOCK = 256  # filters that are orthogonalised together: the cost grows as its square


class Optimiser:
    """Muon for dense kernels, which wins short runs by a wide margin, and AdamW for the rest."""

    def __init__(self, model: Model) -> None:
        network, recipe = model.network, model.family.recipe
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        gentle = {
            p: recipe.tuned_rate for name, p in network.named_parameters() if name in model.loaded
        }
        if model.blueprint.pretrained:
            gentle |= dict.fromkeys(network.backbone_layers().parameters(), recipe.pretrained_rate)
        last = set(network.predictors().parameters())
        kernels, others = defaultdict(list), defaultdict(list)
        for weight in self._parameters:
            if weight.ndim == 4 and weight.shape[1] > 1 and weight not in last:
                kernels[weight.shape, gentle.get(weight)].append(weight)
            else:
                inputs = weight.shape[-1] if weight.ndim == 3 else weight[0].numel()
                others[gentle.get(weight, 1) * min(1, _USUAL_INPUTS / inputs)].append(weight)
        self._muons = [_Muon(alike, recipe, factor) for (_, factor), alike in kernels.items()]
        groups = [{"params": v, "full_rate": recipe.rate * factor} for factor, v in others.items()]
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
            for muon in self._muons:
                muon.step(factor, dtype)
        for parameter in self._parameters:
            parameter.grad = None
        return finite


class _Muon:
    """Steps along the orthogonalised momentum (Jordan et al., 2024), for K kernels of one shape.

    PyTorch's own takes only matrices, and one at a time.
    """

    def __init__(self, kernels: list[nn.Parameter], recipe: Recipe, gentle: float | None) -> None:
        """`gentle` is the factor on the rate of kernels that start from learnt weights."""
        self._kernels, self._decay = kernels, recipe.decay
        self._rate = recipe.kernel_rate * (1 if gentle is None else gentle)
        weights = _matrices([kernel.detach() for kernel in kernels])
        self._momentum = torch.zeros_like(weights)
        # Folded batch norms leave filters of very different sizes: move each in proportion.
        sizes = weights.square().mean(2, keepdim=True).sqrt() / _USUAL_WEIGHT if gentle else 1
        filters, rest = weights.shape[1:]
        large = min(filters, rest) > _BLOCK and filters % _BLOCK == 0
        self._blocks = (-1, _BLOCK if large else filters, rest)
        self._scale = sizes * 0.2 * max(self._blocks) ** 0.5  # as large as Adam's steps

    def step(self, factor: float, dtype: torch.dtype) -> None:
        gradient = _matrices(
            [torch.zeros_like(k) if k.grad is None else k.grad for k in self._kernels]
        )
        nesterov = gradient.lerp_(self._momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
        updates = orthogonalise(nesterov.view(self._blocks), dtype).view_as(gradient)
        updates = gradient.copy_(updates).mul_(self._scale)
        rate = self._rate * factor
        for kernel, update in zip(self._kernels, updates, strict=True):
            weight = kernel.permute(0, 2, 3, 1)
            weight.mul_(1 - rate * self._decay).sub_(update.view(weight.shape), alpha=rate)


def _matrices(kernels: list[Tensor]) -> Tensor:
    """(K, filters, the rest), in the order in which channels-last kernels lie in memory."""
    return torch.stack([kernel.permute(0, 2, 3, 1).flatten(1) for kernel in kernels])


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Push the singular values of matrices (K, M, N) near 1, by Newton-Schulz steps."""
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype)
    wide = x.shape[1] <= x.shape[2]
    for _ in range(5):
        gram = x @ x.mT if wide else x.mT @ x  # the smaller of the two
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, *((polynomial, x) if wide else (x, polynomial)), beta=3.4445)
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
