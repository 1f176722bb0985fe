"""Steps along the orthogonalised momentum (Jordan et al., 2024).

PyTorch's own Muon takes only matrices, and one at a time.
"""

import torch
from torch import Tensor, nn

from onelook.models.recipe import Recipe

_USUAL_WEIGHT = 0.05  # the size of weight that the recipe's rates are meant for
_BLOCK = 256  # filters that are orthogonalised together: the cost grows as its square
# Orthogonalising costs a third of a step. Kernels that learn slowly lose nothing by taking a few
# steps as one, well within what their momentum remembers.
_MOST_AT_ONCE, _SLOW = 4, 0.125


class Muon:
    """For K kernels of one shape."""

    def __init__(self, kernels: list[nn.Parameter], recipe: Recipe, gentle: float | None) -> None:
        """`gentle` is the factor on the rate of kernels that start from learnt weights."""
        self._kernels, self._recipe = kernels, recipe
        self._factor = recipe.kernel_rate * (gentle or 1)
        self._every = int(min(max(_SLOW / (gentle or 1), 1), _MOST_AT_ONCE))
        weights = _matrices([kernel.detach() for kernel in kernels])
        filters, rest = weights.shape[1:]
        large = min(filters, rest) > _BLOCK and filters % _BLOCK == 0
        self._blocks = (-1, _BLOCK if large else filters, rest)
        # Folded batch norms leave filters of very different sizes: move each in proportion.
        sizes = weights.square().mean(2, keepdim=True).sqrt() / _USUAL_WEIGHT
        self.scale = (sizes if gentle else torch.ones_like(sizes)) * 0.2 * max(self._blocks) ** 0.5
        self.momentum = torch.zeros_like(weights)

    def step(self, rate: float, sound: Tensor, dtype: torch.dtype, number: int) -> None:
        """`sound` is 1, or 0 for a step that must change nothing. `number` counts the steps."""
        gradients = [torch.zeros_like(k) if k.grad is None else k.grad for k in self._kernels]
        gradient, momentum = _matrices(gradients).nan_to_num_(0, 0, 0), self._recipe.momentum
        self.momentum.lerp_(gradient, (1 - momentum) * sound)
        if number % self._every:
            return
        ahead = gradient.lerp_(self.momentum, momentum) if self._every == 1 else self.momentum
        rate_now = rate * self._factor * self._every * sound
        direction = orthogonalise(ahead.view(self._blocks), dtype).view_as(gradient)
        updates, kept = (
            gradient.copy_(direction).mul_(self.scale * rate_now),
            1 - rate_now * self._recipe.decay,
        )
        for kernel, update in zip(self._kernels, updates, strict=True):
            weight = kernel.permute(0, 2, 3, 1)
            weight.mul_(kept).sub_(update.view(weight.shape))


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
