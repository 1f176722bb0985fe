"""The COCO protocol, through hotcoco. Crowd boxes are ignored; difficult ones are ordinary."""

from collections.abc import Sequence
from dataclasses import dataclass

import hotcoco
import numpy as np

from onelook.core.boxes import to_xywh
from onelook.core.detections import Detections
from onelook.metrics.matches import Matches, column, owners

IOUS = 10  # 0.50, 0.55 ... 0.95
MOST_PER_CLASS = 100  # detections of one class in one picture that the protocol counts


@dataclass(frozen=True, eq=False)
class CocoScores:
    summary: dict[str, float | None]  # the 12 numbers; None where no true box is of that size
    precision: np.ndarray  # (10 IoUs, 101 recalls, C); NaN for a class without true boxes


class Coco:
    """Truth and detections of the same pictures, with the same classes."""

    def __init__(self, truth: Sequence[Detections], found: Sequence[Detections]) -> None:
        self._truth, self._found = truth, found
        boxes = column(truth, lambda d: d.boxes)
        self._true = hotcoco.COCO.from_arrays(
            [{"id": i, "width": 1, "height": 1} for i in range(len(truth))],
            [{"id": i, "name": str(i)} for i in range(len(truth[0].classes))],
            owners(truth),
            column(truth, lambda d: d.labels),
            to_xywh(boxes),
            ids=np.arange(1, len(boxes) + 1),
            area=column(truth, Detections.object_areas),
            iscrowd=column(truth, lambda d: d.flag("crowd")),
        )
        rows = [
            owners(found),
            to_xywh(column(found, lambda d: d.boxes)),
            column(found, lambda d: d.confidence),
            column(found, lambda d: d.labels),
        ]
        self._results = self._true.load_res(np.column_stack(rows))

    def scores(self) -> CocoScores:
        evaluation = hotcoco.COCOeval(self._true, self._results, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        tables = evaluation.eval
        assert tables is not None
        precision, recall = tables["precision"][..., -1], tables["recall"]
        parts = {
            "ap": precision[..., 0],
            "ap50": precision[0, ..., 0],
            "ap75": precision[5, ..., 0],
        }
        bands = {"small": 1, "medium": 2, "large": 3}
        parts |= {f"ap_{name}": precision[..., band] for name, band in bands.items()}
        parts |= {f"ar{most}": recall[:, :, 0, i] for i, most in enumerate((1, 10, 100))}
        parts |= {f"ar_{name}": recall[:, :, band, -1] for name, band in bands.items()}
        summary = {k: float(v[v >= 0].mean()) if (v >= 0).any() else None for k, v in parts.items()}
        return CocoScores(summary, np.where(precision[..., 0] < 0, np.nan, precision[..., 0]))

    def matches(self, most: int = 10_000) -> Matches:
        """What became of every box, at each IoU, with `most` detections a class and picture."""
        evaluation = hotcoco.COCOeval(self._true, self._results, "bbox")
        evaluation.params.area_rng, evaluation.params.area_rng_lbl = [[0, 1e10]], ["all"]
        evaluation.params.max_dets = [most]
        evaluation.evaluate()
        claims = np.full((IOUS, sum(map(len, self._found))), -1)
        ignored = np.ones(claims.shape, bool)
        for cell in evaluation.eval_imgs:
            if cell and cell["dtIds"]:
                at = np.array(cell["dtIds"]) - 1
                claims[:, at] = np.array(cell["dtMatches"]) - 1
                ignored[:, at] = cell["dtIgnore"]
        counted = ~column(self._truth, lambda d: d.flag("crowd"))
        return Matches.of(self._truth, self._found, counted, claims, ignored)

    def confusion(self, threshold: float) -> np.ndarray:
        """Counts at IoU 0.5, (C + 1 true classes, C + 1 predicted); the last is background."""
        evaluation = hotcoco.COCOeval(self._true, self._results, "bbox")
        found = evaluation.confusion_matrix(iou_thr=0.5, max_det=10_000, min_score=threshold)
        return np.asarray(found["matrix"])
