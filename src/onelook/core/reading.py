"""Reading files that anyone may have made: bytes, text, JSON and YAML, each within its limits."""

import io
import json
import math
import os
import stat
from pathlib import Path
from typing import Any

import charset_normalizer

from onelook.core.errors import DataError, ModelError, OnelookError

MB = 1 << 20
SMALL = 8 * MB  # of a cfg, a list of names or the like
_YAML_LETTERS, _YAML_DEPTH, _YAML_VALUES = 2 * MB, 100, 500_000


def read_bytes(path: str | os.PathLike[str], most: int) -> bytes:
    """Raises a `DataError`, without the file's name, past `most` bytes."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device would never end
        raise DataError("not an ordinary file")
    if status.st_size > most:
        raise DataError(f"over {most // MB:,} MB, which is the limit for a file of its kind")
    with io.FileIO(path) as file:
        return file.readall()


def read_text(path: str | os.PathLike[str], encoding: str | None = None, most: int = SMALL) -> str:
    """Read UTF-8 or UTF-16, or else GBK or the named encoding."""
    data = read_bytes(path, most)
    # Left to choose among all encodings, the library misreads short Chinese files. Its sampling
    # for language is cut to the least, as only which of these can decode the file matters.
    choices = ["utf_8", "utf_16", encoding or "gb18030"]
    readings = charset_normalizer.from_bytes(
        data, 1, 8, threshold=math.inf, cp_isolation=choices, preemptive_behaviour=False
    )
    text = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if text is None:
        expected = encoding or "UTF-8, UTF-16 or GBK"
        raise DataError(f"the text is not {expected}; save it as UTF-8, or see --encoding")
    return str(text)


def read_small_text(path: Path) -> str:
    """Of a file that the user named. Its errors name the file."""
    if not path.is_file():
        raise OnelookError(f"{path}: no such file. Check the path.")
    try:
        return read_text(path)
    except DataError as error:
        raise OnelookError(f"{path}: {error}.") from error


def parse_json(text: str | bytes) -> Any:
    """Raises a `ValueError`, whatever is wrong."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_yaml(text: str) -> Any:
    """The same. Values stay text, so that `no`, `01` and `1e-3` are not what YAML guesses."""
    import yaml

    if len(text) > _YAML_LETTERS:
        raise ValueError(f"it is over {_YAML_LETTERS // MB} MB, which is the limit")
    # A few lines of aliases can stand for billions of values, so they are counted first.
    values, opened, sizes = 0, list[tuple[str | None, int]](), dict[str | None, int]()
    try:
        for event in yaml.parse(text, yaml.BaseLoader):
            values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, values))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = values - before
            if len(opened) > _YAML_DEPTH or values > _YAML_VALUES:
                raise ValueError(
                    f"it is past the limits: {_YAML_DEPTH} levels, and {_YAML_VALUES:,} values "
                    "with its aliases written out"
                )
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def refuse_pickle(path: Path) -> None:
    if path.suffix.lower() in (".pt", ".pth", ".pkl", ".ckpt", ".h5", ".hdf5", ".keras"):
        raise ModelError(
            f"{path} is another program's checkpoint. Opening one can run code, so onelook does "
            "not.\nIf that program can save Darknet files, give its .cfg and .weights. Otherwise "
            "train on the same labels, which takes minutes: onelook train DATA --time 5m"
        )
