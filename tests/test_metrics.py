import contextlib
import io
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from onelook import Detections
from onelook.data.dataset import Sample
from onelook.metrics.coco import Coco
from onelook.metrics.evaluation import Evaluation
from onelook.metrics.matches import average_precision
from onelook.metrics.scores import score
from onelook.metrics.threshold import at_threshold, best_f1_threshold

from .making import one_class

A, B, FAR = [0, 0, 10, 10], [20, 20, 30, 30], [60, 60, 70, 70]
CLASSES = ("a", "b", "c")
seeds = st.integers(0, 10**6)


def random_case(seed, pictures=6):
    """Truth with crowd and difficult boxes, and detections near it, repeated and astray."""
    rng = np.random.default_rng(seed)
    truth, found = [], []
    for i in range(pictures):
        n = int(rng.integers(0 if i else 1, 7))
        corners = rng.integers(0, 100, (n + 3, 2))
        boxes = np.hstack([corners, corners + rng.integers(10, 150, (n + 3, 2))])
        labels = rng.integers(0, 3, n + 3)
        difficult, crowd = rng.random((2, n)) < 0.15 * bool(i)
        truth.append(Detections(boxes[:n], labels[:n], CLASSES, None, difficult, crowd))
        picks = rng.integers(0, n + 3, rng.integers(0 if i else 1, 12))
        moved = boxes[picks] + rng.integers(-4, 5, (len(picks), 4))
        found.append(Detections(moved, labels[picks], CLASSES, rng.random(len(picks)).round(2)))
    return truth, found


