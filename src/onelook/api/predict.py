"""Detecting in pictures and videos, and drawing, showing and saving what is found."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from onelook.api.console import log
from onelook.api.saving import ResultsFolder, save_drawn
from onelook.core.errors import OnelookError, PictureError, unknown
from onelook.core.options import SaveOptions
from onelook.core.units import count
from onelook.inference.detector import Detector, Prediction, on_all_cores
from onelook.inference.postprocess import Policy
from onelook.media.draw import painted
from onelook.media.pictures import Picture, attempt, read_picture
from onelook.media.sources import is_video, open_video
from onelook.media.window import Window


def kinds_to_save(options: SaveOptions, sources: Sequence[str]) -> list[str]:
    if options.frames is not None and options.frames < 1:
        raise OnelookError(f"--frames is {options.frames}. Give 1 or more.")
    if not options.save:
        return []
    from onelook.api.outputs import FOR_PICTURES, OUTPUTS

    kinds = list(dict.fromkeys(kind.strip() for kind in options.save.split(",")))
    for kind in kinds:
        if kind not in OUTPUTS:
            raise unknown("kind for --save", kind, OUTPUTS)
        if kind in FOR_PICTURES and any(map(is_video, sources)):
            raise OnelookError(
                f"--save {kind} is for pictures. Take a video's frames out with `onelook data "
                "collect` first, or save jsonl, csv or txt."
            )
    return kinds


class Sweep:
    """Iterate over it once, and close it. Whatever was done by then is saved."""

    def __init__(
        self,
        detector: Detector,
        sources: Sequence[str],
        policy: Policy,
        options: SaveOptions,
        kinds: Sequence[str],  # as `kinds_to_save` gives them
        results: ResultsFolder | None,
        window: Window | None,
    ) -> None:
        self._detector, self._sources, self._policy = detector, sources, policy
        self._options, self._results, self._window = options, results, window
        self._drawn = None if options.no_draw else results
        self._kinds, self._crop, self.skipped = kinds, None, 0
        if results and options.crop:
            from onelook.api.outputs import cropper

            self._crop = cropper(results)

    def __iter__(self) -> Generator[Prediction]:
        with ExitStack() as stack:
            adders = []
            if self._results and self._kinds:
                from onelook.api.outputs import OUTPUTS

                outputs = (
                    OUTPUTS[kind](self._results, self._detector.classes) for kind in self._kinds
                )
                adders = [stack.enter_context(output) for output in outputs]
            for found in stack.enter_context(closing(self._all())):
                for add in adders:
                    add(found)
                yield found

    def _all(self) -> Generator[Prediction]:
        for moving, group in itertools.groupby(self._sources, is_video):
            if not moving:
                yield from self._pictures(list(group))
            for source in group if moving else ():
                try:
                    yield from self._video(source)
                except PictureError as error:
                    self._skip(error)

    def _pictures(self, sources: list[str]) -> Iterator[Prediction]:
        def work(job: tuple[str, Path | None]) -> tuple[Prediction, np.ndarray | None]:
            source, path = job
            found = self._detector.predict(source, self._policy, crowded=len(sources) > 1)
            if not (path or self._crop or self._window):
                return found, None
            picture: Picture = read_picture(source)
            if self._crop:
                self._crop(found, picture.pixels)
            if path:
                save_drawn(path, found, picture)
            return found, painted(picture.pixels, found.detections) if self._window else None

        # Names are given out in order, so that a run's do not depend on which thread was first.
        jobs = ((source, self._drawn and self._drawn.for_picture(source)) for source in sources)
        for outcome in on_all_cores(partial(attempt, work), jobs):
            if isinstance(outcome, PictureError):
                self._skip(outcome)
                continue
            yield outcome[0]
            if self._window and outcome[1] is not None:
                self._window.picture(outcome[1], str(outcome[0].source))

    def _video(self, source: str) -> Iterator[Prediction]:
        from onelook.media.video_writer import encodable, writing_video

        def finish(found: Prediction) -> tuple:
            if self._crop:
                self._crop(found, found.pixels)
            drawn = painted(found.pixels, found.detections) if self._drawn or self._window else None
            return found, drawn, encodable(drawn) if self._drawn and drawn is not None else None

        video, done = open_video(source), 0
        with ExitStack() as stack:
            if self._drawn:
                path = self._drawn.reserve(self._drawn.mirrored(source).with_suffix(""), ".mp4")
                write = stack.enter_context(writing_video(path, video))
            stack.callback(lambda: log.info(f"{video.name}: {count(done, 'frame')} done."))
            frames = self._detector.watch(video, self._policy, finish, self._options.frames)
            for found, drawn, picture in stack.enter_context(closing(frames)):
                if picture:
                    write(found.frame, picture)
                done += 1
                yield found
                if self._window:
                    self._window.frame(drawn, video.name, found.frame.seconds)
        if video.damaged and not video.live:
            of = f" of {video.expected:,}" if video.expected else ""
            log.warning(
                f"{video.name} is damaged or cut short: {video.read:,}{of} frames were read."
            )

    def _skip(self, error: PictureError) -> None:
        if len(self._sources) == 1:
            raise error
        self.skipped += 1
        log.warning("Skipped %s", error)
