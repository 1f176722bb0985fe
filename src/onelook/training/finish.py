"""The end of a run: export the best network, check the file against it, and set its threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from onelook.core.detections import Detections
from onelook.core.spec import ModelSpec
from onelook.data.dataset import Sample, spaced
from onelook.inference.compare import Gap
from onelook.inference.detector import Detector
from onelook.inference.model_file import ModelFile
from onelook.inference.postprocess import SCORING_THRESHOLD, scoring_limit
from onelook.media.resize import input_size, prepare
from onelook.metrics.coco import Coco
from onelook.metrics.threshold import best_f1_threshold
from onelook.models.base import Network
from onelook.models.export import checked_export
from onelook.training.selection import Selection
from onelook.training.store import PictureStore

_COMPARED = 6  # pictures, between the file and the network
_MOST_AP = 0.005  # that bf16 may cost


@dataclass(frozen=True)
class Finished:
    model: ModelFile
    found: list[Detections]  # on the validation pictures, through the model file
    gap: Gap  # from the trained network, at float32


def pictures_judged(flops: float) -> int:
    """For bf16. On a few, one box that crosses an IoU bound is worth more than the limit."""
    return round(min(120, max(32, 1e12 / flops)))


def seconds_needed(each: float, val: int, flops: float, parameters: int) -> float:
    """For the last validation and all that follows. `each` is the seconds that a picture takes."""
    return 3 + 9e-8 * parameters + each * (2 * val + pictures_judged(flops) + 4 * _COMPARED)


def finish(
    network: Network,
    spec: ModelSpec,
    pictures: Selection,
    store: PictureStore,
    relabel: Callable[[Detections], Detections],  # into the dataset's classes
    flops: float,
    bf16_ap: float | None,  # the network's on the validation pictures, if it learnt in bf16
) -> Finished:
    def detect(detector: Detector, samples: Sequence[Sample]) -> list[Detections]:
        held, limit = (store[sample] for sample in samples), scoring_limit(val)
        return [
            relabel(p.detections)
            for p in detector.stream(held, conf=SCORING_THRESHOLD, limit=limit)
        ]

    val = pictures.val
    inputs = [prepare(store[sample], spec.sizing).pixels for sample in spaced(val, _COMPARED)]
    model, gap, exact = checked_export(network, spec, inputs)
    shapes = {input_size(sample.size, spec.sizing) for sample in val}
    quick = Detector(model, brief=len(shapes) > 2)
    found = dict(zip(val, detect(quick, val), strict=True))
    as_trained = bf16_ap is not None and _ap(val, list(found.values())) > bf16_ap - _MOST_AP
    if quick.runtime.precision != "float32" and not as_trained:
        judged = spaced(val, pictures_judged(flops))
        spare = spaced(pictures.train, pictures_judged(flops) - len(judged))
        quickly = [found[sample] for sample in judged] + detect(quick, spare)
        judged += spare
        if _ap(judged, quickly) < _ap(judged, detect(exact, judged)) - _MOST_AP:
            found, spec = (
                dict(zip(val, detect(exact, val), strict=True)),
                replace(spec, bf16_safe=False),
            )
    matches = Coco([sample.truth for sample in val], list(found.values())).matches()
    spec = replace(spec, threshold=best_f1_threshold(matches) or spec.threshold)
    return Finished(replace(model, spec=spec), list(found.values()), gap)


def _ap(samples: Sequence[Sample], found: Sequence[Detections]) -> float:
    return Coco([sample.truth for sample in samples], found).scores().summary["ap"] or 0.0
