"""What the names of files and folders say about a dataset's layout."""

import re
from functools import lru_cache

from onelook.data.dataset import SPLIT_SPELLINGS
from onelook.media.pictures import SUFFIXES

DEEPEST = 64  # folders of a written path that are looked at, from its end
# Words in a folder's name that say what kind of file it holds.
_KIND_FOLDER = re.compile(
    r"(jpe?g|png)?(images?|imgs?|pics?|pictures?|photos?)|jpe?gs?|pngs?|图片|图像"
    r"|labels?|annotations?|annots?|anns?|xmls?|txts?|jsons?|标签|标注|\.{0,2}"
)
_STRAY_LETTERS = re.compile(r"[\0-\u07ff]+")  # those that two bytes of UTF-8 can be
# As in `café` and `90°`, or a name all in plain Greek or Russian.
_REAL_LETTERS = re.compile(r"[a-zA-Z][^\0-\x7f]|[^\0-\x7f][a-zA-Z]|\d°|^[\0-\x7fΑ-ωА-я]+$")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def split_in(name: str) -> str | None:
    """The split that an index file's name mentions: `2007_train.txt`, `instances_val2017.json`."""
    named = {SPLIT_SPELLINGS.get(word) for word in _NOT_LETTERS.split(name.lower())} - {None}
    return named.pop() if len(named) == 1 else None


@lru_cache(maxsize=65536)
def split_of_folder(folder: str) -> str | None:
    """The split that a relative folder stands for: `images/val2017`, not `train_station`."""
    for part in reversed(place(folder)):
        words = re.sub(r"(19|20)\d\d|(data)?set|data|obj", "", part).split()
        if len(words) == 1 and words[0] in SPLIT_SPELLINGS:
            return SPLIT_SPELLINGS[words[0]]
    return None


@lru_cache(maxsize=65536)
def place(folder: str) -> tuple[str, ...]:
    """A folder's parts without words like `images` and `labels`: the same for both partners."""
    steps = (re.split(r"[-_ ]", step) for step in tidy(folder).lower().split("/")[-DEEPEST:])
    kept = (" ".join(word for word in words if not _KIND_FOLDER.fullmatch(word)) for words in steps)
    return tuple(filter(None, kept))


@lru_cache(maxsize=65536)
def tidy(name: str) -> str:
    """A class or picture name without spaces around it, and in the letters that were meant.

    In GBK, 猫 and 图片 happen to be valid UTF-8, and so arrive as `è` and `ͼƬ`.
    """
    name = name.replace("\N{NO-BREAK SPACE}", " ").strip()
    if name.isascii() or not _STRAY_LETTERS.fullmatch(name) or _REAL_LETTERS.search(name):
        return name
    chinese = name.encode().decode("gb2312", "replace")
    return chinese if all(c.isascii() or "一" <= c <= "龥" for c in chinese) else name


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
