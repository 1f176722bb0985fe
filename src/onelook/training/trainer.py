"""The training loop, the same for every family."""

import copy
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from onelook.core.errors import OnelookError
from onelook.models.assemble import Model
from onelook.models.base import Network
from onelook.training.hardware import Hardware
from onelook.training.loader import Batch, Loader
from onelook.training.optimiser import Average, Optimiser
from onelook.training.schedule import Schedule, rate_factor

_BAD_STEPS = 5  # non-finite steps in a row, after which skipping them is no cure
_REPORT_EVERY = 0.5  # seconds


@dataclass(frozen=True)
class Best:
    network: Network
    scores: dict[str, float]
    progress: float


class Trainer:
    def __init__(
        self,
        model: Model,
        hardware: Hardware,
        validate: Callable[[Network], dict[str, float]],  # gives `ap`, and whatever else
        keep: Callable[[Network], None],  # called with each new best
        emit: Callable[..., None],
    ) -> None:
        self._network, self._recipe, self._hardware = model.network, model.family.recipe, hardware
        self._judged_by = model.family.judge
        self._validate, self._keep, self._emit = validate, keep, emit
        self._optimiser = Optimiser(model)
        self._average = Average(model.network)
        self._losses: dict[str, list[Tensor]] = defaultdict(list)
        self._bad_steps = 0
        self._validation_seconds = 0.0
        self._best: Best | None = None

    def fit(self, loader: Loader, schedule: Schedule) -> Best:
        """Train to the end of the schedule, or until Ctrl-C. Gives the best by validation AP."""
        self._network.train()
        step, progress, reported = 0, schedule.progress(0), time.monotonic()
        try:
            for batch in loader.batches(schedule):
                self._step(batch, rate_factor(progress, self._recipe))
                step += 1
                progress = schedule.progress(step)
                self._average.update(step, progress)
                if progress >= 1 or time.monotonic() - reported >= _REPORT_EVERY:
                    self._report(step, progress, step / loader.steps_per_epoch)
                    reported = time.monotonic()
                if progress >= 1:
                    break
                if schedule.wants_validation(step, self._validation_seconds):
                    self._judge(progress)
        except KeyboardInterrupt:
            self._emit("interrupted", progress=progress)
        return self._judge(progress)

    def _step(self, batch: Batch, factor: float) -> None:
        pixels, targets = batch.to(self._hardware.device)
        with self._hardware.autocast():
            raw = self._network(pixels)
        losses = self._network.loss(raw, targets)
        torch.stack(list(losses.values())).sum().backward()
        if self._optimiser.step(factor, self._hardware.dtype):
            self._bad_steps = 0
            for name, loss in losses.items():
                self._losses[name].append(loss.detach())
        else:
            self._recover()

    def _recover(self) -> None:
        """After a skipped step, whose forward pass may have spoilt the batch norms' statistics."""
        self._average.restore_buffers()
        self._bad_steps += 1
        if self._bad_steps < _BAD_STEPS:
            return
        if self._hardware.precision == "float32":
            raise OnelookError(
                f"Training diverged: the loss was not a number {_BAD_STEPS} times in a row. "
                "Check --backbone-weights, or try another --backbone."
            )
        logging.getLogger("onelook").warning("The loss overflowed in bf16; going on in float32.")
        self._hardware, self._bad_steps = replace(self._hardware, precision="float32"), 0

    def _report(self, step: int, progress: float, epoch: float) -> None:
        losses = {k: round(torch.stack(v).mean().item(), 4) for k, v in self._losses.items()}
        self._losses.clear()
        self._emit("step", step=step, progress=progress, epoch=round(epoch, 2), losses=losses)

    def _judge(self, progress: float) -> Best:
        start, network = time.monotonic(), _as_trained(self._average.network, self._hardware.dtype)
        scores = self._validate(network)
        key = self._judged_by if self._judged_by in scores else "ap"
        # Of equals the later one: it has learnt more, even if a few pictures cannot show it.
        improved = self._best is None or scores[key] >= self._best.scores[key]
        if self._best is None or improved:
            self._best = Best(network, scores, progress)
            self._keep(network)
        self._validation_seconds += time.monotonic() - start
        self._emit("validation", progress=progress, best=improved, **scores)
        return self._best


def _as_trained(network: Network, dtype: torch.dtype) -> Network:
    """A copy with its kernels rounded as every step saw them.

    The network has learnt around that rounding, most of all in its frozen layers. Unrounded it
    would score lower in float32, and its boxes would differ four times as much from bf16's.
    """
    network = copy.deepcopy(network)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            for parameter in layer.parameters():
                parameter.data = parameter.data.to(dtype).float()
    return network
