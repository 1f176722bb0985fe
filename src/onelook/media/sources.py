"""Turning files, folders and globs into pictures and videos. Windows shells expand no globs."""

import glob
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from onelook.core.errors import OnelookError
from onelook.core.extras import require_extra
from onelook.core.files import PathLike, walk, write_atomic
from onelook.media.pictures import is_picture

if TYPE_CHECKING:
    from onelook.media.video import Video

RESULTS_MARK = ".onelook-results"  # in a folder of drawn pictures, which are no input
_VIDEOS = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".flv", ".3gp", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264"),
)
_ADDRESS = re.compile(r"(rtsps?|rtmps?|https?|srt|tcp|udp)://", re.IGNORECASE)


def mark_as_results(folder: Path) -> None:
    write_atomic(folder / RESULTS_MARK, "onelook passes over this folder when it searches.\n")


def is_camera(source: str) -> bool:
    return source.isdecimal() and not os.path.exists(source)


def is_address(source: str) -> bool:
    return bool(_ADDRESS.match(source))


def is_live(source: str) -> bool:
    return is_camera(source) or is_address(source)


def is_video(source: str) -> bool:
    """A file, a camera's index or a stream's address."""
    return is_live(source) or source.lower().endswith(_VIDEOS)


def open_video(source: str) -> "Video":
    require_extra("Reading video", "video")
    from onelook.media.video import Video

    return Video(source)


def public(source: str) -> str:
    """Without the user name and password that an address may hold."""
    return re.sub(r"(?<=://)[^/]*@", "", source, count=1)


def find_pictures(sources: Iterable[PathLike]) -> list[Path]:
    """Each picture once, in the order given. Folders are searched at every depth."""
    return [Path(path) for path in _once(p for s in sources for p in _expand(s, is_picture))]


def find_sources(sources: Iterable[str]) -> list[str]:
    """The same with videos, cameras and streams."""

    def wanted(name: str) -> bool:
        return is_picture(name) or name.lower().endswith(_VIDEOS)

    found = []
    for source in sources:
        if is_address(source) and is_picture(source.partition("?")[0]):
            raise OnelookError(f"{public(source)} is a picture on the web. Download it first.")
        found += (
            [source] if is_live(source) else [str(Path(path)) for path in _expand(source, wanted)]
        )
    if any(map(is_video, found)):  # said before the pictures' work is done, not after
        require_extra("Reading video", "video")
    return _once(found)


def _once(paths: Iterable[str]) -> list[str]:
    found: dict[str, str] = {}
    for path in paths:
        found.setdefault(os.path.abspath(path), path)
    return list(found.values())


def _expand(given: PathLike, wanted: Callable[[str], bool]) -> list[str]:
    source = os.path.expanduser(given)
    if os.path.isfile(source):
        return [source]
    paths = _inside(source) if os.path.isdir(source) else _matching(source)
    if not (paths := [path for path in paths if wanted(os.path.basename(path))]):
        raise OnelookError(
            f"{source} holds no pictures. JPEG, PNG, BMP, WebP, TIFF and HEIC are read."
        )
    return paths


def _matching(pattern: str) -> list[str]:
    # Brackets in the name of a folder that exists are no pattern.
    base = next(parent for parent in (*Path(pattern).parents, Path()) if parent.is_dir())
    matches = sorted(glob.glob(os.path.relpath(pattern, base), root_dir=base, recursive=True))
    if not matches:
        raise OnelookError(f"{pattern}: no such file or folder. Check the path.")
    paths = [str(base / match) for match in matches if not _is_result(base, Path(match))]
    return [path for match in paths for path in _inside(match) or [match]]


def _is_result(base: Path, match: Path) -> bool:
    return any((base / step / RESULTS_MARK).exists() for step in (match, *match.parents[:-1]))


def _inside(folder: str) -> list[str]:
    return [
        os.path.join(parent, name)
        for parent, names in walk(folder, skip=[RESULTS_MARK])
        for name in names
    ]
