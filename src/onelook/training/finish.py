"""The end of a run: export the best network, check the file against it, and set its threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from onelook.core.detections import Detections
from onelook.core.errors import ModelError
from onelook.core.spec import ModelSpec
from onelook.data.dataset import Sample
from onelook.inference.detector import Detector
from onelook.inference.model_file import ModelFile
from onelook.inference.postprocess import SCORING_THRESHOLD, scoring_limit
from onelook.media.resize import Input, prepare
from onelook.metrics.coco import Coco
from onelook.metrics.threshold import best_f1_threshold
from onelook.models.base import Network
from onelook.models.export import export
from onelook.training.hardware import Hardware
from onelook.training.selection import Selection
from onelook.training.store import PictureStore
from onelook.training.validate import candidates

_PICTURES, _CANDIDATES = 6, 50  # compared: this many pictures, and the best candidates of each
_MOST_PIXELS, _MOST_SCORE = 0.5, 0.002  # that float32 may differ by
_MOST_AP = 0.005  # that bf16 may cost
# Judged on this many pictures at least: on a few, one box crossing an IoU bound is worth more.
_JUDGED = 120


@dataclass(frozen=True)
class Finished:
    model: ModelFile
    found: list[Detections]  # on the validation pictures, through the model file
    box_difference: float  # from the trained network, in input pixels at float32
    score_difference: float


def finish(network: Network, spec: ModelSpec, pictures: Selection, store: PictureStore) -> Finished:
    model, val = export(network, spec), pictures.val
    exact = Detector(model, precision="float32")
    inputs = [prepare(store[s], spec.sizing) for s in val[:: max(1, len(val) // _PICTURES)]]
    box_gap, score_gap = np.max([_difference(network, exact, source) for source in inputs], axis=0)
    if not (box_gap <= _MOST_PIXELS and score_gap <= _MOST_SCORE):
        raise ModelError(
            f"The exported model differs from the trained network by {box_gap:.2f} px and "
            f"{score_gap:.3f} in score, so it was not saved. The weights are in the run folder. "
            "Try another --backbone."
        )

    quick = Detector(model)
    in_bf16 = quick.runtime.precision != "float32"
    spare = max(0, _JUDGED - len(val)) if in_bf16 else 0
    judged = [*val, *pictures.train[:: max(1, len(pictures.train) // max(spare, 1))][:spare]]
    found = _detect(quick, judged, store)
    if in_bf16:
        truth, exactly = [sample.truth for sample in judged], _detect(exact, judged, store)
        if _ap(truth, found) < _ap(truth, exactly) - _MOST_AP:
            found, spec = exactly, replace(spec, bf16_safe=False)
    found = found[: len(val)]
    threshold = best_f1_threshold(Coco([sample.truth for sample in val], found).matches())
    spec = replace(spec, threshold=threshold or spec.threshold)
    return Finished(replace(model, spec=spec), found, float(box_gap), float(score_gap))


def _difference(network: Network, detector: Detector, source: Input) -> tuple[float, float]:
    (boxes,), (scores,) = candidates(
        network.cpu(), [source], Hardware(torch.device("cpu"), "float32", 1)
    )
    their_boxes, their_scores = detector.runtime.run(source.pixels, crowded=True)
    best = np.argsort(-scores.max(1))[:_CANDIDATES]
    return abs(boxes - their_boxes)[best].max(), abs(scores - their_scores).max()


def _detect(detector: Detector, samples: Sequence[Sample], store: PictureStore) -> list[Detections]:
    pictures = (store[sample] for sample in samples)
    stream = detector.stream(pictures, conf=SCORING_THRESHOLD, limit=scoring_limit(samples))
    return [prediction.detections for prediction in stream]


def _ap(truth: Sequence[Detections], found: Sequence[Detections]) -> float:
    return Coco(truth, found).scores().summary["ap"] or 0.0
