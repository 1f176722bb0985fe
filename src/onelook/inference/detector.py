"""The detector that programs call."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import ModelError, OnelookError, PictureError, unknown
from onelook.core.files import PathLike
from onelook.core.parallel import cores, ordered_map
from onelook.core.run import Run
from onelook.core.spec import ModelSpec
from onelook.core.units import parse_size
from onelook.inference.locate import open_model
from onelook.inference.model_file import ModelFile
from onelook.inference.postprocess import postprocess
from onelook.inference.runtimes import open_runtime
from onelook.media.pictures import Source, attempt
from onelook.media.resize import prepare
from onelook.media.sources import find_pictures

MOST_DETECTIONS = 1000  # a picture


@dataclass(frozen=True, eq=False)
class Prediction:
    """What was found in one picture of many."""

    source: Source
    size: Size  # of the upright picture
    detections: Detections
    best_score: float  # of any candidate, even below the threshold

    def to_json(self) -> dict[str, Any]:
        return {
            "source": os.fspath(self.source)
            if isinstance(self.source, str | os.PathLike)
            else None,
            "frame": None,
            "width": self.size[0],
            "height": self.size[1],
            "detections": self.detections.to_json(),
        }


def warn(error: PictureError) -> None:
    logging.getLogger("onelook").warning("Skipped %s", error)


class Detector:
    """Finds objects in pictures. One detector may be used from many threads."""

    def __init__(
        self, model: ModelFile, runtime: str = "openvino", precision: str = "auto"
    ) -> None:
        self.model = model
        with self._explained():
            self.runtime = open_runtime(runtime, model, precision)

    @classmethod
    def load(
        cls,
        model: PathLike | Run,
        *,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        size: int | str | Size | None = None,
        resize: str | None = None,
        nms: str | None = None,
        full_decode: bool = False,
        runtime: str = "openvino",
        precision: str = "auto",
    ) -> "Detector":
        """Load a run folder, a model file, a Darknet file or a name in the catalogue.

        The options are those of `RuntimeOptions`.
        """
        file = open_model(model.model if isinstance(model, Run) else model, weights, names)
        own, wanted = file.spec, None if size is None else parse_size(size)
        distances = {None: own.nms_distance, "iou": None, "diou": own.nms_distance or 0.6}
        if nms not in distances:
            raise unknown("--nms", str(nms), ("iou", "diou"))
        sizing = own.sizing.but(wanted, resize, reduced=not full_decode)
        spec = replace(own, sizing=sizing, nms_distance=distances[nms])
        return cls(replace(file, spec=spec), runtime, precision)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.spec.classes

    @property
    def threshold(self) -> float:
        """The default for `conf`: the score with the best F1 on the validation pictures."""
        return self.model.spec.threshold

    def __call__(
        self,
        source: Source,
        *,
        conf: float | None = None,
        iou: float | None = None,
        limit: int = MOST_DETECTIONS,
    ) -> Detections:
        """Detect in one picture: a path, a file's bytes, a PIL image or an RGB array."""
        return self._predict(source, self._spec(conf, iou), limit, crowded=False).detections

    def stream(
        self,
        sources: PathLike | Iterable[Source],
        *,
        conf: float | None = None,
        iou: float | None = None,
        limit: int = MOST_DETECTIONS,
        on_error: Callable[[PictureError], None] = warn,
    ) -> Iterator[Prediction]:
        """Detect in a folder, a glob or any pictures, in order and on all cores.

        A picture that cannot be read goes to `on_error`, and the rest go on.
        """
        pictures = find_pictures([sources]) if isinstance(sources, str | os.PathLike) else sources
        spec = self._spec(conf, iou)
        crowded = not isinstance(pictures, Sized) or len(pictures) > 1
        predict = partial(self._predict, spec=spec, limit=limit, crowded=crowded)
        # Spare threads read the next pictures while every core runs the network.
        for outcome in ordered_map(partial(attempt, predict), pictures, 2 * min(cores(), 8)):
            if isinstance(outcome, PictureError):
                on_error(outcome)
            else:
                yield outcome

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OnelookError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            cause = " ".join(str(error).split())[-200:]
            raise ModelError(
                f"{self.model.path or 'The model'} cannot run: {cause}\n"
                "Copy the file again, or try the other --runtime."
            ) from error

    def _spec(self, conf: float | None, iou: float | None) -> ModelSpec:
        spec = self.model.spec
        for name, value in (("conf", conf), ("iou", iou)):
            if value is not None and not 0 <= value <= 1:
                raise OnelookError(f"{name} is {value}, but runs from 0 to 1: for instance 0.5.")
        spec = spec if conf is None else replace(spec, threshold=conf)
        return spec if iou is None else replace(spec, nms_iou=iou)

    def _predict(self, source: Source, spec: ModelSpec, limit: int, crowded: bool) -> Prediction:
        prepared = prepare(source, spec.sizing)
        with self._explained():
            candidates = self.runtime.run(prepared.pixels, crowded)
        found = postprocess(candidates, prepared, spec, limit)
        return Prediction(source, prepared.source_size, found, float(candidates.scores.max()))
