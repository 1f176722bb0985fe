"""Reading frames from a video file, a stream or a camera."""

import os
import time
from collections.abc import Iterator

import cv2
import numpy as np

from onelook.core.errors import OnelookError

_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".flv", ".mpg", ".ts")
_STREAMS = ("rtsp://", "rtmp://")


def is_live(source: str) -> bool:
    """A camera's index, or a stream's address."""
    return source.startswith(_STREAMS) or (source.isdecimal() and not os.path.exists(source))


def is_video(source: str) -> bool:
    return is_live(source) or (source.lower().endswith(_SUFFIXES) and os.path.isfile(source))


def frames(source: str, every: float) -> Iterator[tuple[float, np.ndarray]]:
    """The time in seconds and the upright RGB pixels of one frame in each `every` seconds."""
    live = is_live(source)
    capture = (
        cv2.VideoCapture(int(source)) if live and source.isdecimal() else cv2.VideoCapture(source)
    )
    started, due = time.monotonic(), 0.0
    try:
        while capture.grab():
            at = time.monotonic() - started if live else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if at + 1e-4 >= due and (frame := capture.retrieve()[1]) is not None:
                due = ((at + 1e-4) // every + 1) * every
                yield at, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    finally:
        capture.release()
    if not due:
        raise OnelookError(
            "it gave no frame; check that it plays, and that nothing else is using it"
        )
