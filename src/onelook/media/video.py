"""Reading frames from a video file, a stream or a camera."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from onelook.core.errors import PictureError
from onelook.media.sources import is_address, is_camera, public

log = logging.getLogger("onelook")
PATIENCE = 30.0  # seconds without a frame, after which a stream has ended
_TIMEOUT = 5.0  # seconds, for a stream to open or to send more
_CAMERAS = {"win32": "dshow", "darwin": "avfoundation"}
_FILE_KINDS = "mov,avi,matroska,asf,flv,mpeg,mpegts,ogg,h264,hevc,mpegvideo,m4v"
_own = threading.local()


@dataclass(frozen=True, eq=False)
class Frame:
    number: int  # from 0. A live source leaves out those that went stale
    seconds: float  # from the start
    duration: float
    decoded: av.VideoFrame

    @cached_property
    def pixels(self) -> np.ndarray:
        """(H, W, 3) RGB, upright. Made when first asked for, by the thread that asks."""
        # Setting a converter up costs more than a frame does, so each thread keeps one.
        converter = _own.__dict__.setdefault("converter", VideoReformatter())
        rgb = converter.reformat(self.decoded, format="rgb24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(rgb, round(self.decoded.rotation / 90)))


class Video:
    """Iterate over it once. Opening it raises a `PictureError` if it cannot be played."""

    def __init__(self, source: str) -> None:
        self.source, self.name = source, _name(source)
        self._container = open_container(source)
        stream = self._container.streams.video[0]
        # An address with a length is a file on the web, of which no frame is to be lost.
        self.live = is_camera(source) or (is_address(source) and not self._container.duration)
        self.rate = float(stream.average_rate or stream.guessed_rate or 25)
        self.pixel_shape = stream.sample_aspect_ratio
        self.start = (self._container.start_time or 0) / av.time_base
        self.expected = stream.frames or None
        self.read, self.damaged, self.ended = 0, False, False

    def __iter__(self) -> Generator[Frame]:
        yield from self._freshest() if self.live else self._all()
        if not self.read:
            raise PictureError(self.name, "it gave no frame; check that it plays and is not in use")

    def _all(self) -> Iterator[Frame]:
        end, zero = 0.0, self.start
        by_arrival = self._container.format.name == "avi"  # which records no times of showing
        with self._container as container:
            for decoded in self._decoded(container):
                tick = decoded.dts if by_arrival else decoded.pts
                at = zero + end if tick is None else float(tick * (decoded.time_base or 0))
                if at - zero < end - 0.5 or (by_arrival and not self.read):
                    zero = at - end  # the clock starts again where two recordings were joined
                own = float(decoded.duration * (decoded.time_base or 0))
                frame = Frame(self.read, max(at - zero, 0), own or 1 / self.rate, decoded)
                self.read, end = self.read + 1, frame.seconds + frame.duration
                yield frame
        # A file that is cut short may simply end. An edit list may hide a few frames rightly.
        short = self.expected and end < 0.95 * self.expected / self.rate - 1
        self.damaged, self.ended = self.damaged or bool(short), True

    def _decoded(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        """Past any damage, for as long as there is more."""
        stream = container.streams.video[0]
        # Decoding several frames at once delays each, and hides errors.
        stream.codec_context.thread_type = "SLICE"
        try:
            for packet in container.demux(stream):
                try:
                    yield from packet.decode()
                except av.InvalidDataError:
                    self.damaged = True
        except (av.FFmpegError, OSError):
            self.damaged = True

    def _freshest(self) -> Iterator[Frame]:
        """A thread keeps up with the source, and whoever asks gets its latest frame."""
        latest, stop = queue.Queue[Frame](1), threading.Event()

        def keep_up() -> None:
            with closing(self._endless(stop)) as frames:
                for frame in frames:
                    with suppress(queue.Empty):
                        latest.get_nowait()
                    latest.put(frame)

        reader = threading.Thread(target=keep_up, daemon=True)
        reader.start()
        try:
            while reader.is_alive() or not latest.empty():
                with suppress(queue.Empty):
                    yield latest.get(timeout=0.1)
        finally:
            stop.set()
            reader.join(1)  # so that a camera is free again

    def _endless(self, stop: threading.Event) -> Generator[Frame]:
        container: InputContainer | None = self._container
        started = heard = time.monotonic()
        while time.monotonic() - heard < PATIENCE:
            if container:
                with container:
                    for decoded in self._decoded(container):
                        if stop.is_set():
                            return
                        heard = time.monotonic()
                        started = started if self.read else heard
                        self.read += 1
                        yield Frame(self.read - 1, heard - started, 1 / self.rate, decoded)
                log.warning("%s broke off. Reconnecting.", self.name)
            if stop.wait(0.5):
                return
            container = None
            with suppress(PictureError):
                container = open_container(self.source)
        log.warning("%s has been silent for %.0f s, so it has ended.", self.name, PATIENCE)


def open_container(source: str) -> InputContainer:
    try:
        if is_camera(source):
            kind = _CAMERAS.get(sys.platform, "v4l2")
            options = {"framerate": "30"} if kind == "avfoundation" else {}
            container = av.open(_camera(int(source), kind), format=kind, options=options)
        elif is_address(source):
            options = {"rtsp_transport": "tcp", "analyzeduration": "500000", "tls_verify": "1"}
            container = av.open(source, options=options, timeout=_TIMEOUT)
        else:  # a playlist under a video's name must not reach the network or other files
            options = {"protocol_whitelist": "file", "format_whitelist": _FILE_KINDS}
            container = av.open(f"file:{os.path.abspath(source)}", options=options)
    except (av.FFmpegError, OSError) as error:
        remedy = "check that it plays and is not in use"
        raise PictureError(
            _name(source), f"cannot be opened ({error.strerror}); {remedy}"
        ) from None
    if not container.streams.video:
        container.close()
        raise PictureError(_name(source), "it holds no video")
    return container


def _camera(index: int, kind: str) -> str:
    if kind != "dshow":
        return f"/dev/video{index}" if kind == "v4l2" else f"{index}:none"
    cameras = [d for d in av.enumerate_input_devices(kind) if "video" in d.media_types]
    if index >= len(cameras):
        raise PictureError(f"camera {index}", f"there are {len(cameras)}, counted from 0")
    return f"video={cameras[index].name}"


def _name(source: str) -> str:
    """An address may hold a secret in its query too."""
    return public(source).partition("?")[0] if is_address(source) else source
