import time
from collections import Counter
from dataclasses import asdict
from json import dumps
from pathlib import Path

import onelook
from onelook.cli.parameters import RUNNING, Model, Running
from onelook.core.errors import OnelookError, PictureError


def predict(
    sources: list[str],
    /,
    *,
    model: Model,
    conf: float | None = None,
    iou: float | None = None,
    out: Path | None = None,
    json: bool = False,
    running: Running = RUNNING,
) -> None:
    """Find objects in pictures, and draw them.

    Parameters
    ----------
    sources
        Pictures, folders or globs.
    model
        A run folder, a model file, a Darknet .cfg or .weights, or a name from `onelook models`.
    conf
        The lowest score to keep. By default, the model's own best threshold.
    iou
        The overlap above which the weaker of two boxes of one class is dropped.
    out
        A folder for the drawn pictures. By default, a new one under runs/; with --json, none.
    json
        Print a line of JSON for each picture.
    """
    from onelook.api.console import log, printable, show_messages
    from onelook.core.files import fresh_folder
    from onelook.core.units import count
    from onelook.media.sources import find_pictures

    show_messages()
    pictures = find_pictures(sources)
    detector = onelook.Detector.load(model, **asdict(running))
    threshold = detector.threshold if conf is None else conf

    def skip(error: PictureError) -> None:
        if len(pictures) == 1:
            raise error
        log.warning("Skipped %s", error)

    started = time.monotonic()
    predictions, results = detector.stream(pictures, conf=conf, iou=iou, on_error=skip), None
    if out or not json:
        from onelook.api.saving import DrawnResults

        results = DrawnResults(out or fresh_folder(None, "predict"), pictures)
        predictions = results.save(predictions)
    done, objects, best = 0, 0, 0.0
    for prediction in predictions:
        done, objects = done + 1, objects + len(prediction.detections)
        best = max(best, prediction.best_score)
        tally = ", ".join(
            f"{n} {name}" for name, n in Counter(prediction.detections.names).most_common()
        )
        print(
            dumps(prediction.to_json())
            if json
            else printable(f"{prediction.source!s}: {tally or 'nothing'}")
        )
    if not done:
        raise OnelookError("None of the pictures could be read.")

    skipped = f", {len(pictures) - done:,} skipped" if done < len(pictures) else ""
    log.info(
        f"{count(objects, 'object')} in {count(done, 'picture')}{skipped}; "
        f"{time.monotonic() - started:.1f} s with {detector.runtime.name} "
        f"{detector.runtime.precision}, threshold {threshold:.2f}."
    )
    if not objects:
        log.warning(
            f"Nothing was detected: the best score was {best:.3f}, and the threshold is "
            f"{threshold:.3f}. Lower it with --conf."
        )
    if results:
        kept = f" {results.renamed:,} took a numbered name, as theirs was in use." * bool(
            results.renamed
        )
        log.info(f"The drawn pictures are in {results.folder}.{kept}")
