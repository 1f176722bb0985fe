"""What the names of files and folders say about a dataset's layout."""

import re
from functools import lru_cache

from onelook.data.dataset import SPLIT_SPELLINGS
from onelook.media.pictures import SUFFIXES

# Folders that say what kind of file they hold, and so differ between a picture and its label.
_KIND_FOLDER = re.compile(
    r"(jpe?g|png)?(images?|imgs?|pics?|pictures?|photos?)|jpe?gs?|pngs?|图片|图像"
    r"|labels?|annotations?|annots?|anns?|xmls?|txts?|jsons?|标签|标注|\.{0,2}"
)
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def split_in(name: str) -> str | None:
    """The split that an index file's name mentions: `2007_train.txt`, `instances_val2017.json`."""
    named = {SPLIT_SPELLINGS.get(word) for word in _NOT_LETTERS.split(name.lower())} - {None}
    return named.pop() if len(named) == 1 else None


@lru_cache(maxsize=65536)
def split_of_folder(folder: str) -> str | None:
    """The split that a relative folder stands for: `images/val2017`, but not `train_station`."""
    for part in reversed(folder.lower().split("/")):
        words = [word for word in _NOT_LETTERS.split(part) if not _KIND_FOLDER.fullmatch(word)]
        rest = [word for word in words if word not in ("set", "data", "dataset", "obj")]
        if len(rest) == 1 and rest[0] in SPLIT_SPELLINGS:
            return SPLIT_SPELLINGS[rest[0]]
    return None


@lru_cache(maxsize=65536)
def place(folder: str) -> tuple[str, ...]:
    """A folder's parts without those like `images` and `labels`: the same for both partners."""
    return tuple(part for part in folder.lower().split("/") if not _KIND_FOLDER.fullmatch(part))


def own_name(stem: str, written: str) -> str:
    """A label file's picture. The name written in it only tells `a.jpg` from `a.png`."""
    _, written_stem, suffix = parts(written.strip())
    return stem + suffix if written_stem == stem else stem


def parts(path: str) -> tuple[str, str, str]:
    """The folder, stem and picture suffix of a path written on any system."""
    folder, _, name = path.replace("\\", "/").rpartition("/")
    stem, dot, suffix = name.rpartition(".")
    if dot + suffix.lower() in SUFFIXES:
        return folder, stem, dot + suffix
    return folder, name, ""
