"""Which detection claimed which true box, and the figures that follow from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onelook.core.detections import Detections


def column(pictures: Sequence[Detections], get: Callable[[Detections], np.ndarray]) -> np.ndarray:
    """One column of all pictures, end to end."""
    return np.concatenate([get(picture) for picture in pictures])


def owners(pictures: Sequence[Detections]) -> np.ndarray:
    """The picture that each box of `column` belongs to."""
    return np.repeat(np.arange(len(pictures)), [len(picture) for picture in pictures])


@dataclass(frozen=True, eq=False)
class Matches:
    """N detections and G true boxes of all pictures, end to end, judged at T overlaps."""

    class_count: int
    pictures: np.ndarray  # (N,)
    labels: np.ndarray  # (N,)
    scores: np.ndarray  # (N,)
    claims: np.ndarray  # (T, N) index of the true box, or -1
    ignored: np.ndarray  # (T, N) neither a hit nor a false alarm
    true_pictures: np.ndarray  # (G,)
    true_labels: np.ndarray  # (G,)
    counted: np.ndarray  # (G,) whether missing it lowers recall

    @classmethod
    def of(
        cls,
        truth: Sequence[Detections],
        found: Sequence[Detections],
        counted: np.ndarray,
        claims: np.ndarray,
        ignored: np.ndarray,
    ) -> "Matches":
        labels, true_labels = column(found, lambda d: d.labels), column(truth, lambda d: d.labels)
        scores, classes = column(found, lambda d: d.confidence), len(truth[0].classes)
        detections = (owners(found), labels, scores, claims, ignored)
        return cls(classes, *detections, owners(truth), true_labels, counted)

    @property
    def hits(self) -> np.ndarray:
        return (self.claims >= 0) & ~self.ignored


def average_precision(matches: Matches, points: int | None, weights: np.ndarray) -> np.ndarray:
    """AP, (R, T, C), when picture p counts `weights[r, p]` times; NaN for an absent class.

    Precision is read at `points` evenly spaced recalls or, with None, at every one.
    """
    hits = matches.hits
    hit_ever, judged_ever = np.logical_or.reduce(hits), np.logical_or.reduce(~matches.ignored)
    result = np.full((len(weights), len(hits), matches.class_count), np.nan)
    order = np.lexsort((-matches.scores, matches.labels))
    starts = np.searchsorted(matches.labels[order], np.arange(matches.class_count + 1))
    for label in np.unique(matches.true_labels[matches.counted]):
        mine = matches.counted & (matches.true_labels == label)
        total = weights[:, matches.true_pictures[mine]].sum(1, keepdims=True)
        ranked = order[starts[label] : starts[label + 1]]
        # Most detections have no effect: those never judged, and those after the last hit.
        ranked = ranked[judged_ever[ranked]]
        ranked = ranked[: np.flatnonzero(hit_ever[ranked]).max(initial=-1) + 1]
        weight = weights.astype(np.int32).take(matches.pictures[ranked], 1)
        seen = weight.cumsum(1, np.int32)
        for t in range(len(hits)):
            at, skipped = (
                np.flatnonzero(hits[t, ranked]),
                np.flatnonzero(matches.ignored[t, ranked]),
            )
            unjudged = np.pad(weight[:, skipped].cumsum(1), ((0, 0), (1, 0)))
            judged = seen[:, at] - unjudged[:, np.searchsorted(skipped, at)]
            ap = _area(weight[:, at].cumsum(1), judged, np.maximum(total, 1), points)
            result[:, t, label] = np.where(total[:, 0] > 0, ap, np.nan)
    return result


def _area(
    found: np.ndarray, judged: np.ndarray, total: np.ndarray, points: int | None
) -> np.ndarray:
    """Under the precision envelope. At each hit: the hits so far, and the detections so far."""
    precision = found / np.maximum(judged, 1)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    # In whole numbers, so that a recall of exactly 0.3 reaches the level 0.3.
    reached = found / total if points is None else (found * (points - 1) // total + 1) / points
    return (np.diff(reached, axis=1, prepend=0) * envelope).sum(1)


def intervals(matches: Matches, points: int | None, pictures: int) -> np.ndarray:
    """95% bootstrap intervals of mean AP, (T + 1, 2): at each overlap, then over them all."""
    rng = np.random.default_rng(0)
    draws = []
    for _ in range(20):  # 500 resamples, a few at a time to bound memory
        weights = rng.multinomial(pictures, np.full(pictures, 1 / pictures), 25)
        per_class = np.ma.masked_invalid(average_precision(matches, points, weights))
        draws.append(per_class.mean(2).filled(np.nan))
    means = np.concatenate(draws)
    return np.nanpercentile(np.column_stack([means, means.mean(1)]), [2.5, 97.5], axis=0).T
