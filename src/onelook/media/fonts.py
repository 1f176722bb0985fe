"""Finding a font that has the letters of a class name. None is shipped."""

import os
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_FOLDERS = (
    "$WINDIR/Fonts",
    "$LOCALAPPDATA/Microsoft/Windows/Fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
)
# Tried before the rest: plain faces with Simplified Chinese forms, on each system.
_PREFERRED = ("msyh.", "simhei", "pingfang", "hiragino sans gb", "notosanscjk-regular", "wqy-")


@lru_cache(maxsize=256)
def font_for(text: str, size: int) -> Font:
    """A font that can write `text`; failing that, the built-in one."""
    return _load(_file_for(frozenset(c for c in text if not c.isascii())), size)


@lru_cache(maxsize=64)
def _load(file: Path | None, size: int) -> Font:
    return ImageFont.load_default(size) if file is None else ImageFont.truetype(file, size)


@lru_cache(maxsize=4096)
def _file_for(letters: frozenset[str]) -> Path | None:
    if not letters:
        return None
    return next((f for f in _installed() if all(_has(f, c) for c in letters)), None)


@lru_cache(maxsize=65536)
def _has(file: Path, letter: str) -> bool:
    try:
        font = _load(file, 16)
        # A font draws every letter that it lacks alike, and U+FFFF is no letter.
        return bytes(font.getmask(letter)) != bytes(font.getmask("\uffff"))
    except OSError:  # a bitmap or damaged font
        return False


@cache
def _installed() -> list[Path]:
    folders = (Path(os.path.expanduser(os.path.expandvars(folder))) for folder in _FOLDERS)
    files = sorted(file for folder in folders for file in folder.rglob("*.[ot]t[fc]"))
    return sorted(files, key=lambda file: not file.name.lower().startswith(_PREFERRED))
