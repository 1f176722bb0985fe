"""Finding files and places for results, and writing without losing anything."""

import errno
import hashlib
import io
import itertools
import json
import os
import re
import secrets
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onelook.core.errors import OnelookError

PathLike = str | os.PathLike[str]
# For the bytes of a file's name that are no letters, as from a Chinese zip unpacked on Linux.
# JSON reads such an escape back, so the name still finds its file.
ESCAPED = "backslashreplace"
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # Windows' own names


def sha256(content: Path | bytes) -> str:
    with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
        file.write(content.encode("utf-8", ESCAPED) if isinstance(content, str) else content)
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


def legible(name: str) -> str:
    """Under an ASCII locale, a file's name arrives as the escaped bytes of its UTF-8."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def file_name(text: str) -> str:
    """A class's or a model's name as that of a file, on any system."""
    code = sys.getfilesystemencoding()  # that of a legacy locale lacks some letters
    text = text.encode(code, ESCAPED).decode(code)
    plain = re.sub(r'[\0-\x1f<>:"/\\|?*]', "_", text)[:60].strip(". ") or "_"
    return f"_{plain}" if _DEVICES.fullmatch(plain) else plain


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
