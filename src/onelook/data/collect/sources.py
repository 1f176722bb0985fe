"""Where candidate pictures come from: files, lists of URLs, and frames."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from PIL import Image

from onelook.core.errors import DataError
from onelook.data.collect.web import Downloader
from onelook.data.document import Document
from onelook.media.pictures import encode, picture_bytes
from onelook.media.sources import find_pictures, is_address, is_camera, is_video, open_video, public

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


def open_source(source: str, downloader: Downloader, every: float) -> Iterator[Candidate]:
    """A source's pictures, fetched later. A source that is not there is an error at once."""
    if source.lower().startswith(_WEB):
        return iter([from_url(source, downloader)])
    if is_video(source) and (is_live(source) or os.path.isfile(source)):
        return _frames(source, every)
    if source.lower().endswith(".txt") and os.path.isfile(source):
        return (from_url(url, downloader) for url in _urls(source))
    files = find_pictures([source])
    return (
        Candidate(
            os.path.abspath(file), file.stem, partial(picture_bytes, file), stamp=_stamp(file)
        )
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


def is_live(source: str) -> bool:
    return is_camera(source) or (is_address(source) and not source.lower().startswith(_WEB))


def _frames(source: str, every: float) -> Iterator[Candidate]:
    video, live, due = open_video(source), is_live(source), 0.0
    name = f"{video.name} {time.strftime('%Y-%m-%d %H:%M:%S')}" if live else os.path.abspath(source)
    stem = time.strftime("camera-%Y%m%d-%H%M%S") if live else Path(source).stem
    for frame in video:
        if frame.seconds + 1e-4 >= due:
            due = ((frame.seconds + 1e-4) // every + 1) * every
            yield Candidate(
                f"{name}#t={frame.seconds:.3f}",
                f"{stem[:40]}-{round(frame.seconds * 1000):08}",
                partial(_jpeg, frame.pixels),
                stamp="" if live else _stamp(Path(source)),
            )


def _jpeg(pixels: np.ndarray) -> bytes:
    return encode(Image.fromarray(pixels), ".jpg", quality=95)
