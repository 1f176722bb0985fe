import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

import onelook
from onelook.cli.parameters import (
    DETECTING,
    RUNNING,
    AnyModel,
    Detecting,
    Running,
    keep_opencv_to_one_thread,
)
from onelook.core.errors import OnelookError
from onelook.core.options import SaveOptions

if TYPE_CHECKING:
    from onelook.inference.detector import Prediction

_SAVING = SaveOptions()


def predict(
    sources: list[str],
    /,
    *,
    model: AnyModel = None,
    out: Path | None = None,
    json: bool = False,
    count: bool = False,
    show: bool = False,
    detecting: Detecting = DETECTING,
    saving: Annotated[
        SaveOptions, Parameter(name="*", group=Group("Saving", sort_key=0))
    ] = _SAVING,
    running: Running = RUNNING,
) -> None:
    """Find objects in pictures and videos, and draw them.

    Parameters
    ----------
    sources
        Pictures, videos, folders, globs, a camera's index such as 0, or a stream's URL.
    out
        A folder for the results. By default, a new one under runs/; with --json or --show, none.
    json
        Print a line of JSON for each picture or frame.
    count
        Count the objects of each class, in each picture or frame and in all.
    show
        Show the results in a window: videos live, and pictures a key at a time.
    """
    from onelook.api.console import log, show_messages
    from onelook.api.predict import Sweep, kinds_to_save
    from onelook.api.saving import ResultsFolder
    from onelook.core.files import fresh_folder
    from onelook.media.sources import find_sources, is_video
    from onelook.media.window import Closed, Window

    show_messages()
    keep_opencv_to_one_thread()
    found = find_sources(sources)
    kinds = kinds_to_save(saving, found)
    saves = bool(kinds or out or saving.crop or not (json or show))
    window = Window() if show else None
    detector = onelook.Detector.load(model, **asdict(running))
    policy = detector.policy(**asdict(detecting))
    if model is None and any(map(is_video, found)):
        log.warning("The default model is slow for video. -m yolo-fastest-1.1-xl keeps up with it.")
    results = ResultsFolder(out or fresh_folder(None, "predict"), found) if saves else None
    sweep, tally = Sweep(detector, found, policy, saving, kinds, results, window), _Tally()
    try:
        with suppress(Closed), closing(iter(sweep)) as predictions:
            for prediction in predictions:
                _print(prediction, tally.add(prediction), json, count)
    except KeyboardInterrupt:
        log.warning("Stopped. What was done is kept.")
    finally:
        if window:
            window.close()
    if not tally.pictures + tally.frames:
        raise OnelookError("Nothing could be read.")

    runtime = detector.runtime
    skipped = f", {sweep.skipped:,} skipped" * bool(sweep.skipped)
    log.info(
        f"{tally}{skipped}; {time.monotonic() - tally.started:.1f} s with {runtime.name} "
        f"{runtime.precision}, threshold {policy.threshold:.2f}."
    )
    if count:
        (log.info if json else print)(_plain(f"In all: {_words(tally.objects)}"))
    if not tally.objects:
        log.warning(
            f"Nothing was detected: the best score was {tally.best:.3f}, and the threshold is "
            f"{policy.threshold:.3f}. Lower it with --conf."
        )
    if results:
        kept = f" {results.renamed:,} took a numbered name, as theirs was in use."
        log.info(f"The results are in {results.folder}.{kept * bool(results.renamed)}")


@dataclass
class _Tally:
    pictures: int = 0
    frames: int = 0
    best: float = 0
    objects: Counter[str] = field(default_factory=Counter)
    started: float = field(default_factory=time.monotonic)

    def add(self, prediction: "Prediction") -> Counter[str]:
        own = Counter(prediction.detections.names)
        self.objects += own
        self.pictures += prediction.frame is None
        self.frames += prediction.frame is not None
        self.best = max(self.best, prediction.best_score)
        return own

    def __str__(self) -> str:
        from onelook.core.units import count

        seen = [
            count(n, noun) for n, noun in ((self.pictures, "picture"), (self.frames, "frame")) if n
        ]
        return f"{count(self.objects.total(), 'object')} in {' and '.join(seen)}"


def _print(prediction: "Prediction", objects: Counter[str], json: bool, count: bool) -> None:
    if json:
        print(
            dumps(prediction.to_json() | ({"counts": objects} if count else {})),
            flush=bool(prediction.frame),
        )
    elif count or not prediction.frame:
        frame = f", frame {prediction.frame.number}" if prediction.frame else ""
        print(_plain(f"{prediction.source!s}{frame}: {_words(objects)}"))


def _words(objects: Counter[str]) -> str:
    return ", ".join(f"{n} {name}" for name, n in objects.most_common()) or "nothing"


def _plain(text: str) -> str:
    from onelook.api.console import printable

    return printable(text)
