"""Reading text in any usual encoding, and writing without losing anything."""

import errno
import hashlib
import io
import itertools
import json
import math
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer

from onelook.core.errors import DataError, ModelError, OnelookError

PathLike = str | os.PathLike[str]
_SMALL = 8 << 20  # bytes


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Read UTF-8 or UTF-16, or else GBK or the named encoding."""
    with io.FileIO(path) as file:
        data = file.readall()
    # Left to choose among all encodings, the library misreads short Chinese files. Its sampling
    # for language is cut to the least, as only which of these can decode the file matters.
    choices = ["utf_8", "utf_16", encoding or "gb18030"]
    readings = charset_normalizer.from_bytes(
        data, 1, 8, threshold=math.inf, cp_isolation=choices, preemptive_behaviour=False
    )
    text = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if text is None:
        expected = encoding or "UTF-8, UTF-16 or GBK"
        raise DataError(f"the text is not {expected}; name its encoding with --encoding")
    return str(text)


def read_small_text(path: Path) -> str:
    """A cfg, a list of names or the like. Its errors name the file."""
    if not path.is_file():
        raise OnelookError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > _SMALL:
        raise OnelookError(f"{path} is over {_SMALL >> 20} MB, which no file of its kind is.")
    try:
        return read_text(path)
    except DataError as error:
        raise OnelookError(f"{path} is not text in UTF-8, UTF-16 or GBK.") from error


def sha256(content: Path | bytes) -> str:
    with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_pickle(path: Path) -> None:
    if path.suffix.lower() in (".pt", ".pth", ".pkl", ".ckpt", ".h5", ".hdf5", ".keras"):
        raise ModelError(
            f"{path} is another program's checkpoint. Opening one can run code, so onelook does "
            "not.\nIf that program can save Darknet files, give its .cfg and .weights. Otherwise "
            "train on the same labels, which takes minutes: onelook train DATA --time 5m"
        )


def cache_folder(name: str) -> Path:
    """For what can be downloaded or made again."""
    import platformdirs

    root = os.environ.get("ONELOOK_CACHE") or platformdirs.user_cache_dir("onelook", False)
    return Path(root).expanduser() / name


def write_atomic(path: Path, content: bytes | str, durable: bool = False) -> None:
    """Write all of `content` or, if interrupted, leave `path` as it was. Text is UTF-8.

    With `durable` that holds through a power cut too, at the cost of waiting for the disk.
    """
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content.encode("utf-8", "replace") if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, keep_part: bool = False) -> Iterator[Path]:
    """A hidden file to write, which then takes the place of `path`.

    `keep_part` is for a writer that leaves a sound file even when it is stopped early.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield partial
        keep_part = True
    except OSError as error:
        keep_part = keep_part and error.errno != errno.ENOSPC  # which leaves nothing sound
        raise
    finally:
        try:
            if keep_part and partial.exists():
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_atomic(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def numbered(path: Path, suffix: str = "") -> Iterator[Path]:
    """`name`, `name-2`, `name-3` and so on, each followed by `suffix`."""
    yield path.with_name(path.name + suffix)
    for number in itertools.count(2):
        yield path.with_name(f"{path.name}-{number}{suffix}")


def fresh_folder(chosen: PathLike | None, default_name: str) -> Path:
    """Where results can go without overwriting any: `chosen`, or a new folder under `runs`."""
    if chosen is None:
        return next(p for p in numbered(Path("runs", default_name)) if not p.exists())
    folder = Path(chosen)
    if folder.exists() and (
        not folder.is_dir() or any(p.suffix != ".partial" for p in folder.iterdir())
    ):
        raise OnelookError(
            f"{folder} already exists, and nothing in it is overwritten. "
            "Give --out a new or empty folder."
        )
    return folder


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A hidden folder to fill, which becomes the new or empty `folder` only once it is whole."""
    target = fresh_folder(folder, "").resolve()
    staging = target.with_name(f".{secrets.token_hex(6)}.partial")
    staging.mkdir(parents=True)
    try:
        yield staging
        if fresh_folder(target, "").exists():  # a shell may be standing in it, so it stays
            for child in staging.iterdir():
                child.rename(target / child.name)
        else:
            staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def refuse_inside(out: Path, source: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise OnelookError(
            f"{out} lies inside {source}, whose pictures would then be there twice. "
            "Give --out a folder beside it."
        )


def walk(folder: PathLike, skip: Collection[str] = ()) -> Iterator[tuple[str, list[str]]]:
    """Each folder from this one down with its file names, sorted, without system litter.

    Links are followed once. Subfolders that hold a file named in `skip` are passed over.
    """
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (seen and any(mark in names for mark in skip)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
            # A link back up would pull in everything beside the folder.
            and not Path(real).is_relative_to(os.path.realpath(os.path.join(parent, name)))
        )
        yield parent, sorted(name for name in names if not name.startswith("."))
