"""Finding the files that belong to a cfg or to weights: beside them, or as Darknet lays out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from onelook.core.errors import ModelError, OnelookError
from onelook.core.reading import read_small_text
from onelook.darknet.cfg import Cfg
from onelook.data.names import tidy

_WEIGHTS = re.compile(r"(.+?)(\.weights|\.backup|\.conv\.\d+)", re.IGNORECASE)
_SAVED = ("", "_best", "_final", "_last")  # what Darknet adds to a cfg's name, the best first


def is_cfg(path: Path) -> bool:
    return path.suffix.lower() == ".cfg"


def is_weights(path: Path) -> bool:
    return bool(_WEIGHTS.fullmatch(path.name))


def weights_of(cfg: Path) -> Path | None:
    names = [f"{cfg.stem}{saved}.weights" for saved in _SAVED]
    return _first(cfg, names, ("backup", "weights"))


def cfg_of(weights: Path) -> Path | None:
    stem = match[1] if (match := _WEIGHTS.fullmatch(weights.name)) else weights.stem
    plain = re.sub(r"_(best|final|last|ema|\d+)$", "", stem)
    return _first(weights, [f"{stem}.cfg", f"{plain}.cfg"], ("cfg",))


def named_in(cfg: Cfg, path: Path, key: str) -> Path | None:
    """The file that a head's `tree` or `map` names. The path is often another computer's."""
    written = cfg.head.text(key).replace("\\", "/")
    name = written.rpartition("/")[2]
    if name == "".join(f"{path.stem}.{key}".split()):  # a cfg's values lose their spaces
        name = f"{path.stem}.{key}"
    if not name.lower().endswith(f".{key}"):  # or a stranger's cfg could have any file read
        return None
    way = PureWindowsPath(written)
    return _first(path, [name] if way.anchor or ".." in way.parts else [name, written], ("data",))


def names_near(path: Path, classes: int) -> tuple[str, ...] | None:
    """The class list that belongs to a model file: of its name, or the only one of that length."""
    for folder in _folders(path, ("data", "cfg")):
        fitting = {}
        for file in sorted(folder.iterdir()):
            if file.suffix.lower() == ".names" or file.name.lower().endswith("classes.txt"):
                with suppress(OnelookError, OSError):
                    fitting[file] = read_names(file, classes)
        own = [names for file, names in fitting.items() if file.stem.lower() == path.stem.lower()]
        if not own and len(set(fitting.values())) > 1:
            raise ModelError(
                f"{' and '.join(map(str, fitting))} each have {classes} names, and they differ. "
                "Say which belongs to the model with --names."
            )
        if fitting:
            return (own or list(fitting.values()))[0]
    return None


def read_names(path: Path, classes: int) -> tuple[str, ...]:
    names = tuple(filter(None, map(tidy, read_small_text(path).splitlines())))
    if len(names) != classes:
        raise ModelError(
            f"{path} has {len(names)} names, but the model has {classes} classes. "
            "Give --names the list that it was trained with."
        )
    return names


def _first(path: Path, names: list[str], usual: tuple[str, ...]) -> Path | None:
    for folder in _folders(path, usual):
        present = {file.name.lower(): file for file in folder.iterdir()}
        for name in names:
            if (file := present.get(name.lower(), folder / name)).is_file():
                return file
    return None


def _folders(path: Path, usual: tuple[str, ...]) -> Iterator[Path]:
    """The file's own folder and its usual subfolders; from such a subfolder, also those above."""
    here = path.absolute().parent
    roots = [here, here.parent] if here.name in ("cfg", "backup", "weights", "data") else [here]
    return (f for root in roots for f in (root, *(root / name for name in usual)) if f.is_dir())
