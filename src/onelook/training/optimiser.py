"""Updating the weights. Nothing here reads a value back from the device."""

from collections import defaultdict

import torch
from torch import Tensor

from onelook.models.assemble import Model
from onelook.models.recipe import Recipe
from onelook.training.muon import Muon

_USUAL_INPUTS = 512  # of a unit. With more, Adam's same step on each weight would move it too far


class Optimiser:
    """By default Muon for dense kernels, which wins short runs by far, and AdamW for the rest."""

    def __init__(self, model: Model, recipe: Recipe) -> None:
        network, muon = model.network, recipe.optimiser == "muon"
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        named = network.named_parameters()
        gentle = {p: recipe.tuned_rate for name, p in named if name in model.loaded}
        if model.blueprint.pretrained:
            gentle |= dict.fromkeys(network.backbone_layers().parameters(), recipe.pretrained_rate)
        last = set(network.predictors().parameters())
        kernels, others = defaultdict(list), defaultdict(list)
        for weight in self._parameters:
            if muon and weight.ndim == 4 and weight.shape[1] > 1 and weight not in last:
                kernels[weight.shape, gentle.get(weight)].append(weight)
                continue
            inputs = weight.shape[-1] if weight.ndim == 3 else weight[0].numel()
            factor = gentle.get(weight, 1) * (min(1, _USUAL_INPUTS / inputs) if muon else 1)
            others[factor, recipe.decay if weight.ndim > 1 and not muon else 0].append(weight)
        self._muons = [Muon(alike, recipe, factor) for (_, factor), alike in kernels.items()]
        groups = [{"params": v, "factor": f, "weight_decay": d} for (f, d), v in others.items()]
        self._plain = _plain(groups, recipe)

    @torch.no_grad()
    def step(
        self, rate: float, dtype: torch.dtype, number: int = 0, loss_scale: Tensor | None = None
    ) -> Tensor:
        """Apply the gradients and clear them. Gives false, and skips, if one is not finite."""
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        if loss_scale is not None:
            torch._foreach_div_(gradients, loss_scale)
        sound = torch.nn.utils.get_total_norm(gradients).isfinite()
        for group in self._plain.param_groups:
            group["lr"] = group["factor"] * rate
        self._plain.found_inf = (~sound).float()  # type: ignore[attr-defined]  # as GradScaler does
        self._plain.step()
        for muon in self._muons:
            muon.step(
                rate, sound.float(), torch.float32 if dtype == torch.float16 else dtype, number
            )
        for parameter in self._parameters:
            parameter.grad = None
        return sound

    def state(self) -> list[Tensor]:
        """All that it remembers, to be saved or filled in place."""
        plain = [value for state in self._plain.state.values() for value in state.values()]
        return plain + [value for muon in self._muons for value in (muon.momentum, muon.scale)]


def _plain(groups: list[dict], recipe: Recipe) -> torch.optim.Optimizer:
    """With its state made now rather than on the first step, so that a checkpoint can fill it."""
    optimiser: torch.optim.Optimizer
    if by_sgd := recipe.optimiser in ("sgd", "nesterov"):
        nesterov = recipe.optimiser == "nesterov"
        optimiser = torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=nesterov, fused=True)
    else:
        kind = torch.optim.Adam if recipe.optimiser == "adam" else torch.optim.AdamW
        betas = (recipe.momentum, 0.99 if recipe.optimiser == "muon" else 0.999)
        optimiser = kind(groups, betas=betas, fused=True)
    for weight in (weight for group in groups for weight in group["params"]):
        names = ["momentum_buffer"] if by_sgd else ["exp_avg", "exp_avg_sq"]
        optimiser.state[weight] = {name: torch.zeros_like(weight) for name in names}
        if not by_sgd:
            optimiser.state[weight]["step"] = weight.new_zeros(())
    return optimiser