def pycocotools_stats(truth, found):
    def rows(pictures):
        for i, picture in enumerate(pictures):
            for j, (x1, y1, x2, y2) in enumerate(picture.boxes.tolist()):
                box = [x1, y1, x2 - x1, y2 - y1]
                yield (
                    picture,
                    j,
                    {
                        "image_id": i,
                        "category_id": int(picture.labels[j]),
                        "bbox": box,
                        "area": box[2] * box[3],
                    },
                )

    with contextlib.redirect_stdout(io.StringIO()):
        true = COCO()
        true.dataset = {
            "info": {},
            "images": [{"id": i} for i in range(len(truth))],
            "categories": [{"id": i} for i in range(3)],
            "annotations": [
                row | {"id": n, "iscrowd": int(p.crowd[j])}
                for n, (p, j, row) in enumerate(rows(truth), 1)
            ],
        }
        true.createIndex()
        results = true.loadRes([row | {"score": p.scores[j]} for p, j, row in rows(found)])
        evaluation = COCOeval(true, results, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats.tolist()


def devkit_ap(truth, found, label):
    """The VOC rules, one detection at a time and in exact fractions: 11-point and all-point."""

    def overlap(a, b):
        width, height = (max(0, min(a[k + 2], b[k + 2]) - max(a[k], b[k]) + 1) for k in (0, 1))
        areas = sum((v[2] - v[0] + 1) * (v[3] - v[1] + 1) for v in (a, b))
        return width * height / (areas - width * height)

    total = sum(int(((t.labels == label) & ~t.difficult & ~t.crowd).sum()) for t in truth)
    ranked = [
        (d.scores[j], i, d.boxes[j].tolist())
        for i, d in enumerate(found)
        for j in np.flatnonzero(d.labels == label)
    ]
    claimed, judged, curve = set(), 0, []
    for _, i, box in sorted(ranked, key=lambda item: -item[0]):
        mine = [
            (overlap(box, truth[i].boxes[j].tolist()), j)
            for j in np.flatnonzero(truth[i].labels == label)
        ]
        best, j = max(mine, key=lambda pair: pair[0], default=(0, None))
        if best >= 0.5 and (truth[i].difficult[j] or truth[i].crowd[j]):
            continue
        judged += 1
        if best >= 0.5:
            claimed.add((i, j))
        curve.append((len(claimed), Fraction(len(claimed), judged)))
    if not total:
        return None, None

    def precision(recall):
        return max((p for hits, p in curve if Fraction(hits, total) >= recall), default=0)

    eleven = sum(precision(Fraction(k, 10)) for k in range(11)) / 11
    return float(eleven), float(
        sum(precision(Fraction(k + 1, total)) for k in range(total)) / total
    )


@given(seeds)
def test_the_12_coco_numbers_agree_with_pycocotools(seed):
    truth, found = random_case(seed)
    ours = [-1 if value is None else value for value in score(truth, found).coco.values()]
    assert ours == pytest.approx(pycocotools_stats(truth, found), abs=1e-9)


@given(seeds)
def test_voc_agrees_with_the_devkit_s_rules(seed):
    truth, found = random_case(seed)
    for name, row in score(truth, found).per_class.items():
        assert (row["voc07"], row["voc"]) == pytest.approx(
            devkit_ap(truth, found, CLASSES.index(name))
        )


def test_hit_miss_hit():
    scores = score([one_class([A, B])], [one_class([A, FAR, B], [0.9, 0.8, 0.7])])
    assert (scores.ap50, scores.voc, scores.voc07) == pytest.approx(
        (0.8350, 0.8333, 0.8485), abs=5e-5
    )


def test_no_credit_past_the_recall_reached():
    assert score([one_class([A, B, FAR, [40, 0, 50, 9]])], [one_class([A], [0.9])]).voc == 0.25


def test_nothing_detected_scores_zero():
    scores = score([one_class([A])], [one_class([], [])])
    assert (scores.ap, scores.voc, scores.voc07) == (0, 0, 0)


def test_voc_ignores_difficult_boxes_and_coco_ignores_crowds():
    found = [one_class([A], [0.9])]
    difficult = score([one_class([A, B], difficult=[0, 1])], found)
    assert difficult.voc == 1 and difficult.ap50 == pytest.approx(51 / 101)
    inside_crowd = [one_class([[22, 22, 25, 25], A], [0.95, 0.9])]
    assert score([one_class([A, B], crowd=[0, 1])], inside_crowd).ap == pytest.approx(1)


@given(seeds)
def test_a_weighted_resample_equals_scoring_the_repeated_pictures(seed):
    truth, found = random_case(seed)
    rng = np.random.default_rng(seed)
    # Distinct scores: the order of ties would otherwise depend on the order of the pictures.
    found = [Detections(d.boxes, d.labels, CLASSES, rng.random(len(d))) for d in found]
    weights = rng.integers(0, 3, 6) + (np.arange(6) == 0)
    repeated = np.repeat(np.arange(6), weights)
    expected = pycocotools_stats([truth[i] for i in repeated], [found[i] for i in repeated])[0]
    ours = np.nanmean(average_precision(Coco(truth, found).matches(), 101, weights[None]))
    assert ours == pytest.approx(expected, abs=2e-3)  # its recall levels carry rounding errors


def test_intervals_hold_the_score_and_narrow_with_more_pictures():
    widths = []
    for pictures in (15, 240):
        truth, found = random_case(1, pictures)
        evaluation = Evaluation([Sample("", "", (300, 300), t) for t in truth], found, "all")
        for key, (low, high) in evaluation.intervals.items():
            assert low < getattr(evaluation.scores, key) < high
        widths.append(np.ptp(evaluation.intervals["ap"]))
    assert widths[1] < widths[0] / 2.5


@given(seeds)
def test_no_threshold_has_a_better_f1(seed):
    matches = Coco(*random_case(seed)).matches()
    best = at_threshold(matches, best_f1_threshold(matches) or 0).f1
    assert best == max(at_threshold(matches, t).f1 for t in matches.scores)


def test_confusion_has_truth_in_rows_and_background_last():
    truth = [Detections(np.array([A, B]), [0, 2], CLASSES)]
    found = [Detections(np.array([A, FAR, B]), [1, 0, 2], CLASSES, np.array([0.9, 0.8, 0.1]))]
    assert np.argwhere(Coco(truth, found).confusion(0.5)).tolist() == [[0, 1], [2, 3], [3, 0]]
