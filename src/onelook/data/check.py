"""Everything that is known of a dataset once each of its pictures has been opened."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from onelook.core.boxes import area, sides
from onelook.core.errors import PictureError
from onelook.core.parallel import ordered_map
from onelook.data.copies import fingerprint_file, group_copies
from onelook.data.dataset import Dataset, Sample
from onelook.data.problems import Problem
from onelook.media.pictures import attempt

Track = Callable[[Iterable[Any], int], Iterable[Any]]  # passes items on, showing progress
_IDENTICAL = 0.9999  # the cosine between fingerprints


def open_pictures(dataset: Dataset, track: Track | None = None) -> tuple[Dataset, list[np.ndarray]]:
    """The dataset without the pictures that cannot be decoded, and the others' fingerprints."""
    outcomes: Iterable[Any] = ordered_map(
        partial(attempt, fingerprint_file), (s.file for s in dataset.samples)
    )
    prints, problems = {}, list(dataset.problems)
    for outcome, sample in zip(
        track(outcomes, len(dataset)) if track else outcomes, dataset.samples, strict=True
    ):
        if isinstance(outcome, PictureError):
            lost = len(sample.truth)
            problems.append(
                Problem(sample.name, "unreadable-picture", "skipped", outcome.reason, None, lost)
            )
        else:
            prints[sample] = outcome
    return replace(dataset, samples=tuple(prints), problems=tuple(problems)), list(prints.values())


@dataclass(frozen=True, eq=False)
class Check:
    dataset: Dataset  # with every problem
    copies: list[list[Sample]]  # groups of copies and near-copies

    @cached_property
    def class_counts(self) -> dict[str, Counter[str | None]]:
        """For each class, its boxes in each split."""
        counts: dict[str, Counter[str | None]] = {name: Counter() for name in self.dataset.classes}
        for sample in self.dataset.samples:
            for name in sample.truth.names:
                counts[name][sample.split] += 1
        return counts

    @property
    def totals(self) -> dict[str, int]:
        return {name: counts.total() for name, counts in self.class_counts.items()}

    @cached_property
    def boxes(self) -> np.ndarray:
        return np.concatenate([np.zeros((0, 4)), *(s.truth.boxes for s in self.dataset.samples)])

    @property
    def sizes(self) -> dict[str, int]:
        """Boxes in each of COCO's bands, which part at 32² and 96² source pixels."""
        bands = np.bincount(np.digitize(area(self.boxes), [32**2, 96**2]), minlength=3)
        return dict(zip(("small", "medium", "large"), bands.tolist(), strict=True))

    @property
    def median_size(self) -> list[float]:
        return np.median(sides(self.boxes), axis=0).round(1).tolist() if len(self.boxes) else []

    @property
    def backgrounds(self) -> int:
        return sum(not len(sample.truth) for sample in self.dataset.samples)

    def to_json(self) -> dict[str, Any]:
        return {
            "formats": self.dataset.formats,
            "images": len(self.dataset),
            "backgrounds": self.backgrounds,
            "unlabelled": sum(problem.kind == "unlabelled" for problem in self.dataset.problems),
            "boxes": len(self.boxes),
            "account": self.dataset.tally(),
            "classes": self.totals,
            "splits": self.dataset.splits,
            "box_sizes": {**self.sizes, "median": self.median_size},
            "copies": [[sample.name for sample in group] for group in self.copies],
            "problems": [asdict(problem) for problem in self.dataset.problems],
        }


def check(dataset: Dataset, track: Track | None = None) -> Check:
    dataset, fingerprints = open_pictures(dataset, track)
    members = defaultdict(list)
    for sample, group in zip(dataset.samples, group_copies(fingerprints).tolist(), strict=True):
        members[group].append(sample)
    copies = [group for group in members.values() if len(group) > 1]
    prints = dict(zip(dataset.samples, fingerprints, strict=True))
    problems = [problem for group in copies for problem in _copy_problems(group, prints)]
    problems += _class_problems(Check(dataset, copies))
    return Check(replace(dataset, problems=(*dataset.problems, *problems)), copies)


def _copy_problems(group: Sequence[Sample], prints: dict[Sample, np.ndarray]) -> Iterator[Problem]:
    """Copies across splits, and exact copies anywhere. Near-copies within a split do no harm."""
    first = min(group, key=lambda sample: sample.split != "train")
    for sample in group:
        same = prints[sample] @ prints[first] >= _IDENTICAL
        what = f"{'a copy' if same else 'a near-copy'} of {first.name}"
        if sample.split != first.split:
            detail = (
                f"it is in {sample.split or 'no split'}, "
                f"but {what} in {first.split or 'no split'}, "
                "which flatters scores; `onelook data split` keeps them together"
            )
            yield Problem(sample.name, "leak", "noted", detail)
        elif same and sample is not first:
            yield Problem(sample.name, "copy", "noted", f"it is {what}")


def _class_problems(found: Check) -> Iterator[Problem]:
    splits = found.dataset.splits
    for name, counts in found.class_counts.items():
        lacking = [split for split in splits if not counts[split]]
        if counts and lacking and len(splits) > 1:
            so = "learnt" if "train" in lacking else "scored there"
            detail = f"{name!r} has no box in {' or '.join(lacking)}, so it cannot be {so}"
            yield Problem(".", "class-not-in-split", "noted", detail)
