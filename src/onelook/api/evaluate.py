"""`onelook.evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from onelook.api.console import log, show_messages, track
from onelook.api.reading import open_dataset
from onelook.core.errors import DataError, OnelookError, PictureError
from onelook.core.files import PathLike, fresh_folder
from onelook.core.options import ReadOptions
from onelook.core.parallel import ordered_map
from onelook.core.run import Run, digest
from onelook.core.units import count
from onelook.data.dataset import ONE_CLASS, Dataset, Sample
from onelook.data.results import read_results
from onelook.inference.detector import Detector
from onelook.inference.postprocess import SCORING_THRESHOLD, scoring_limit
from onelook.metrics.class_match import inherited, match_classes, read_class_map, relabel
from onelook.metrics.evaluation import Evaluation


def evaluate(
    data: PathLike | Dataset,
    model: PathLike | Run | Detector | None = None,
    *,
    detections: PathLike | None = None,
    split: str | None = None,
    class_map: PathLike | Mapping[str, str] | None = None,
    out: PathLike | None = None,
) -> Evaluation:
    """Score a model, or detections made elsewhere. With `out`, write `out/report.html`.

    Without `split` this takes the test split, else the run's validation pictures, else all.
    """
    show_messages()
    if (model is None) == (detections is None):
        raise OnelookError("Give one thing to score: a model (-m), or --detections.")
    folder = None if out is None else fresh_folder(out, "eval")
    renames = read_class_map(class_map)
    dataset = open_dataset(data, ReadOptions(), need_pictures=detections is None)
    run = None
    if model is not None:
        detector = model if isinstance(model, Detector) else Detector.load(model)
        run = _run_of(detector)
        evaluation = scored(detector, dataset, split, renames)
    elif detections is not None:
        evaluation = _of_results(Path(detections).expanduser(), dataset, split, renames)
    log.info("Scored on %s", evaluation.describe())
    for note in evaluation.notes:
        log.warning(note)
    if folder:
        from onelook.pages.report import write_report

        title = dataset.root.resolve().name
        write_report(folder / "report.html", title, evaluation, run.events() if run else ())
    return evaluation


def _run_of(detector: Detector) -> Run | None:
    """The run that made the model, if the file still lies in it."""
    path = detector.model.path
    return Run(path.parent) if path and Run(path.parent).model == path else None


def scored(
    detector: Detector,
    dataset: Dataset,
    split: str | None,
    renames: Mapping[str, str] | None = None,
) -> Evaluation:
    run, renames = _run_of(detector), renames or {}
    if detector.classes == ONE_CLASS and ONE_CLASS[0] not in dataset.classes and not renames:
        dataset = dataset.as_one_class()
    lookup, notes = _match(detector.classes, dataset, renames, detector.model.spec.parents)
    stored = run.split() if run else {}
    samples, which = _choose(dataset, split, stored.get("val", {}))
    by_file, errors = {sample.file: sample for sample in samples}, list[PictureError]()
    stream = detector.stream(
        list(by_file), conf=SCORING_THRESHOLD, limit=scoring_limit(samples), on_error=errors.append
    )
    found = {
        by_file[str(prediction.source)]: relabel(prediction.detections, lookup, dataset.classes)
        for prediction in track(stream, len(samples), "Detecting")
    }
    if errors:
        notes.append(f"Left out {count(len(errors), 'unreadable picture')}, such as {errors[0]}.")
    trained_on = None
    if stored:
        digests = list(ordered_map(digest, (sample.path for sample in found)))
        train, val = set(stored["train"].values()), set(stored["val"].values())
        trained_on = sum(known in train for known in digests)
        if judges := sum(known in val for known in digests):
            notes.append(
                f"{judges} of them chose its weights and threshold, which flatters it a little."
            )
    return Evaluation(
        list(found), list(found.values()), which, detector.threshold, trained_on, notes
    )


def _of_results(
    path: Path, dataset: Dataset, split: str | None, renames: Mapping[str, str]
) -> Evaluation:
    samples, which = _choose(dataset, split, {})
    results = read_results(path, dataset, samples)
    lookup, notes = _match(results.classes, dataset, renames)
    if results.strangers:
        strangers = count(len(results.strangers), "picture")
        notes.append(
            f"Left out the detections of {strangers} not labelled, such as {results.strangers[0]}."
        )
    if 2 * (silent := sum(sample not in results.found for sample in samples)) > len(samples):
        notes.append(f"{count(silent, 'picture')} had no detections. Is this the right --split?")
    found = [relabel(results.of(sample), lookup, dataset.classes) for sample in samples]
    return Evaluation(samples, found, which, notes=notes)


def _choose(
    dataset: Dataset, split: str | None, val: Mapping[str, str]
) -> tuple[list[Sample], str]:
    """The pictures to score, and what they are in words. `val` is the run's, with digests."""
    if split is None and "test" in dataset.splits:
        split = "test"
    # A dataset without splits of its own still has the run's `val`.
    if split is None or (split == "val" and split not in dataset.splits):
        known, names = set(val.values()), {Path(name).name for name in val}
        same = [s for s in dataset.samples if s.path.name in names and digest(s.path) in known]
        # A few strays in another dataset are no reason to score only those.
        if 2 * len(same) > len(val):
            return same, "the run's validation pictures"
    split = split or "all"
    return dataset.split(split), "all pictures" if split == "all" else f"the {split} split"


def _match(
    detected: Sequence[str],
    dataset: Dataset,
    renames: Mapping[str, str],
    parents: Sequence[int] | None = None,
) -> tuple[np.ndarray, list[str]]:
    """The dataset's label for each detected class, and notes on the classes without a match."""
    lookup = inherited(match_classes(detected, dataset.classes, renames), parents)
    if len(lookup) and (lookup < 0).all():
        raise DataError(
            f"No detected class ({_some(detected)}) is a class of {dataset.root} "
            f"({_some(dataset.classes)}). Pair them with --class-map detected=labelled."
        )
    labelled = {label for sample in dataset.samples for label in sample.truth.labels.tolist()}
    notes = []
    if unmatched := [name for name, label in zip(detected, lookup, strict=True) if label < 0]:
        notes.append(f"Not in the dataset, so not scored: {_some(unmatched)}. See --class-map.")
    if missing := [dataset.classes[label] for label in sorted(labelled - set(lookup.tolist()))]:
        notes.append(f"Labelled but never detected by that name, so scoring 0: {_some(missing)}.")
    return lookup, notes


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
