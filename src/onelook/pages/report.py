"""`report.html`: scores with their uncertainty, curves, confusions and the worst pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from onelook.core.errors import PictureError
from onelook.core.run import Event
from onelook.media.draw import draw_boxes
from onelook.media.resize import read_fitted
from onelook.metrics.evaluation import Evaluation
from onelook.pages.charts import Chart, Series
from onelook.pages.render import FIGURE, write_page

_HIT, _MISS, _FALSE_ALARM = (0, 190, 120), (255, 190, 0), (235, 45, 85)
_WORST, _CURVES, _CONFUSED = 12, 12, 30  # the most pictures, curves and matrix classes shown


@dataclass(frozen=True)
class _Worst:
    name: str
    image: Image.Image
    hits: int
    misses: int
    false_alarms: int


def write_report(
    path: Path, title: str, evaluation: Evaluation, events: Sequence[Event] = ()
) -> None:
    """`events` are those of the run that trained the model, if they are at hand."""
    write_page(
        path,
        "report.html",
        title=title,
        evaluation=evaluation,
        plan=next((event for event in events if event["event"] == "plan"), None),
        training=_training_charts(events),
        curves=_curves(evaluation),
        confusion=_confusion(evaluation),
        worst=_worst(evaluation),
    )


def _training_charts(events: Sequence[Event]) -> list[Chart]:
    steps = [event for event in events if event["event"] == "step" and event["losses"]]
    checks = [event for event in events if event["event"] == "validation"]
    if not steps:
        return []
    # At most 150 points, each a mean: single batches are too noisy to read.
    runs = np.array_split(np.arange(len(steps)), min(len(steps), 150))
    epochs = np.array([step["epoch"] for step in steps])
    losses = []
    for colour, name in enumerate(steps[0]["losses"]):
        values = np.array([step["losses"][name] for step in steps])
        means = [values[run].mean() for run in runs]
        losses.append(Series(name, [epochs[run[-1]] for run in runs], means, colour))
    at = np.interp([c["progress"] for c in checks], [s["progress"] for s in steps], epochs)
    scores = [
        Series(key.upper(), at, [check[key] for check in checks], colour)
        for colour, key in enumerate(("ap", "ap50"))
    ]
    kept = [i for i, check in enumerate(checks) if check["best"]][-1:]
    scores.append(Series("weights kept", at[kept], [checks[i]["ap"] for i in kept], 0, "rings"))
    top = 1.2 * max(float(np.percentile(series.y, 95)) for series in losses)
    return [
        Chart("Training loss", "epoch", "loss", losses, y_top=top),
        Chart("Validation scores", "epoch", "score", scores, y_top=1),
    ]


def _curves(evaluation: Evaluation) -> Chart:
    scores, classes = evaluation.scores, evaluation.truth[0].classes
    commonest = sorted(scores.curves, key=lambda name: -(scores.per_class[name]["boxes"] or 0))
    recalls = np.linspace(0, 1, 101)
    series = [Series(n, recalls, scores.curves[n], classes.index(n)) for n in commonest[:_CURVES]]
    some = f", the {_CURVES} commonest classes" if len(commonest) > _CURVES else ""
    return Chart(f"Precision and recall at IoU 0.5{some}", "recall", "precision", series, 1, 1)


def _confusion(evaluation: Evaluation) -> tuple[list[str], list[list[int]]]:
    """The busiest classes, and their counts with background last."""
    matrix = evaluation.coco.confusion(evaluation.operating_point.threshold)
    busy = (matrix.sum(0) + matrix.sum(1))[:-1]
    shown = sorted(i for i in np.argsort(-busy, kind="stable")[:_CONFUSED] if busy[i])
    names = [evaluation.truth[0].classes[i] for i in shown]
    return names, matrix[np.ix_([*shown, -1], [*shown, -1])].tolist()


def _worst(evaluation: Evaluation) -> list[_Worst]:
    matches, pictures = evaluation.matches, len(evaluation.samples)
    shown = (matches.scores >= evaluation.operating_point.threshold) & ~matches.ignored[0]
    hit, alarm, missed = shown & matches.hits[0], shown & ~matches.hits[0], matches.counted.copy()
    missed[matches.claims[0, hit]] = False
    errors = np.bincount(matches.pictures[alarm], minlength=pictures)
    errors += np.bincount(matches.true_pictures[missed], minlength=pictures)
    worst = []
    for i in np.argsort(-errors, kind="stable")[: min(_WORST, np.count_nonzero(errors))]:
        sample, found, mine = evaluation.samples[i], evaluation.found[i], matches.pictures == i
        alarms, hits = found[alarm[mine]], found[hit[mine]]
        misses = sample.truth[missed[matches.true_pictures == i]]
        try:
            picture = read_fitted(sample.file, FIGURE)
        except PictureError:  # detections made elsewhere can be scored without the pictures
            continue
        scored = zip(alarms.names, alarms.confidence, strict=True)
        image = draw_boxes(
            picture,
            np.concatenate([alarms.boxes, misses.boxes, hits.boxes]),
            [_FALSE_ALARM] * len(alarms) + [_MISS] * len(misses) + [_HIT] * len(hits),
            [(f"{name} {score:.2f}", name) for name, score in scored]
            + [(name,) for name in misses.names]
            + [()] * len(hits),
        )
        worst.append(
            _Worst(sample.name, Image.fromarray(image), len(hits), len(misses), len(alarms))
        )
    return worst
