"""A dataset in memory: the same whatever format it came from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import DataError
from onelook.core.units import count
from onelook.data.problems import Problem, summarise

SPLITS = ("train", "val", "test")
ONE_CLASS = ("object",)  # of a model that was trained with --single-class
SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training", "训练", "训练集"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "验证", "验证集"), "val"),
    **dict.fromkeys(("test", "testing", "测试", "测试集"), "test"),
}


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """One labelled picture. Without boxes, it is a background picture."""

    file: str
    name: str  # its path within the dataset, with forward slashes
    size: Size  # upright
    truth: Detections
    split: str | None = None
    id: int | str | None = None  # COCO's image id

    @property
    def path(self) -> Path:
        return Path(self.file)

    @property
    def stem(self) -> str:
        return self.name.rpartition("/")[2].rsplit(".", 1)[0]


@dataclass(frozen=True, eq=False)
class Dataset:
    root: Path
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]  # sorted by name
    formats: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    class_ids: Mapping[str, int] = field(default_factory=dict)  # COCO's category ids

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def splits(self) -> dict[str, int]:
        """The number of pictures in each split that the dataset itself defines."""
        sizes = Counter(sample.split for sample in self.samples)
        return {name: sizes[name] for name in SPLITS if sizes[name]}

    def by_split(self) -> dict[str | None, list[Sample]]:
        """The pictures of each split that has some; under None, those in no split."""
        groups = {name: [s for s in self.samples if s.split == name] for name in (*SPLITS, None)}
        return {name: samples for name, samples in groups.items() if samples}

    def split(self, name: str) -> list[Sample]:
        """The pictures of one split, or of `all`."""
        wanted = SPLIT_SPELLINGS.get(name.lower())
        samples = [s for s in self.samples if name == "all" or (wanted and s.split == wanted)]
        if not samples:
            has = ", ".join(self.splits) or "none"
            raise DataError(f"{self.root} has no split named {name!r}. Its splits: {has}.")
        return samples

    def training(self) -> list[Sample]:
        """The train split; without one, what no split claims, or else a lone val split."""
        groups = self.by_split()
        samples = groups.get("train") or groups.get(None) or groups.get("val", [])
        if not any(len(sample.truth) for sample in samples):
            raise DataError(
                f"{self.root} has no training picture with a box, and test pictures are never "
                "trained on. Put pictures in a train split."
            )
        return samples

    def as_one_class(self) -> "Dataset":
        def merged(truth: Detections) -> Detections:
            return replace(truth, labels=0 * truth.labels, classes=ONE_CLASS)

        samples = tuple(replace(sample, truth=merged(sample.truth)) for sample in self.samples)
        return replace(self, classes=ONE_CLASS, samples=samples, class_ids={})

    def require_boxes(self) -> None:
        if not any(len(sample.truth) for sample in self.samples):
            raise DataError(
                "\n".join([f"{self.root} has no usable box.", *summarise(self.problems)])
            )

    def tally(self) -> dict[str, int]:
        """Every box that was read is kept or dropped. Some of those kept were repaired."""
        kept = sum(len(sample.truth) for sample in self.samples)
        repaired = sum(p.boxes for p in self.problems if p.action == "repaired")
        dropped = sum(p.boxes for p in self.problems if p.action in ("dropped", "skipped"))
        return {"read": kept + dropped, "kept": kept, "repaired": repaired, "dropped": dropped}

    def headline(self) -> str:
        tally = self.tally()
        splits = ", ".join(f"{name} {size:,}" for name, size in self.splits.items())
        return (
            f"{self.root} ({', '.join(self.formats)}): {count(len(self), 'picture')}"
            f"{f' ({splits})' if splits else ''}, {count(len(self.classes), 'class')}; "
            f"{count(tally['read'], 'box')} read, {tally['repaired']:,} repaired, "
            f"{tally['dropped']:,} dropped"
        )

    def account(self) -> str:
        """In a few lines: what was read, and what became of the rest."""
        return "\n".join([self.headline(), *summarise(self.problems)])


def spaced(samples: list[Sample], most: int) -> list[Sample]:
    """At most so many, evenly from first to last."""
    taken = min(most, len(samples))
    return [samples[i * len(samples) // taken] for i in range(taken)]
