"""Which pictures train and which validate. Test pictures do neither, and are never opened."""

import logging
from dataclasses import dataclass

from onelook.core.errors import DataError
from onelook.data.copies import group_copies
from onelook.data.dataset import Dataset, Sample, spaced
from onelook.data.split import shares_of, split_samples, validation_share
from onelook.training.store import PictureStore

log = logging.getLogger("onelook")
_FEWEST, _ENOUGH = 32, 200  # validation pictures in a short run, of a slow and a quick network


@dataclass(frozen=True)
class Selection:
    train: list[Sample]
    val: list[Sample]
    source: str  # of the validation pictures, in words


def candidates(dataset: Dataset, val_split: str | None) -> Selection:
    """By the dataset's own splits. `val` is empty if a share of `train` has to be held out."""
    splits = dataset.splits
    train = dataset.training()
    val_split = val_split or ("val" if "val" in splits and train[0].split != "val" else None)
    val = dataset.split(val_split) if val_split else []
    if not set(train).isdisjoint(val):
        raise DataError(
            f"The split {val_split!r} holds the training pictures, so it cannot judge them. "
            "Add a train split, or name another as --val-split."
        )
    return Selection(train, val, f"the {val_split} split")


def affordable(chosen: Selection, budget: float | None, each: float) -> Selection:
    """Scoring thousands of pictures, or with a huge network, would use up a short budget.

    `each` is the seconds that one picture takes.
    """
    if budget is None:
        return chosen
    most = round(min(max(_ENOUGH, budget), max(_FEWEST, 0.04 * budget / each)))
    if len(chosen.val) <= most:
        return chosen
    return Selection(
        chosen.train, spaced(chosen.val, most), f"some of {chosen.source}, to save time"
    )


def as_before(dataset: Dataset, split: dict[str, dict[str, str]]) -> Selection:
    """Those of a run that goes on, in its order."""
    named = {sample.name: sample for sample in dataset.samples}
    train, val = (
        [named[name] for name in split[part] if name in named] for part in ("train", "val")
    )
    return Selection(train, val, "as before")


def settle(chosen: Selection, store: PictureStore, seed: int) -> Selection:
    """Leave out unreadable pictures, and hold some out if the dataset has no validation split."""
    for error in store.errors:
        log.warning("Skipped %s", error)
    train, val = ([s for s in part if s in store] for part in (chosen.train, chosen.val))
    if not any(len(sample.truth) for sample in train):
        raise DataError("No training picture with a box could be read. Copy the pictures again.")
    if any((~sample.truth.flag("crowd")).any() for sample in val):
        _warn_of_copies(train, val, store)
        return Selection(train, val, chosen.source)
    if chosen.val:
        log.warning("There is no box in %s, so it is not used.", chosen.source)
    fingerprints = [store.fingerprints[sample] for sample in train]
    split = split_samples(train, fingerprints, shares_of(validation_share(len(train)), 0), seed)
    if split.caveat:
        log.warning(split.caveat)
    return Selection(split.parts["train"], split.parts["val"], "held out from training")


def _warn_of_copies(train: list[Sample], val: list[Sample], store: PictureStore) -> None:
    # A group goes by its first picture, which is a training picture if it has one.
    groups = group_copies([store.fingerprints[sample] for sample in train + val])[len(train) :]
    leaks = [(s, train[g]) for s, g in zip(val, groups, strict=True) if g < len(train)]
    if leaks:
        log.warning(
            "The split leaks: %s of %d for validation have a copy or near-copy in training, "
            "such as %s and %s.",
            len(leaks),
            len(val),
            *(sample.name for sample in leaks[0]),
        )
