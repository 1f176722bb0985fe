"""Splitting pictures: seeded, stratified by class, with copies kept on one side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from onelook.core.errors import DataError
from onelook.core.units import check_seed
from onelook.data.copies import SIMILAR, group_copies
from onelook.data.dataset import Sample

# If near-copies chain most pictures together, as with a fixed camera, ask for more likeness.
_STRICTNESS = (SIMILAR, 0.9, 0.97, 0.995, 0.9999)


@dataclass(frozen=True)
class Split:
    parts: dict[str, list[Sample]]
    caveat: str | None  # set if similar pictures had to be parted


def validation_share(pictures: int) -> float:
    """A fifth of a few pictures, 15% of some hundreds, and at most 500 pictures."""
    return 0.2 if pictures < 100 else min(0.15, 500 / pictures)


def shares_of(val: float, test: float) -> dict[str, float]:
    """The share of each split that gets any, train first."""
    if not (val >= 0 and test >= 0 and val + test < 1):
        raise DataError("--val and --test are shares, such as 0.15, that leave some for training.")
    shares = {"train": 1 - val - test, "val": val, "test": test}
    return {name: share for name, share in shares.items() if share > 0}


def split_samples(
    samples: Sequence[Sample],
    fingerprints: Sequence[np.ndarray],
    wanted: Mapping[str, float],
    seed: int,
) -> Split:
    """Give each part its share of the pictures, as `shares_of` gives them."""
    order = sorted(range(len(samples)), key=lambda i: samples[i].name)
    samples, fingerprints = [samples[i] for i in order], [fingerprints[i] for i in order]
    names, shares = list(wanted), np.array(list(wanted.values()))
    with_boxes = np.array([len(sample.truth) > 0 for sample in samples])
    # A part is usable with half of its share and at least one object.
    for similar in _STRICTNESS:
        groups = group_copies(fingerprints, similar)
        parts = _deal(samples, groups, shares, np.random.default_rng(check_seed(seed)))
        sizes = np.bincount(parts, minlength=len(names))
        boxed = np.bincount(parts, with_boxes, len(names))
        if boxed.all() and (sizes >= shares * len(samples) // 2).all():
            caveat = None if similar == SIMILAR else _ALIKE
            members = {name: np.flatnonzero(parts == i) for i, name in enumerate(names)}
            return Split({n: [samples[i] for i in at] for n, at in members.items()}, caveat)
    raise DataError(
        f"Too few different pictures with boxes ({len(set(groups[with_boxes]))}) to fill "
        f"{' and '.join(names)}. Label more pictures."
    )


_ALIKE = (
    "Most pictures look alike, so only the closest were kept on one side of the split. "
    "Scores will flatter the model on other scenes."
)


def _deal(
    samples: Sequence[Sample], groups: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The part of each picture. Groups with rare classes go first, each where it is most needed."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    background = len(samples[0].truth.classes)  # stratified like a class
    holds: list[list[int]] = [[] for _ in sizes]  # a class once for each picture that has it
    for sample, group in zip(samples, group_of, strict=True):
        holds[group] += set(sample.truth.labels.tolist()) or {background}
    totals = np.bincount(np.concatenate(holds), minlength=background + 1)
    rarest = [min(held, key=lambda label: (totals[label], label)) for held in holds]

    class_need, room = np.outer(shares, totals), shares * len(samples)
    has_class = np.zeros(class_need.shape, bool)
    part_of = np.zeros(len(sizes), int)
    # Large groups are placed while there is still room for them.
    large = np.where(sizes > room.min() / 2, sizes, 0)
    for group in np.lexsort((rng.random(len(sizes)), totals[rarest], -large)):
        label = rarest[group]
        fits = room >= sizes[group] - 0.5
        # Train gets a class first, then each other part; after that, by the share still unmet.
        need = np.where(has_class[:, label], class_need[:, label] / shares, np.inf)
        part = int(np.argmax(np.where(fits, need, -np.inf) if fits.any() else room))
        part_of[group] = part
        room[part] -= sizes[group]
        has_class[part, holds[group]] = True
        np.subtract.at(class_need[part], holds[group], 1)
    return part_of[group_of]
