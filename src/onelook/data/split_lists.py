"""A split saved as lists of pictures, with a file that leads back to their labels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from onelook.core.errors import DataError, check_version
from onelook.core.files import building, legible, write_json
from onelook.core.options import ReadOptions
from onelook.core.reading import parse_json, read_small_text
from onelook.data.dataset import SPLITS, Dataset, Sample
from onelook.data.folder import SPLIT_MARK
from onelook.data.given_splits import NO_SPLIT
from onelook.data.problems import Problem
from onelook.data.records import lines_of

VERSION = 1


@dataclass(frozen=True)
class SavedSplit:
    folder: Path
    data: Path
    options: dict[str, Any]  # that the dataset was read with
    prefix: str  # of the lists' paths: where the pictures' folder was then

    def apply(self, dataset: Dataset) -> Dataset:
        """The dataset in these splits instead of its own."""
        names, splits = {legible(sample.name) for sample in dataset.samples}, {}
        problems = [p for p in dataset.problems if p.kind not in ("two-splits", "no-split")]
        for split in SPLITS:
            file = self.folder / f"{split}.txt"
            for line in filter(None, file.read_text("utf-8-sig", "surrogateescape").splitlines()):
                name = line.replace("\\", "/").removeprefix(legible(self.prefix))
                splits[name] = split
                if name not in names:
                    detail = f"no labelled picture is named {line!r}"
                    problems.append(Problem(str(file), "listed-not-found", "skipped", detail))
        if names.isdisjoint(splits):  # or its test pictures would be trained on
            raise DataError(
                f"The lists in {self.folder} name no picture of {self.data}. "
                "Run `onelook data split` again."
            )
        problems += [
            Problem(n, "no-split", "noted", NO_SPLIT) for n in sorted(names - splits.keys())
        ]
        samples = tuple(replace(s, split=splits.get(legible(s.name))) for s in dataset.samples)
        return replace(dataset, samples=samples, problems=tuple(problems))


def write_split(
    parts: Mapping[str, Sequence[Sample]], out: Path, data: Path, reading: ReadOptions
) -> None:
    """`data` and `reading` are what the samples were loaded from, and how."""
    options = {name: str(value) for name, value in asdict(reading).items() if value}
    if earlier := read_split(data):
        data, options = earlier.data, earlier.options | options
    for name in ("images", "classes"):
        if name in options and os.path.exists(options[name]):
            options[name] = os.path.abspath(options[name])
    # Relative where it can be, so that the two folders can move together.
    same_drive = data.resolve().anchor == out.resolve().anchor
    way = Path(os.path.relpath(data.resolve(), out.resolve())) if same_drive else data.resolve()
    first = parts["train"][0]
    prefix = Path(os.path.abspath(first.file)).as_posix().removesuffix(first.name)
    with building(out) as folder:
        for split in SPLITS:
            paths = (os.path.abspath(sample.file) for sample in parts.get(split, ()))
            (folder / f"{split}.txt").write_bytes(
                lines_of(paths).encode("utf-8", "surrogateescape")
            )
        write_json(
            folder / SPLIT_MARK,
            {"version": VERSION, "data": way.as_posix(), "options": options, "prefix": prefix},
        )


def read_split(folder: Path) -> SavedSplit | None:
    """None for a folder that `write_split` did not make."""
    file = folder / SPLIT_MARK
    if not file.is_file():
        return None
    try:
        stored = parse_json(read_small_text(file))
        check_version(stored["version"], VERSION, file)
        data = (folder / stored["data"]).resolve()
        options: dict[str, Any] = {name: str(value) for name, value in stored["options"].items()}
        ReadOptions(**options)
        prefix = str(stored["prefix"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"{file} is damaged ({error}). Run `onelook data split` again.") from error
    if not data.exists() or (data / SPLIT_MARK).exists():
        raise DataError(
            f"{folder} splits {data}, which is no longer there. Correct `data` in {file}."
        )
    return SavedSplit(folder, data, options, prefix)
