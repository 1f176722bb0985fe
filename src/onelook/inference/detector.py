"""The detector that programs call."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import ModelError, OnelookError, PictureError, unknown
from onelook.core.files import PathLike
from onelook.core.options import DetectOptions
from onelook.core.parallel import crowd, ordered_map
from onelook.core.run import Run
from onelook.core.units import parse_size
from onelook.inference import tiles
from onelook.inference.locate import DEFAULT_MODEL, open_model
from onelook.inference.model_file import ModelFile
from onelook.inference.postprocess import Policy, postprocess
from onelook.inference.runtimes import open_runtime
from onelook.media.pictures import Source, attempt, read_picture
from onelook.media.resize import prepare
from onelook.media.sources import find_pictures, is_video, open_video

if TYPE_CHECKING:
    from onelook.media.video import Frame, Video

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Prediction:
    """What was found in one picture of many, or in a frame."""

    source: Source
    size: Size  # of the upright picture
    detections: Detections
    best_score: float  # of any candidate, even below the threshold
    frame: "Frame | None" = None

    @property
    def pixels(self) -> np.ndarray:
        """(H, W, 3) RGB. A picture is read again for this."""
        return self.frame.pixels if self.frame else read_picture(self.source).pixels

    def to_json(self) -> dict[str, Any]:
        named = isinstance(self.source, str | os.PathLike)
        return {
            "source": str(self.source) if named else None,
            "frame": self.frame.number if self.frame else None,
            **({"seconds": round(self.frame.seconds, 4)} if self.frame else {}),
            "width": self.size[0],
            "height": self.size[1],
            "detections": self.detections.to_json(),
        }


def warn(error: PictureError) -> None:
    logging.getLogger("onelook").warning("Skipped %s", error)


def on_all_cores(work: Callable[[T], R], items: Iterable[T]) -> Generator[R]:
    return ordered_map(work, items, crowd())


def _holds_many(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and (
        is_video(os.fspath(source)) or os.path.isdir(source)
    )


class Detector:
    """Finds objects in pictures. One detector may be used from many threads.

    Its calls take the options of `DetectOptions`: `conf`, `iou`, `classes`, `tile` and so on.
    """

    def __init__(
        self, model: ModelFile, runtime: str = "auto", precision: str = "auto", brief: bool = False
    ) -> None:
        self.model = model
        with self._explained():
            self.runtime = open_runtime(runtime, model, precision, brief)

    @classmethod
    def load(
        cls,
        model: PathLike | Run | None = None,
        *,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        size: int | str | Size | None = None,
        resize: str | None = None,
        nms: str | None = None,
        full_decode: bool = False,
        runtime: str = "auto",
        precision: str = "auto",
    ) -> "Detector":
        """Load a run, a model file, a Darknet file, a name in the catalogue or `hf:OWNER/NAME`.

        Without one, it finds everyday objects. The options are those of `RuntimeOptions`.
        """
        model = model.model if isinstance(model, Run) else DEFAULT_MODEL if model is None else model
        file = open_model(model, weights, names)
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

    def __call__(self, source: Source, **options: Any) -> Detections:
        """Detect in one picture: a path, a file's bytes, a PIL image or an RGB array."""
        return self.predict(source, self.policy(**options), crowded=False).detections

    def stream(
        self,
        sources: PathLike | Iterable[Source],
        *,
        on_error: Callable[[PictureError], None] = warn,
        **options: Any,
    ) -> Iterator[Prediction]:
        """Detect in a folder, a glob, a video or any pictures, in order and on all cores.

        A picture that cannot be read goes to `on_error`, and the rest go on.
        """
        if isinstance(sources, str | os.PathLike):
            if is_video(os.fspath(sources)):
                yield from self.video(sources, **options)
                return
            sources = find_pictures([sources])
        elif isinstance(sources, list | tuple) and any(map(_holds_many, sources)):
            for source in sources:
                yield from self.stream(
                    source if _holds_many(source) else [source], on_error=on_error, **options
                )
            return
        crowded = not isinstance(sources, Sized) or len(sources) > 1
        predict = partial(self.predict, policy=self.policy(**options), crowded=crowded)
        for outcome in on_all_cores(partial(attempt, predict), sources):
            if isinstance(outcome, PictureError):
                on_error(outcome)
            else:
                yield outcome

    def video(self, source: PathLike | int, **options: Any) -> Iterator[Prediction]:
        """Detect in each frame of a file, or in the latest of a camera (its index) or a stream."""
        return self.watch(open_video(str(source)), self.policy(**options), lambda found: found)

    def watch(
        self,
        video: "Video",
        policy: Policy,
        then: Callable[[Prediction], R],
        most: int | None = None,
    ) -> Generator[R]:
        """`then` is called on the thread that found the frame's objects, to draw them perhaps."""

        def work(frame: "Frame") -> R:
            found = self.predict(frame.pixels, policy, crowded=not video.live)
            return then(replace(found, source=video.name, frame=frame))

        with closing(iter(video)) as frames:
            # For a live source, working ahead would show old frames.
            yield from (map if video.live else on_all_cores)(work, islice(frames, most))

    def policy(self, **options: Any) -> Policy:
        return Policy.of(self.model.spec, DetectOptions.named(options))

    def predict(self, source: Source, policy: Policy, crowded: bool) -> Prediction:
        """`crowded` says that other pictures are in flight, so that this one keeps to one core."""
        if not (policy.options.tile or policy.options.tile_size):
            return self._whole(source, policy, crowded)
        picture = read_picture(source)

        def within(tile: tiles.Tile) -> tuple[Detections, float]:
            found = self._whole(picture.pixels[tile[1] : tile[3], tile[0] : tile[2]], policy, True)
            return tiles.uncut(found.detections, tile, picture.size), found.best_score

        side = policy.options.tile_size or min(self.model.spec.sizing.size)
        each = (map if crowded else on_all_cores)(within, tiles.tiles(picture.size, side))
        parts, scores = zip(*each, strict=True)
        every = tiles.joined(parts)
        found = every[policy.kept(every.boxes, every.labels)]
        return Prediction(source, picture.size, found, max(scores))

    def _whole(self, source: Source, policy: Policy, crowded: bool) -> Prediction:
        prepared = prepare(source, self.model.spec.sizing)
        with self._explained():
            candidates = self.runtime.run(prepared.pixels, crowded)
            candidates.check(len(self.classes))
        found = postprocess(candidates, prepared, policy)
        best = found.confidence[0] if len(found) else policy.best_score(candidates)
        return Prediction(source, prepared.source_size, found, float(best))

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
