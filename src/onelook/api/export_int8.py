"""Making an int8 model, and deciding whether it is good enough."""

from dataclasses import replace
from functools import partial

from onelook.api.console import log
from onelook.api.evaluate import scored
from onelook.api.reading import open_dataset
from onelook.core.errors import DataError, ModelError, PictureError
from onelook.core.files import PathLike
from onelook.core.options import ReadOptions
from onelook.core.units import count
from onelook.data.dataset import Dataset, spaced
from onelook.deploy.int8 import quantised
from onelook.inference.detector import Detector
from onelook.inference.model_file import ModelFile
from onelook.inference.timing import measure
from onelook.media.pictures import attempt
from onelook.media.resize import prepare

_CALIBRATED, _JUDGED = 64, 300  # pictures


def to_int8(
    model: ModelFile, data: PathLike | Dataset, reading: ReadOptions, most_loss: float
) -> ModelFile:
    dataset = open_dataset(data, reading)
    # Test pictures are kept for the final score, unless there are no others.
    usable = [sample for sample in dataset.samples if sample.split != "test"] or list(
        dataset.samples
    )
    if len(usable) < 2:
        raise DataError(f"{dataset.root} needs a picture to calibrate on, and another to score on.")
    unjudged = [sample for sample in usable if sample.split != "val"] or usable
    calibrated = spaced(unjudged, min(_CALIBRATED, len(usable) // 2))
    rest = sorted((s for s in usable if s not in calibrated), key=lambda s: s.split != "val")
    held_out = sum(sample.split == "val" for sample in rest)
    judged = spaced(rest[: max(held_out, _JUDGED)] if held_out else rest, _JUDGED)
    judge = replace(dataset, samples=tuple(judged))

    read = (attempt(partial(prepare, sizing=model.spec.sizing), s.file) for s in calibrated)
    inputs = [source.pixels for source in read if not isinstance(source, PictureError)]
    before, least = scored(Detector(model, precision="float32"), judge, "all").scores.ap, 1.0
    if not inputs or not before:
        raise DataError(
            f"The model finds nothing in {dataset.root}, so int8 cannot be judged there."
        )
    for layers, candidate in quantised(model, inputs):
        after = scored(quick := Detector(candidate, "openvino"), judge, "all").scores.ap
        log.info(
            f"With {layers} in int8, AP on {count(len(judged), 'picture')} goes from "
            f"{before:.4f} to {after:.4f} ({after - before:+.4f})."
        )
        if (least := min(least, before - after)) <= most_loss:
            _tell_speed(Detector(model), quick, judged[0].file)
            return candidate
    raise ModelError(
        f"int8 costs {least:.4f} AP at best, which is more than {most_loss}, so it was not saved. "
        "Export without --int8, or accept the loss with a higher --max-ap-loss."
    )


def _tell_speed(usual: Detector, quick: Detector, picture: str) -> None:
    before, after = (measure(d, picture, 50, 2)["network"]["median"] for d in (usual, quick))
    log.info(
        f"Here the network takes {after:.1f} ms in int8 and {before:.1f} ms in "
        f"{usual.runtime.precision}: {before / after:.1f} times as fast."
    )
    if after > before:
        log.warning("On this processor int8 is no faster; the file is only smaller.")
