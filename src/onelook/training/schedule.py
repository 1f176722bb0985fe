"""The one schedule: progress from 0 to 1, by steps or by the clock, and the rate that follows."""

import math
import time
from typing import Protocol

from onelook.models.recipe import Recipe

_VALIDATIONS = 10  # in a run counted in epochs
_VALIDATION_SHARE = 0.04  # of a timed run


class Schedule(Protocol):
    def progress(self, step: int) -> float:
        """After this many steps. Training ends at 1."""

    def wants_validation(self, step: int, spent: float) -> bool:
        """Asked after each step, with the seconds spent on validation so far."""


class ByEpochs:
    """Never looks at the clock, so that a run can be repeated."""

    def __init__(self, epochs: int, steps_per_epoch: int) -> None:
        self._steps = epochs * steps_per_epoch
        self._every = steps_per_epoch * math.ceil(epochs / _VALIDATIONS)

    def progress(self, step: int) -> float:
        return step / self._steps

    def wants_validation(self, step: int, spent: float) -> bool:
        return step % self._every == 0


class ByClock:
    def __init__(self, seconds: float, validation: float = 0) -> None:
        """`validation` is the seconds that one is expected to take."""
        self._seconds, self._validation = seconds, validation
        self._start = time.monotonic()
        self._validated = 0.0  # the progress at the last validation

    def progress(self, step: int) -> float:
        return min(1.0, (time.monotonic() - self._start) / self._seconds)

    def wants_validation(self, step: int, spent: float) -> bool:
        progress = self.progress(step)
        affordable = max(spent, self._validation) <= _VALIDATION_SHARE * progress * self._seconds
        if affordable and progress - self._validated >= 1 / _VALIDATIONS and progress < 0.97:
            self._validated = progress
            return True
        return False


def rate_factor(progress: float, recipe: Recipe) -> float:
    """Warm up, hold, then fall in a line to almost nothing."""
    rising, falling = progress / recipe.warm_up, (1 - progress) / (1 - recipe.hold)
    return min(rising + 0.02, 1.0, falling + 0.01)
