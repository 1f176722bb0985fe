"""A whole run, from a dataset to a folder with a checked model and its report."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any

import onelook
from onelook.core.config import Config
from onelook.core.errors import OnelookError
from onelook.core.files import write_atomic
from onelook.core.run import VERSION, Event, Run
from onelook.core.units import parse_bytes, parse_duration
from onelook.data.dataset import Dataset
from onelook.data.tagged import load_tagged
from onelook.inference.compare import trial_input
from onelook.metrics.class_match import relabel
from onelook.metrics.evaluation import Evaluation
from onelook.models.assemble import Model, assemble
from onelook.models.base import Network
from onelook.models.summary import summarise
from onelook.pages.report import write_report
from onelook.training import classes, finish, plan, selection, validate
from onelook.training.checkpoint import Checkpoint
from onelook.training.hardware import set_up
from onelook.training.loader import Loader
from onelook.training.recorder import Recorder
from onelook.training.schedule import ByClock, ByEpochs, Schedule
from onelook.training.store import PictureStore
from onelook.training.team import Team
from onelook.training.trainer import Trainer

Split = dict[str, dict[str, str]]


class Job:
    """Making one checks all that can be checked and reads the pictures. It writes nothing."""

    def __init__(
        self,
        dataset: Dataset,
        config: Config,
        started: float,  # when the user's clock began, by `time.monotonic`
        team: Team,
        earlier: tuple[Checkpoint, Split] | None = None,
    ) -> None:
        options, shape = config.run, config.shape
        checkpoint, split = earlier or (None, None)
        self._config, self._team, self._resumed = config, team, bool(earlier)
        self._hardware = set_up(config.machine)
        self._budget = None if options.time is None else parse_duration(options.time)
        dataset = dataset.as_one_class() if shape.single_class else dataset
        chosen = selection.candidates(dataset, options.val_split)
        tagged = (
            load_tagged(shape.classification)
            if shape.classification
            else Dataset(dataset.root, (), ())
        )

        self._model = model = (
            checkpoint.model if checkpoint else self._assemble(dataset, chosen, tagged)
        )
        self._started = started + model.waited - (checkpoint.standing.seconds if checkpoint else 0)
        self._recipe = model.family.recipe.but(config.recipe, config.augment)
        plan.check_augmentation(config.augment, model)
        places = classes.places_in(model.blueprint, dataset.classes)
        self._relabel = partial(
            relabel, lookup=classes.back_from(model.blueprint, places), classes=dataset.classes
        )
        tags = classes.places_in(model.blueprint, tagged.classes, mapped=False)

        self._flops = sum(row.flops for row in summarise(model.network, model.spec.sizing.size))
        self._hardware.place(model.network)
        self._each = self._seconds_a_picture() if self._budget else 0.0
        self._trainer = Trainer(
            model, self._recipe, config.record, self._hardware, team, self._validate, checkpoint
        )

        chosen = (
            selection.as_before(dataset, split)
            if split
            else selection.affordable(chosen, self._budget, self._each)
        )
        everything = [*chosen.train, *chosen.val, *tagged.samples]
        self._store = PictureStore(everything, model.spec.sizing, parse_bytes(config.machine.cache))
        self._pictures = selection.settle(chosen, self._store, options.seed)
        self._loader = Loader(
            self._pictures.train,
            self._store,
            plan.choose_canvas(self._pictures.train, model.spec.sizing),
            self._recipe,
            options.seed,
            ahead=self._hardware.device.type != "cpu",
            view=model.family.view,
            places=places,
            tagged=[(s, tags[s.truth.labels[0]]) for s in tagged.samples if s in self._store],
            team=team,
        )
        if split and split != self._split():
            raise OnelookError(
                "The pictures are not those that this run began with, so it cannot go on. Put "
                "them back, or start a new run from its weights by giving -m its folder."
            )

    def follow(self) -> None:
        """The part of a process that does not lead."""
        self._trainer.fit(self._loader, self._schedule()[0], None)

    def lead(self, run: Run, listen: Callable[[Event], None]) -> None:
        run.save_split(self._split())
        run.rewind(self._trainer.standing.events)
        tensorboard = self._config.record.tensorboard
        with closing(
            Recorder(run, self._model.blueprint, self._started, listen, tensorboard)
        ) as recorder:
            schedule, length = self._schedule()
            if self._resumed:
                listen(run.events()[0])
                recorder.emit("resumed", progress=self._trainer.standing.progress)
            else:
                recorder.emit("plan", version=VERSION, **self._choices(), **length)
            best = self._trainer.fit(self._loader, schedule, recorder)
            interrupted, network_ap = self._trainer.interrupted, self._trainer.standing.best["ap"]
            del self._trainer  # the optimiser of a large network holds gigabytes
            assert best
            recorder.emit("finish", network_ap=network_ap, **self._finish(best, run, network_ap))
        if not interrupted:
            run.checkpoint.unlink(missing_ok=True)

    def _assemble(self, dataset: Dataset, chosen: selection.Selection, tagged: Dataset) -> Model:
        config, on_cpu = self._config, self._hardware.device.type == "cpu"
        sizing = partial(plan.choose_sizing, chosen.train, on_cpu=on_cpu)
        return assemble(
            config.model,
            dataset.classes,
            config.shape,
            chosen.train,
            config.run.seed,
            tagged.classes,
            sizing,
        )

    def _split(self) -> Split:
        trained = self._pictures.train + [sample for sample, _ in self._loader.tagged]
        parts = {"train": trained, "val": self._pictures.val}
        return {key: {s.name: self._store.digests[s] for s in part} for key, part in parts.items()}

    def _seconds_a_picture(self) -> float:
        """On several, if the network is small: on one, PyTorch's overhead would be most of it."""
        count = round(min(8, max(1, 8e9 / self._flops)))
        network, pixels = self._model.network.eval(), [trial_input(self._model.spec.sizing)] * count
        validate.candidates(network, pixels, self._hardware)  # the first call sets things up
        before = time.monotonic()
        validate.candidates(network, pixels, self._hardware)
        return (time.monotonic() - before) / count

    def _schedule(self) -> tuple[Schedule, dict[str, float]]:
        now = self._trainer.standing
        if self._budget is None:
            epochs = self._config.run.epochs or plan.choose_epochs(len(self._pictures.train))
            schedule = ByEpochs(epochs, self._loader.steps_per_epoch)
            now.step = round(now.progress / schedule.progress(1))  # the team may have changed size
            return schedule, {"epochs": epochs}
        budget, val = self._budget, len(self._pictures.val)
        if not now.training:
            parameters = sum(p.numel() for p in self._model.network.parameters())
            finishing = finish.seconds_needed(self._each, val, self._flops, parameters)
            left = budget - (time.monotonic() - self._started) - finishing
            now.training = max(left, budget / 10)  # some training is better than none
            if left < now.training:
                logging.getLogger("onelook").warning(
                    "Reading the pictures and exporting the model leave little of --time for "
                    "training, so the run will take longer. Give it more."
                )
        return ByClock(now.training, self._each * val / 2, now.progress), {"time": budget}

    def _choices(self) -> dict[str, Any]:
        blueprint = self._model.blueprint
        return {
            "onelook": onelook.__version__,
            "model": blueprint.name,
            "backbone": blueprint.backbone,
            "pretrained": self._model.origin is not None,
            "start": self._model.origin,
            "train": len(self._pictures.train),
            "tagged": len(self._loader.tagged),
            "val": len(self._pictures.val),
            "val_source": self._pictures.source,
            "size": blueprint.size,
            "batch": self._recipe.batch,
            "recipe": asdict(self._recipe),
            "device": str(self._hardware.device),
            "processes": self._team.size,
            "precision": self._hardware.precision,
            "threads": self._hardware.threads,
            "seed": self._config.run.seed,
        }

    def _validate(self, network: Network) -> dict[str, float]:
        val = self._pictures.val
        found = validate.detect(network, val, self._store, self._model.spec, self._hardware)
        return validate.summary([s.truth for s in val], list(map(self._relabel, found)))

    def _finish(self, best: Network, run: Run, ap: float) -> dict[str, Any]:
        val, spec = self._pictures.val, self._model.spec
        bf16_ap = ap if self._hardware.precision == "bf16" else None
        done = finish.finish(
            best, spec, self._pictures, self._store, self._relabel, self._flops, bf16_ap
        )
        write_atomic(run.model, done.model.to_bytes(), durable=True)
        trained = {self._store.digests[sample] for sample in self._pictures.train}
        evaluation = Evaluation(
            val,
            done.found,
            "the validation pictures",
            done.model.spec.threshold,
            sum(self._store.digests[sample] in trained for sample in val),
            ["These pictures chose the weights and the threshold, so new ones may score lower."],
        )
        write_report(run.report, run.folder.resolve().name, evaluation, run.events())
        return {
            "ap": evaluation.scores.ap,
            "ap50": evaluation.scores.ap50,
            **evaluation.one_box,
            "box_difference": done.gap.pixels,
            "score_difference": done.gap.score,
            "threshold": done.model.spec.threshold,
            "f1": evaluation.operating_point.f1,
        }
