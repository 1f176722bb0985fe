"""One step of learning. It never waits for the device, so a GPU always has work queued."""

from collections.abc import Iterable
from contextlib import nullcontext

import torch
from torch import Tensor

from onelook.core.errors import unknown
from onelook.core.units import parse_gains
from onelook.models.assemble import Model
from onelook.models.recipe import Recipe
from onelook.training.freezing import Freezer
from onelook.training.hardware import Hardware
from onelook.training.loader import Batch
from onelook.training.optimiser import Optimiser
from onelook.training.team import Team

_FIRST_SCALE, _GROWTH = 1024.0, 2 ** (1 / 500)  # of the loss, lest fp16 gradients round to zero


class Learner:
    def __init__(self, model: Model, recipe: Recipe, hardware: Hardware, team: Team) -> None:
        self.hardware, self._model, self._recipe, self._team = hardware, model, recipe, team
        self._freezer, self._gains = Freezer(model, recipe.freeze), parse_gains(recipe.gains)
        for name in self._gains.keys() - set(model.network.terms):
            raise unknown("term in --gains", name, model.network.terms)
        self.bad_steps = torch.zeros((), device=hardware.device)  # in a row
        self._scale = torch.full((), _FIRST_SCALE, device=hardware.device)
        self._sums: dict[str, Tensor] = {}
        self._counted: Tensor | int = 0

    def begin(self, frozen: bool) -> None:
        """Start a stage, with an optimiser for the weights that learn in it."""
        self._freezer.set(frozen)
        self._optimiser = Optimiser(self._model, self._recipe)
        self._forward = self._model.network  # the last stage's hooks go before new ones come
        self._forward = self._team.spread(self._model.network)  # type: ignore[assignment]

    def step(self, batches: Iterable[Batch], rate: float, number: int = 0) -> None:
        """Takes as many batches as the recipe accumulates. `number` counts the steps."""
        scale = self._scale if self.hardware.precision == "fp16" else None
        count, parts = self._recipe.accumulate, []
        for part, batch in enumerate(batches, 1):
            pixels, targets = batch.to(self.hardware.device)
            alone = self._team.size > 1 and part < count
            with self._forward.no_sync() if alone else nullcontext():  # type: ignore[operator]
                with self.hardware.autocast():
                    raw = self._forward(pixels)
                targets = targets._replace(smoothing=self._recipe.label_smoothing)
                terms = self._model.network.loss(raw, targets)
                parts.append({k: v * (self._gains.get(k, 1) / count) for k, v in terms.items()})
                total = torch.stack(list(parts[-1].values())).sum()
                (total if scale is None else total * scale).backward()
        sound = self._optimiser.step(rate, self.hardware.dtype, number, scale)
        self.bad_steps.add_(1).mul_(~sound)
        if scale is not None:
            scale.mul_(torch.where(sound, _GROWTH, 0.25))
        self._counted = self._counted + sound.int()
        for name, loss in (term for part in parts for term in part.items()):
            self._sums[name] = self._sums.get(name, 0) + torch.where(sound, loss.detach(), 0)

    def losses(self) -> dict[str, float]:
        """The means since the last call. This does wait for the device."""
        sums, counted, self._sums, self._counted = self._sums, int(self._counted), {}, 0
        return {name: round(total.item() / counted, 4) for name, total in sums.items() if counted}

    def state(self) -> list[Tensor]:
        return [
            *self._model.network.state_dict().values(),
            *self._optimiser.state(),
            self.bad_steps,
            self._scale,
        ]
