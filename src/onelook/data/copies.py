"""Finding copies and near-copies of pictures, in time that grows in step with their number."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from onelook.core.files import PathLike
from onelook.core.spec import Sizing
from onelook.media.pictures import Source
from onelook.media.resize import read_fitted, resize

SIMILAR = 0.8  # the cosine between two fingerprints from which pictures count as near-copies
_SIDE, _KEPT = 32, 12  # a thumbnail's side, and the frequencies kept along each axis
# Every photo is mostly broad gradients. Favouring detail keeps different scenes apart.
_WEIGHTS = np.hypot(*np.mgrid[:_KEPT, :_KEPT]).astype(np.float32) ** 0.75
_THUMBNAIL = Sizing((2 * _SIDE, 2 * _SIDE), "stretch")
_TABLES, _BITS, _NEIGHBOURS = 48, 32, 4


def fingerprint(pixels: np.ndarray) -> np.ndarray:
    """A unit vector that hardly changes with size, compression or exposure."""
    small = cv2.resize(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
    )
    vector = (cv2.dct(small.astype(np.float32))[:_KEPT, :_KEPT] * _WEIGHTS).ravel()
    vector[0] = 1  # blank pictures are alike, rather than all zero
    return vector / np.linalg.norm(vector)


def thumbnail(source: Source) -> np.ndarray:
    """(64, 64, 3). Making it decodes the whole file, so it also shows that the file is sound."""
    return read_fitted(source, _THUMBNAIL).pixels


def fingerprint_file(file: PathLike) -> np.ndarray:
    return fingerprint(thumbnail(file))


def group_copies(fingerprints: Sequence[np.ndarray], similar: float = SIMILAR) -> np.ndarray:
    """For each picture, the first picture of its group. Chains, as a clip's frames form, join.

    Similar vectors fall on the same side of most random planes. Sorted by those sides they become
    neighbours, in at least one of many tables, so only neighbours need comparing.
    """
    vectors = np.array(fingerprints, np.float32).reshape(-1, _KEPT * _KEPT)
    groups = np.arange(len(vectors))
    rng = np.random.default_rng(0)
    for _ in range(_TABLES):
        sides = vectors @ rng.standard_normal((vectors.shape[1], _BITS), np.float32) > 0
        order = np.argsort(np.packbits(sides, axis=1).view(">u4").ravel(), kind="stable")
        ranked = vectors[order]
        for gap in range(1, _NEIGHBOURS + 1):
            close = np.flatnonzero(np.einsum("ij,ij->i", ranked[gap:], ranked[:-gap]) >= similar)
            groups = _join(groups, order[close], order[close + gap])
    return groups


def _join(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Union-find on whole arrays: hook the larger root to the smaller, then flatten."""
    while (apart := groups[first] != groups[second]).any():
        a, b = groups[first[apart]], groups[second[apart]]
        np.minimum.at(groups, np.maximum(a, b), np.minimum(a, b))
        while (groups[groups] != groups).any():
            groups = groups[groups]
    return groups


class Seen:
    """Recognises, one picture at a time, the same picture at another size or quality.

    Stricter than `group_copies`, as what it finds is dropped: frames in which only a small
    object has moved are different pictures.
    """

    _BANDS, _BAND_BITS, _RECENT = 24, 16, 16
    _MOST_CHANGE = 20  # of 255, in any pixel of a 32×32 copy

    def __init__(self) -> None:
        shape = (_KEPT * _KEPT, self._BANDS * self._BAND_BITS)
        self._planes = np.random.default_rng(0).standard_normal(shape, np.float32)
        self._buckets: dict[tuple[int, int], list[str]] = defaultdict(list)
        self._pixels: dict[str, np.ndarray] = {}
        self._exact: dict[bytes, str] = {}

    def add(self, name: str, small: np.ndarray) -> None:
        self._pixels[name] = resize(small, (_SIDE, _SIDE))
        self._exact[hashlib.sha256(small.tobytes()).digest()] = name
        for key in self._keys(small):
            self._buckets[key].append(name)

    def find(self, small: np.ndarray) -> str | None:
        """The name of the picture that this `thumbnail` repeats, if any."""
        pixels = resize(small, (_SIDE, _SIDE))
        near = (n for key in self._keys(small) for n in self._buckets.get(key, [])[-self._RECENT :])
        alike = (
            n
            for n in dict.fromkeys(near)
            if cv2.absdiff(self._pixels[n], pixels).max() <= self._MOST_CHANGE
        )
        return self._exact.get(hashlib.sha256(small.tobytes()).digest()) or next(alike, None)

    def _keys(self, small: np.ndarray) -> list[tuple[int, int]]:
        return list(
            enumerate(np.packbits(fingerprint(small) @ self._planes > 0).view("u2").tolist())
        )
