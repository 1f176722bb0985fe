"""The training loop, the same for every family."""

import copy
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import torch

from onelook.core.errors import OnelookError
from onelook.core.options import RecordOptions
from onelook.core.units import parse_duration
from onelook.models.assemble import Model
from onelook.models.base import Network
from onelook.models.recipe import Recipe
from onelook.training.average import Average
from onelook.training.checkpoint import Checkpoint, Standing, pack
from onelook.training.hardware import Hardware
from onelook.training.learner import Learner
from onelook.training.loader import Loader
from onelook.training.recorder import Recorder
from onelook.training.schedule import Schedule, completes, rate_at
from onelook.training.team import Team

_BAD_STEPS = 5  # non-finite steps in a row, after which skipping them is no cure
_CHECK_EVERY = 25  # steps between looks at that count, on a device that would have to wait
_AVERAGE_EVERY = 4  # steps
_REPORT_EVERY = 0.5  # seconds
_CHANCE = 0.02  # by which the AP of a few dozen pictures moves between validations
_GO, _INTERRUPTED, _STALE = range(3)


class Trainer:
    def __init__(
        self,
        model: Model,
        recipe: Recipe,
        options: RecordOptions,
        hardware: Hardware,
        team: Team,
        validate: Callable[[Network], dict[str, float]],  # gives `ap`, and whatever else
        earlier: Checkpoint | None = None,
    ) -> None:
        self._model, self._recipe, self._options = model, recipe, options
        self._team, self._validate, self._ending = team, validate, _GO
        self.standing, self._resumed = earlier.standing if earlier else Standing(), bool(earlier)
        precision = "float32" if self.standing.overflowed else hardware.precision
        self._learner = Learner(model, recipe, replace(hardware, precision=precision), team)
        self._learner.begin(self.standing.frozen)
        self._average, self._best = Average(model.network, recipe.average), list[Network]()
        if earlier:
            self._best = [copy.deepcopy(self._average.network)] if self.standing.best else []
            for group, members in self._state().items():
                earlier.fill(group, members)

    def fit(self, loader: Loader, schedule: Schedule, recorder: Recorder | None) -> Network | None:
        """To the end of the schedule, or Ctrl-C. The leader has a recorder, and gets the best."""
        now, recipe = self.standing, self._recipe
        batches = loader.batches(schedule, now.step)
        reported = saved = time.monotonic()
        pause = parse_duration(self._options.checkpoint_every)
        with self._stopping_between_steps():
            while self._goes_on():
                if now.frozen and recipe.freeze and now.progress >= recipe.freeze_until:
                    now.frozen, now.stale, now.plateaus = False, 0, 0
                    self._learner.begin(now.frozen)
                rate = rate_at(now.progress, recipe, now.plateaus)
                torch.manual_seed(hash((loader.seed, now.step, self._team.rank)))  # for dropout
                self._learner.step(islice(batches, recipe.accumulate), rate, now.step)
                now.step += 1
                now.progress = schedule.progress(now.step)
                self._check_losses()
                if not recorder:
                    continue
                if now.step % _AVERAGE_EVERY == 0:
                    self._update_average()
                epoch, due = now.step / loader.steps_per_epoch, self._is_due(loader, schedule)
                if now.progress >= 1 or due or time.monotonic() - reported >= _REPORT_EVERY:
                    recorder.step(now, epoch, rate, self._learner.losses())
                    reported = time.monotonic()
                if due and now.progress < 1:
                    self._judge(recorder, epoch)
                if time.monotonic() - saved >= pause and self._ending == _GO:
                    before = time.monotonic()
                    self._save(recorder)
                    saved = time.monotonic()
                    pause = max(pause, 10 * (saved - before))  # a huge network saves less often
        return self._end(recorder, now.step / loader.steps_per_epoch) if recorder else None

    @property
    def interrupted(self) -> bool:
        return self._ending == _INTERRUPTED and self.standing.progress < 1

    def _goes_on(self) -> bool:
        now = self.standing
        now.progress, plateaus, ending = self._team.agree(
            [now.progress, now.plateaus, self._ending]
        )
        now.plateaus = int(plateaus)
        return now.progress < 1 and ending == _GO

    def _end(self, recorder: Recorder, epoch: float) -> Network:
        if self.interrupted:
            self._save(recorder)  # before the last validation, which an unbroken run would not have
            recorder.emit("interrupted", progress=self.standing.progress)
        if self._ending == _STALE:
            recorder.emit("stale", progress=self.standing.progress, validations=self.standing.stale)
        else:
            self._update_average()
            self._judge(recorder, epoch)
        if self._resumed:  # the file may be of a validation after the checkpoint, since undone
            recorder.keep(self._best[0])
        if self._options.keep == "last":
            recorder.keep(self._average.as_trained(self._learner.hardware.dtype), "last")
        return self._best[0]

    def _is_due(self, loader: Loader, schedule: Schedule) -> bool:
        every, step = self._options.validate_every, self.standing.step
        if every is None and (self._options.patience or self._recipe.schedule == "plateau"):
            every = 1  # both count validations, which users take for epochs
        if every is None:
            return schedule.wants_validation(step, self.standing.validating)
        return bool(every) and completes(step, every * loader.steps_per_epoch)

    def _update_average(self) -> None:
        self._average.update(self.standing.progress - self.standing.averaged)
        self.standing.averaged = self.standing.progress

    def _check_losses(self) -> None:
        hardware = self._learner.hardware
        looks = hardware.device.type == "cpu" or self.standing.step % _CHECK_EVERY == 0
        if not looks or self._learner.bad_steps < _BAD_STEPS:
            return
        if hardware.precision == "float32":
            raise OnelookError(
                f"Training diverged: the loss was not a number {_BAD_STEPS} times in a row. "
                "Try a lower --rate, and check the starting weights."
            )
        logging.getLogger("onelook").warning(
            f"The loss overflowed in {hardware.precision}; going on in float32."
        )
        self._learner.hardware = replace(hardware, precision="float32")
        self.standing.overflowed = True
        self._learner.bad_steps.zero_()

    def _judge(self, recorder: Recorder, epoch: float) -> None:
        now, start = self.standing, time.monotonic()
        network = self._average.as_trained(self._learner.hardware.dtype)
        scores = self._validate(network)
        key = self._model.family.judge if self._model.family.judge in scores else "ap"
        before = now.best.get(key, -1)
        # Of equals the later one: it has learnt more, even if a few pictures cannot show it.
        # The last has to lose by more than they would by chance.
        if best := scores[key] + _CHANCE * (now.progress >= 1) >= before:
            self._best, now.best = [network], scores
            recorder.keep(network)
        if self._options.keep == "all":
            recorder.keep(network, f"epoch-{round(epoch, 2):g}")
        # A network that finds nothing yet has not stopped learning.
        now.stale = 0 if scores[key] > before or not before else now.stale + 1
        now.plateaus += now.stale > 0 and now.stale % self._recipe.plateau == 0
        now.validating += time.monotonic() - start
        recorder.emit(
            "validation", progress=now.progress, epoch=round(epoch, 2), best=best, **scores
        )
        # A frozen stage that has no more to give is no reason to skip the one after it.
        last_stage = not (self._recipe.freeze and now.progress < self._recipe.freeze_until < 1)
        spent = last_stage and now.stale == self._options.patience
        if spent and self._ending == _GO and now.progress < 1:
            self._ending = _STALE

    def _state(self) -> dict[str, list[torch.Tensor]]:
        return {
            "learner": self._learner.state(),
            "average": list(self._average.network.state_dict().values()),
            "best": [value for network in self._best for value in network.state_dict().values()],
        }

    def _save(self, recorder: Recorder) -> None:
        self.standing.seconds, self.standing.events = recorder.seconds, recorder.count
        recorder.checkpoint(pack(self._model, self.standing, self._state()))

    @contextmanager
    def _stopping_between_steps(self) -> Iterator[None]:
        """Ctrl-C in the middle of a step would leave half of the weights updated."""

        def stop(*_: object) -> None:
            if self._ending == _INTERRUPTED and self._team.size == 1:
                raise KeyboardInterrupt
            self._ending = _INTERRUPTED

        main = threading.current_thread() is threading.main_thread()
        kinds = (signal.SIGINT, signal.SIGTERM) if main else ()
        before = {kind: signal.signal(kind, stop) for kind in kinds}
        try:
            yield
        finally:
            for kind, handler in before.items():
                signal.signal(kind, handler)
