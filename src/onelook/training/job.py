"""A whole run, from a dataset to a folder with a checked model and its report."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import onelook
from onelook.core.files import write_atomic
from onelook.core.options import ModelOptions, TrainOptions
from onelook.core.run import VERSION, Event, Run
from onelook.core.units import parse_duration
from onelook.data.dataset import Dataset
from onelook.data.tagged import load_tagged
from onelook.inference.compare import trial_input
from onelook.metrics.class_match import relabel
from onelook.metrics.evaluation import Evaluation
from onelook.models.assemble import assemble
from onelook.models.base import Network
from onelook.models.summary import summarise
from onelook.models.weights import save_network
from onelook.pages.report import write_report
from onelook.training import classes, finish, plan, selection, validate
from onelook.training.hardware import Hardware, set_up
from onelook.training.loader import Loader
from onelook.training.schedule import ByClock, ByEpochs, Schedule
from onelook.training.store import PictureStore
from onelook.training.trainer import Best, Trainer


class Job:
    """Making one checks all that can be checked and reads the pictures. It writes nothing."""

    def __init__(
        self,
        dataset: Dataset,
        name: str,
        options: TrainOptions,
        shape: ModelOptions,
        started: float,
    ) -> None:
        """`started` is when the user's clock began, by `time.monotonic`."""
        self._options = options
        self._hardware: Hardware = set_up(options)
        self._budget = None if options.time is None else parse_duration(options.time)
        chosen = selection.candidates(dataset, options.val_split)
        tagged = (
            load_tagged(shape.classification)
            if shape.classification
            else Dataset(dataset.root, (), ())
        )

        sizing = partial(
            plan.choose_sizing, chosen.train, on_cpu=self._hardware.device.type == "cpu"
        )
        model = assemble(
            name, dataset.classes, shape, chosen.train, options.seed, tagged.classes, sizing
        )
        self._model, self._started = model, started + model.waited  # a download does not count
        self._places = classes.places_in(model.blueprint, dataset.classes)
        back = classes.back_from(model.blueprint, self._places)
        self._relabel = partial(relabel, lookup=back, classes=dataset.classes)
        tags = classes.places_in(model.blueprint, tagged.classes, mapped=False)

        self._flops = sum(row.flops for row in summarise(model.network, model.spec.sizing.size))
        self._hardware.place(model.network)
        self._each = self._seconds_a_picture() if self._budget else 0.0
        chosen = selection.affordable(chosen, self._budget, self._each)
        self._store = PictureStore([*chosen.train, *chosen.val, *tagged.samples], model.spec.sizing)
        self._pictures = selection.settle(chosen, self._store, options.seed)
        self._tagged = [(s, tags[s.truth.labels[0]]) for s in tagged.samples if s in self._store]

    def run(self, run: Run, listen: Callable[[Event], None]) -> None:
        def emit(kind: str, **fields: Any) -> None:
            event = {"event": kind, "seconds": round(time.monotonic() - self._started, 2), **fields}
            run.record(event)
            listen(event)

        model, train = self._model, self._pictures.train
        parts = {"train": train + [sample for sample, _ in self._tagged], "val": self._pictures.val}
        run.save_split({k: {s.name: self._store.digests[s] for s in v} for k, v in parts.items()})

        loader = Loader(
            train,
            self._store,
            plan.choose_canvas(train, model.spec.sizing),
            model.family.recipe,
            self._options.seed,
            ahead=self._hardware.device.type != "cpu",
            view=model.family.view,
            places=self._places,
            tagged=self._tagged,
        )
        trainer = Trainer(
            model,
            self._hardware,
            self._validate,
            lambda network: save_network(network, model.blueprint, run.weights),
            emit,
        )
        schedule, length = self._schedule(loader.steps_per_epoch)
        emit("plan", version=VERSION, **self._choices(), **length)
        best = trainer.fit(loader, schedule)
        del trainer  # the optimiser of a large network holds gigabytes
        emit("finish", **self._finish(best, run))

    def _seconds_a_picture(self) -> float:
        network, pixels = self._model.network.eval(), [trial_input(self._model.spec.sizing)]
        validate.candidates(network, pixels, self._hardware)  # the first call sets things up
        before = time.monotonic()
        validate.candidates(network, pixels, self._hardware)
        return time.monotonic() - before

    def _schedule(self, steps_per_epoch: int) -> tuple[Schedule, dict[str, float]]:
        if self._budget is None:
            epochs = self._options.epochs or plan.choose_epochs(len(self._pictures.train))
            return ByEpochs(epochs, steps_per_epoch), {"epochs": epochs}
        budget, val = self._budget, len(self._pictures.val)
        parameters = sum(p.numel() for p in self._model.network.parameters())
        finishing = finish.seconds_needed(self._each, val, self._flops, parameters)
        left = budget - (time.monotonic() - self._started) - finishing
        # However long the reading took, some training is better than none.
        return ByClock(max(left, budget / 10), self._each * val / 2), {"time": budget}

    def _choices(self) -> dict[str, Any]:
        blueprint = self._model.blueprint
        return {
            "onelook": onelook.__version__,
            "model": blueprint.name,
            "backbone": blueprint.backbone,
            "pretrained": self._model.origin is not None,
            "start": self._model.origin,
            "train": len(self._pictures.train),
            "tagged": len(self._tagged),
            "val": len(self._pictures.val),
            "val_source": self._pictures.source,
            "size": blueprint.size,
            "batch": self._model.family.recipe.batch,
            "device": str(self._hardware.device),
            "precision": self._hardware.precision,
            "threads": self._hardware.threads,
            "seed": self._options.seed,
        }

    def _validate(self, network: Network) -> dict[str, float]:
        val = self._pictures.val
        found = validate.detect(network, val, self._store, self._model.spec, self._hardware)
        return validate.summary([s.truth for s in val], list(map(self._relabel, found)))

    def _finish(self, best: Best, run: Run) -> dict[str, Any]:
        val, spec = self._pictures.val, self._model.spec
        done = finish.finish(
            best.network, spec, self._pictures, self._store, self._relabel, self._flops
        )
        write_atomic(run.model, done.model.to_bytes())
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
            "network_ap": best.scores["ap"],
            "box_difference": done.gap.pixels,
            "score_difference": done.gap.score,
            "threshold": done.model.spec.threshold,
            "f1": evaluation.operating_point.f1,
        }
