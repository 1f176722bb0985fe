"""A whole run, from a dataset to a folder with a checked model and its report."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

import onelook
from onelook.core.files import write_atomic
from onelook.core.options import TrainOptions
from onelook.core.run import VERSION, Event, Run
from onelook.core.spec import ModelSpec, Sizing
from onelook.core.units import parse_duration, parse_size
from onelook.data.dataset import Dataset, Sample
from onelook.metrics.coco import Coco
from onelook.metrics.evaluation import Evaluation
from onelook.models.base import Blueprint, Network
from onelook.models.catalogue import family
from onelook.models.hub import backbone_weights
from onelook.models.weights import save_network
from onelook.pages.report import write_report
from onelook.training import plan, selection
from onelook.training.finish import finish
from onelook.training.hardware import Hardware, set_up
from onelook.training.loader import Loader
from onelook.training.schedule import ByClock, ByEpochs, Schedule
from onelook.training.store import PictureStore
from onelook.training.trainer import Best, Trainer
from onelook.training.validate import detect

_FINISH = 5.0  # seconds set aside for the export and the report
_FINISH_EACH = 0.025  # and for scoring each validation picture three more times, at 320×320


class Job:
    """Making one checks all that can be checked and reads the pictures. It writes nothing."""

    def __init__(self, dataset: Dataset, model: str, options: TrainOptions, started: float) -> None:
        """`started` is when the user's clock began, by `time.monotonic`."""
        self._options, self._started = options, started
        self._family = family(model)
        self._hardware: Hardware = set_up(options)
        self._budget = None if options.time is None else parse_duration(options.time)
        chosen = selection.candidates(dataset, options.val_split, self._budget)

        backbone, before = options.backbone or self._family.backbone, time.monotonic()
        weights = backbone_weights(backbone, options.backbone_weights)
        self._started += time.monotonic() - before  # a download does not count
        self._blueprint = Blueprint(model, dataset.classes, backbone, weights is not None)
        torch.manual_seed(options.seed)
        self._network = self._family.build(self._blueprint, weights)

        sizing = self._sizing(chosen.train)
        licence, nms_iou = self._network.licence, self._family.nms_iou
        self._spec = ModelSpec(model, dataset.classes, sizing, licence, nms_iou=nms_iou)
        self._store = PictureStore(chosen.train + chosen.val, sizing)
        self._pictures = selection.settle(chosen, self._store, options.seed)

    def run(self, run: Run, listen: Callable[[Event], None]) -> None:
        def emit(kind: str, **fields: Any) -> None:
            event = {"event": kind, "seconds": round(time.monotonic() - self._started, 2), **fields}
            run.record(event)
            listen(event)

        train, val, recipe = self._pictures.train, self._pictures.val, self._family.recipe
        digests = self._store.digests
        parts = {"train": train, "val": val}
        run.save_split({k: {s.name: digests[s] for s in part} for k, part in parts.items()})

        canvas = plan.choose_canvas(train, self._spec.sizing)
        ahead = self._hardware.device.type != "cpu"
        loader = Loader(train, self._store, canvas, recipe, self._options.seed, ahead)
        trainer = Trainer(
            self._network,
            recipe,
            self._hardware,
            self._validate,
            lambda network: save_network(network, self._blueprint, run.weights),
            emit,
        )
        schedule, length = self._schedule(loader.steps_per_epoch)
        emit("plan", version=VERSION, **self._choices(), **length)
        emit("finish", **self._finish(trainer.fit(loader, schedule), run))

    def _sizing(self, train: Sequence[Sample]) -> Sizing:
        largest = self._family.sizing
        if self._options.size is None:
            return plan.choose_sizing(train, largest, self._hardware.device.type == "cpu")
        return Sizing(parse_size(self._options.size), largest.mode, largest.stride, largest.pad)

    def _schedule(self, steps_per_epoch: int) -> tuple[Schedule, dict[str, float]]:
        if self._budget is None:
            epochs = self._options.epochs or plan.choose_epochs(len(self._pictures.train))
            return ByEpochs(epochs, steps_per_epoch), {"epochs": epochs}
        budget, (width, height) = self._budget, self._spec.sizing.size
        finishing = _FINISH + _FINISH_EACH * len(self._pictures.val) * width * height / 320**2
        left = budget - (time.monotonic() - self._started) - finishing
        # However long the reading took, some training is better than none.
        return ByClock(max(left, budget / 10)), {"time": budget}

    def _choices(self) -> dict[str, Any]:
        return {
            "onelook": onelook.__version__,
            "model": self._blueprint.name,
            "backbone": self._blueprint.backbone,
            "pretrained": self._blueprint.pretrained,
            "train": len(self._pictures.train),
            "val": len(self._pictures.val),
            "val_source": self._pictures.source,
            "size": self._spec.sizing.size,
            "batch": self._family.recipe.batch,
            "device": str(self._hardware.device),
            "precision": self._hardware.precision,
            "threads": self._hardware.threads,
            "seed": self._options.seed,
        }

    def _validate(self, network: Network) -> dict[str, float]:
        val = self._pictures.val
        found = detect(network, val, self._store, self._spec, self._hardware)
        summary = Coco([sample.truth for sample in val], found).scores().summary
        return {key: summary[key] or 0.0 for key in ("ap", "ap50")}

    def _finish(self, best: Best, run: Run) -> dict[str, Any]:
        val = self._pictures.val
        done = finish(best.network, self._spec, self._pictures, self._store)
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
            "network_ap": best.ap,
            "box_difference": done.box_difference,
            "score_difference": done.score_difference,
            "threshold": done.model.spec.threshold,
            "f1": evaluation.operating_point.f1,
        }
