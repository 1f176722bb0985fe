"""The one schedule: progress from 0 to 1, by steps or by the clock, and the rate that follows."""

import math
import time
from typing import Protocol

from onelook.core.units import parse_shares
from onelook.models.recipe import Recipe

_VALIDATIONS = 10  # in a run, unless the user says how often
_VALIDATION_SHARE = 0.04  # of a timed run
_FIRST_RATE = 0.02  # as a share of the full one


class Schedule(Protocol):
    def progress(self, step: int) -> float:
        """After this many steps. Training ends at 1."""

    def wants_validation(self, step: int, spent: float) -> bool:
        """Asked after each step, with the seconds spent on validation so far."""


class ByEpochs:
    """Never looks at the clock, so that a run can be repeated."""

    def __init__(self, epochs: int, steps_per_epoch: float) -> None:
        self._steps = math.ceil(epochs * steps_per_epoch)
        self._every = steps_per_epoch * math.ceil(epochs / _VALIDATIONS)

    def progress(self, step: int) -> float:
        return step / self._steps

    def wants_validation(self, step: int, spent: float) -> bool:
        return completes(step, self._every)


class ByClock:
    def __init__(self, seconds: float, validation: float = 0, done: float = 0) -> None:
        """`validation` is the seconds that one should take, and `done` the progress so far."""
        self._seconds, self._validation = seconds, validation
        self._start = time.monotonic() - done * seconds
        self._validated = done  # the progress at the last validation

    def progress(self, step: int) -> float:
        return min(1.0, (time.monotonic() - self._start) / self._seconds)

    def wants_validation(self, step: int, spent: float) -> bool:
        progress = self.progress(step)
        affordable = max(spent, self._validation) <= _VALIDATION_SHARE * progress * self._seconds
        if affordable and progress - self._validated >= 1 / _VALIDATIONS and progress < 0.97:
            self._validated = progress
            return True
        return False


def completes(step: int, every: float) -> bool:
    """Whether this step ends one of the spans of `every` steps."""
    return (step + 1e-6) // every > (step - 1 + 1e-6) // every


def rate_at(progress: float, recipe: Recipe, plateaus: int = 0) -> float:
    rate = recipe.rate
    if recipe.thaw_rate and progress < recipe.freeze_until:  # each stage has the whole schedule
        progress /= recipe.freeze_until
    elif recipe.thaw_rate:
        rate = recipe.thaw_rate
        progress = (progress - recipe.freeze_until) / (1 - recipe.freeze_until)
    start = max(recipe.hold, recipe.warm_up)
    fallen = max(0, progress - start) / max(1 - start, 1e-9)
    if recipe.schedule == "cosine":
        fallen = (1 - math.cos(math.pi * fallen)) / 2
    if recipe.schedule in ("linear", "cosine"):
        rate *= 1 - fallen * (1 - recipe.final_rate)
    elif recipe.schedule == "step":
        rate *= recipe.cut ** sum(progress >= share for share in parse_shares(recipe.steps))
    elif recipe.schedule == "plateau":
        rate *= recipe.cut**plateaus
    return rate * (min(1, progress / recipe.warm_up + _FIRST_RATE) if recipe.warm_up else 1)
