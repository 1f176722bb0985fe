"""Training and validation pictures at input size, held in memory as far as a budget allows."""

from collections.abc import Iterable

import numpy as np

from onelook.core.errors import PictureError
from onelook.core.parallel import ordered_map
from onelook.core.run import digest
from onelook.core.spec import Sizing
from onelook.data.copies import fingerprint
from onelook.data.dataset import Sample
from onelook.media.pictures import Picture
from onelook.media.resize import read_fitted

_BUDGET = 1 << 30  # bytes: about 4,500 pictures at 320×240


class PictureStore:
    """Reads every picture once at the start, so that a damaged one is known before training."""

    def __init__(self, samples: Iterable[Sample], sizing: Sizing, budget: int = _BUDGET) -> None:
        self.sizing = sizing
        self.digests: dict[Sample, str] = {}
        self.fingerprints: dict[Sample, np.ndarray] = {}
        self.errors: list[PictureError] = []
        self._held: dict[Sample, Picture] = {}
        for sample, picture in ordered_map(self._read, samples):
            if isinstance(picture, PictureError):
                self.errors.append(picture)
            elif (budget := budget - picture.pixels.nbytes) >= 0:
                self._held[sample] = picture

    def __contains__(self, sample: Sample) -> bool:
        return sample in self.digests

    def __getitem__(self, sample: Sample) -> Picture:
        return self._held.get(sample) or read_fitted(sample.file, self.sizing)

    def _read(self, sample: Sample) -> tuple[Sample, Picture | PictureError]:
        try:
            picture = read_fitted(sample.file, self.sizing)
        except PictureError as error:
            return sample, error
        self.digests[sample] = digest(sample.path)
        self.fingerprints[sample] = fingerprint(picture.pixels)
        return sample, picture
