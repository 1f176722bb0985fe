"""Choosing the score above which detections are shown, and what it gives, at IoU 0.5."""

from dataclasses import dataclass

import numpy as np

from onelook.metrics.matches import Matches


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    hits: int
    false_alarms: int
    misses: int

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.hits + self.misses, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false_alarms + self.misses, 1)


def at_threshold(matches: Matches, threshold: float) -> OperatingPoint:
    shown = (matches.scores >= threshold) & ~matches.ignored[0]
    hits = int(matches.hits[0, shown].sum())
    return OperatingPoint(
        threshold, hits, int(shown.sum()) - hits, int(matches.counted.sum()) - hits
    )


def best_f1_threshold(matches: Matches) -> float | None:
    """The threshold with the best F1 over all boxes; None if nothing was hit."""
    judged = ~matches.ignored[0]
    order = np.argsort(-matches.scores[judged], kind="stable")
    scores, hits = matches.scores[judged][order], matches.hits[0, judged][order].cumsum()
    if not hits.any():
        return None
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + matches.counted.sum())
    below = np.append(scores[1:], 0)
    best = np.argmax(np.where(scores > below, f1, -1))  # no cut lies between equal scores
    # Midway to the next score leaves the most room for pictures not yet seen.
    return (float(scores[best]) + float(below[best])) / 2
