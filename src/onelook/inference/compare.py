"""How far apart two forms of one model are."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from onelook.core.boxes import clip
from onelook.core.spec import Sizing
from onelook.inference.model_file import Candidates
from onelook.media.resize import prepare

_BEST = 50  # candidates of a picture, that are compared


class Gap(NamedTuple):
    pixels: float  # of the input
    score: float

    @property
    def is_rounding(self) -> bool:
        """Whether float32 arithmetic in another order explains it."""
        return self.pixels <= 0.5 and self.score <= 0.002

    def __str__(self) -> str:
        return f"{self.pixels:.3f} px and {self.score:.4f} in score"


def gap(trials: Iterable[tuple[Candidates, Candidates, np.ndarray]], share: float = 1) -> Gap:
    """What `share` of the best candidates stay within, on the worst of the inputs.

    With a share of 1, every score counts: the second form may see an object where there is none.
    """
    gaps = []
    for ours, theirs, pixels in trials:
        best, size = np.argsort(-ours.scores.max(1))[:_BEST], (pixels.shape[1], pixels.shape[0])
        moved = abs(clip(ours.boxes[best], size) - clip(theirs.boxes[best], size))
        changed = abs(ours.scores - theirs.scores)[best if share < 1 else slice(None)]
        gaps.append([np.quantile(values.max(1), share) for values in (moved, changed)])
    return Gap(*np.max(gaps, axis=0).tolist())


def trial_input(sizing: Sizing) -> np.ndarray:
    """Coloured blotches, for a comparison without the user's pictures."""
    coarse = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    return prepare(cv2.resize(coarse, sizing.size, interpolation=cv2.INTER_CUBIC), sizing).pixels
