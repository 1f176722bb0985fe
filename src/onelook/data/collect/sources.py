"""Where candidate pictures come from: files, lists of URLs, and frames."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from PIL import Image

from onelook.core.errors import DataError, OnelookError
from onelook.data.collect.web import Downloader
from onelook.data.document import Document
from onelook.media import video
from onelook.media.pictures import encode
from onelook.media.sources import find_pictures

_WEB = ("http://", "https://")


@dataclass(frozen=True)
class Candidate:
    source: str  # says where it is from, and identifies it when a collection is continued
    stem: str
    fetch: Callable[[], bytes]
    credit: Mapping[str, str | None] = field(default_factory=dict)  # licence, creator, page
    stamp: str = ""  # of a local file, as a memory card reuses its names


def from_url(url: str, downloader: Downloader, **credit: str | None) -> Candidate:
    stem = Path(unquote(url.partition("?")[0].rpartition("/")[2])).stem
    return Candidate(public(url), stem, partial(downloader.get, url), credit)


def public(source: str) -> str:
    """Without the user name and password that an address may hold."""
    return re.sub(r"(?<=://)[^/]*@", "", source, count=1)


def open_source(source: str, downloader: Downloader, every: float) -> Iterator[Candidate]:
    """A source's pictures, fetched later. A source that is not there is an error at once."""
    if source.lower().startswith(_WEB):
        return iter([from_url(source, downloader)])
    if video.is_video(source):
        return _frames(source, every)
    if source.lower().endswith(".txt") and os.path.isfile(source):
        return (from_url(url, downloader) for url in _urls(source))
    files = find_pictures([source])
    return (
        Candidate(os.path.abspath(file), file.stem, file.read_bytes, stamp=_stamp(file))
        for file in files
    )


def _stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


def _urls(file: str) -> list[str]:
    try:
        lines = [(n, s) for n, s in Document.at(file).lines if not s.startswith("#")]
        for number, line in lines:
            if not line.lower().startswith(_WEB):
                raise DataError(f"line {number} is no http or https address; write one a line")
    except DataError as error:
        raise DataError(f"{file}: {error}") from error
    return [line for _, line in lines]


def _frames(source: str, every: float) -> Iterator[Candidate]:
    live = video.is_live(source)
    name = (
        f"{public(source)} {time.strftime('%Y-%m-%d %H:%M:%S')}"
        if live
        else os.path.abspath(source)
    )
    stem = time.strftime("camera-%Y%m%d-%H%M%S") if live else Path(source).stem
    try:
        for seconds, pixels in video.frames(source, every):
            yield Candidate(
                f"{name}#t={seconds:.3f}",
                f"{stem[:40]}-{round(seconds * 1000):08}",
                partial(_jpeg, pixels),
                stamp="" if live else _stamp(Path(source)),
            )
    except OnelookError as error:
        raise OnelookError(f"{public(source)}: {error}") from error


def _jpeg(pixels: np.ndarray) -> bytes:
    return encode(Image.fromarray(pixels), ".jpg", quality=95)
