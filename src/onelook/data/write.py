"""Writing a dataset in any writable format, with an account of what the format cannot hold."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from onelook.core.errors import DataError, unknown
from onelook.core.files import building, numbered, refuse_inside
from onelook.core.parallel import ordered_map
from onelook.core.units import count
from onelook.data.class_lists import may_be_class_list
from onelook.data.dataset import Dataset, Sample
from onelook.data.formats import FORMATS
from onelook.data.records import Writer
from onelook.media.pictures import encode, read_picture

# Kinds that labelImg and other trainers open. They are copied byte for byte; the rest become PNG.
_PORTABLE = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_PHOTOS = (".heic", ".heif", ".avif", ".jfif", ".jpe")  # or JPEG, if they are lossy already


def writer(name: str) -> Writer:
    writers = {f.name: f.writer for f in FORMATS if f.writer}
    if name not in writers:
        raise unknown("format", name, writers)
    return writers[name]


def convert(dataset: Dataset, to: str, out: Path) -> list[str]:
    """Write the labels and a copy of each picture in a new folder. Says what was lost."""
    target = writer(to)
    refuse_inside(out, dataset.root)
    notes = list(_losses(dataset, to, target))
    placed = list(_place(dataset, target))
    if "crowd" not in target.holds and "difficult" not in target.holds:  # one object it is not
        placed = [replace(s, truth=s.truth[~s.truth.flag("crowd")]) for s in placed]
    pairs = list(zip(dataset.samples, placed, strict=True))
    with building(out) as folder:
        write_labels(replace(dataset, samples=tuple(placed)), target, folder)
        list(ordered_map(lambda pair: _copy(pair[0].path, folder / pair[1].name), pairs))
    if changed := [(a, b) for a, b in pairs if a.path.name != b.name.rpartition("/")[2]]:
        notes.append(
            f"Renamed to be unique, or saved as a common kind: {count(len(changed), 'picture')}, "
            f"such as {changed[0][0].name} as {changed[0][1].name}."
        )
    return notes


def write_labels(dataset: Dataset, target: Writer, folder: Path) -> None:
    """Fill a folder that is being built. Each sample's name is its picture's place in it."""
    for name in (*dataset.classes, *(sample.name for sample in dataset.samples)):
        if not "".join(name.split()).isprintable() or len(name.splitlines()) != 1:
            raise DataError(
                f"The name {name!r} holds a character that label files cannot. Rename it."
            )
    for split in dataset.by_split():
        (folder / target.pictures(split)).mkdir(parents=True, exist_ok=True)
    for name, text in target.files(dataset):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def _place(dataset: Dataset, target: Writer) -> Iterator[Sample]:
    """The samples under their new names. Stems are unique, as labels are paired by them."""
    choices: dict[str, Iterator[Path]] = {}
    taken = set()
    for sample in dataset.samples:
        suffix = PurePosixPath(sample.name).suffix.lower()
        suffix = suffix if suffix in _PORTABLE else ".jpg" if suffix in _PHOTOS else ".png"
        stem = sample.stem.strip().replace("\\", "_") or "picture"
        names = (p.name for p in choices.setdefault(stem.lower(), numbered(Path(stem))))
        stem = next(
            n for n in names if n.lower() not in taken and not may_be_class_list(f"{n}.txt")
        )
        taken.add(stem.lower())
        yield replace(sample, name=f"{target.pictures(sample.split)}/{stem}{suffix}")


def _copy(source: Path, destination: Path) -> None:
    if source.suffix.lower() == destination.suffix:
        shutil.copyfile(source, destination)
    else:
        image = Image.fromarray(read_picture(source).pixels)
        destination.write_bytes(encode(image, destination.suffix, quality=95))


def _losses(dataset: Dataset, name: str, target: Writer) -> Iterator[str]:
    truths = [sample.truth for sample in dataset.samples]
    crowds = "" if "difficult" in target.holds else ", so they are left out"
    boxes = {
        "difficult": (sum(t.flag("difficult").sum() for t in truths), "the difficult flag", ""),
        "crowd": (sum(t.flag("crowd").sum() for t in truths), "the crowd flag", crowds),
        "area": (
            sum((~np.isnan(t.areas)).sum() for t in truths if t.areas is not None),
            "COCO's object area",
            "",
        ),
        "fractions": (
            sum((abs(t.boxes - t.boxes.round()) > 0.01).any(1).sum() for t in truths),
            "the fractions of a pixel",
            ", so they are rounded",
        ),
    }
    for feature, (number, what, so) in boxes.items():
        if number and feature not in target.holds:
            yield f"{name} cannot hold {what} of {count(int(number), 'box')}{so}."
    if dataset.class_ids and "ids" not in target.holds:
        yield f"{name} cannot hold COCO's category and image ids."
    if caveat := target.caveat(dataset):
        yield caveat
