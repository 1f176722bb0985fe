from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import onelook
from onelook.cli.parameters import READING, RUNNING, Reading, Running

if TYPE_CHECKING:
    from onelook.metrics.evaluation import Evaluation


def evaluate(
    data: Path,
    /,
    *,
    model: Annotated[str | None, Parameter(name=["--model", "-m"])] = None,
    detections: Path | None = None,
    split: str | None = None,
    class_map: str | None = None,
    out: Path | None = None,
    json: bool = False,
    running: Running = RUNNING,
    reading: Reading = READING,
) -> None:
    """Score a model, or detections made elsewhere, and write a report.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    model
        A run folder, a model file, a Darknet .cfg or .weights, or a name from `onelook models`.
    detections
        COCO results, or a folder of `name score left top right bottom` txt files.
    split
        train, val, test or all. By default test, else the run's validation pictures, else all.
    class_map
        Detected names and the dataset's, as kitten=cat,puppy=dog or in a JSON file.
    out
        A new folder for report.html. By default, one under runs/; with --json, no report.
    json
        Print the scores as JSON.
    """
    from onelook.core.files import fresh_folder

    folder = None if json and out is None else fresh_folder(out, "eval")
    detector = None if model is None else onelook.Detector.load(model, **asdict(running))
    dataset = onelook.load_dataset(data, **asdict(reading), need_pictures=detections is None)
    result = onelook.evaluate(
        dataset, detector, detections=detections, split=split, class_map=class_map, out=folder
    )
    if json:
        print(dumps(result.to_json()))
    else:
        print_scores(result)
        print(f"Report: {folder and folder / 'report.html'}")


def print_scores(evaluation: "Evaluation") -> None:
    from onelook.cli.tables import print_table

    scores, keys = evaluation.scores, ("ap", "ap50", "ap75", "voc07", "voc")
    rows = [[name, row["boxes"], *map(row.get, keys)] for name, row in scores.per_class.items()]
    boxes = sum(len(truth) for truth in evaluation.truth)
    rows.append(["all", boxes, *(getattr(scores, key) for key in keys)])
    print_table(["class", "boxes", *map(str.upper, keys)], rows)
    rest = {
        key.upper().replace("_SMALL", "s").replace("_MEDIUM", "m").replace("_LARGE", "l"): v
        for key, v in scores.coco.items()
        if key not in keys
    }
    print_table(list(rest), [list(rest.values())], names=False)
    low, high = evaluation.intervals["ap"]
    print(f"AP {scores.ap:.3f}; on other pictures of this kind, likely {low:.3f} to {high:.3f}.")
    if one := evaluation.one_box:
        print(
            f"In pictures of one object, the best box is off by {one['pixel_error']:.2f} px a "
            f"coordinate, with mean IoU {one['mean_iou']:.3f}."
        )
