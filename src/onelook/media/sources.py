"""Turning files, folders and globs into a list of pictures. Windows shells expand no globs."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from onelook.core.errors import OnelookError
from onelook.core.files import PathLike, walk, write_atomic
from onelook.media.pictures import is_picture

RESULTS_MARK = ".onelook-results"  # in a folder of drawn pictures, which are no input


def mark_as_results(folder: Path) -> None:
    write_atomic(folder / RESULTS_MARK, "onelook passes over this folder when it searches.\n")


def find_pictures(sources: Iterable[PathLike]) -> list[Path]:
    """Each picture once, in the order given. Folders are searched at every depth."""
    found: dict[str, Path] = {}
    for source in map(os.path.expanduser, sources):
        if os.path.isfile(source):
            paths = [source]
        elif os.path.isdir(source):
            paths = _inside(source)
        else:
            paths = _matching(source)
        if not paths:
            raise OnelookError(
                f"{source} holds no pictures. JPEG, PNG, BMP, WebP, TIFF and HEIC are read."
            )
        for path in paths:
            found.setdefault(os.path.abspath(path), Path(path))
    return list(found.values())


def _matching(pattern: str) -> list[str]:
    # Brackets in the name of a folder that exists are no pattern.
    base = next(parent for parent in (*Path(pattern).parents, Path()) if parent.is_dir())
    matches = sorted(glob.glob(os.path.relpath(pattern, base), root_dir=base, recursive=True))
    if not matches:
        raise OnelookError(f"{pattern}: no such file or folder. Check the path.")
    paths = [str(base / match) for match in matches if not _is_result(base, Path(match))]
    return [path for match in paths for path in _inside(match) or [match] if is_picture(path)]


def _is_result(base: Path, match: Path) -> bool:
    return any((base / step / RESULTS_MARK).exists() for step in (match, *match.parents[:-1]))


def _inside(folder: str) -> list[str]:
    return [
        os.path.join(parent, name)
        for parent, names in walk(folder, skip=[RESULTS_MARK])
        for name in names
        if is_picture(name)
    ]
