"""Saving frames as H.264 in an MP4 that browsers play, with the source's timing and sound."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import SupportsFloat

import av
import cv2
import numpy as np
from av.container import OutputContainer

from onelook.core.files import replacing
from onelook.media.video import Frame, Video, open_container

_TICK = Fraction(1, 90_000)  # seconds
_BT601, _LIMITED = 6, 1  # FFmpeg's numbers for a matrix and a range, which players must be told


def encodable(pixels: np.ndarray) -> av.VideoFrame:
    """In BT.601. OpenCV converts ten times as fast as FFmpeg does here."""
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:  # browsers play only 4:2:0, which needs even sides
        pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    planes: np.ndarray = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
    return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")


@contextmanager
def writing_video(path: Path, video: Video) -> Iterator[Callable[[Frame, av.VideoFrame], None]]:
    """However the writing ends, the file then plays what was written."""
    with (
        replacing(path, keep_part=True) as partial,
        av.open(f"file:{partial}", "w", "mp4", {"movflags": "+faststart"}) as container,
        ExitStack() as stack,
    ):
        writer = _Writer(container, video, stack)
        try:
            yield writer.write
        finally:
            writer.finish()


class _Writer:
    def __init__(self, container: OutputContainer, video: Video, stack: ExitStack) -> None:
        self._container, self._video = container, video
        rate = Fraction(video.rate).limit_denominator(1001)
        # The quickest preset: on a laptop the others would take longer than the detection.
        self._stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "23"})
        self._codec = self._stream.codec_context
        self._stream.time_base = self._codec.time_base = _TICK
        self._codec.colorspace = _BT601
        self._codec.color_range = _LIMITED
        self._codec.thread_type = "FRAME"
        self._sound = iter(()) if video.live else _sound(container, video, stack)
        self._durations: dict[int, int] = {}  # of the frames that the encoder still holds
        self._last, self._end, self._heard = -1, 0.0, 0.0

    def write(self, frame: Frame, picture: av.VideoFrame) -> None:
        if self._last < 0:
            self._codec.width, self._codec.height = picture.width, picture.height
            if shape := self._video.pixel_shape:
                turned = round(frame.decoded.rotation / 90) % 2
                self._codec.sample_aspect_ratio = 1 / shape if turned else shape
        picture.pts = self._last = max(self._last + 1, round(frame.seconds / _TICK))
        picture.time_base, self._end = _TICK, frame.seconds + frame.duration
        self._durations[self._last] = round(frame.duration / _TICK)
        self._mux(picture)
        self._sound_until(self._end)

    def finish(self) -> None:
        if self._last >= 0:
            self._mux(None)
            self._sound_until(float("inf") if self._video.ended else self._end)

    def _mux(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self._container.mux(packet)

    def _sound_until(self, seconds: float) -> None:
        while self._heard < seconds and (packet := next(self._sound, None)):
            self._heard = float((packet.pts or 0) * packet.time_base)
            self._container.mux(packet)


def _sound(container: OutputContainer, video: Video, stack: ExitStack) -> Iterator[av.Packet]:
    """Add a stream for the source's sound, and give its packets: copied if browsers play them."""
    source = stack.enter_context(open_container(video.source))
    track = next(iter(source.streams.audio), None)
    if not track or not track.codec_context:
        return iter(())

    zero, last, end = video.start, -math.inf, 0.0

    def onward(tick: int, duration: int | None, unit: SupportsFloat) -> int:
        """From the video's start, and never backwards: two recordings may have been joined."""
        nonlocal zero, last, end
        base = float(unit)  # seconds a tick
        if tick * base - zero <= last:
            zero = tick * base - end
        last = tick * base - zero
        end = last + (duration or 1) * base
        return round(last / base)

    def copied() -> Iterator[av.Packet]:
        with suppress(av.FFmpegError):  # past any damage, the picture goes on in silence
            for packet in source.demux(track):
                if packet.pts is not None:
                    packet.pts = packet.dts = onward(packet.pts, packet.duration, packet.time_base)
                    packet.stream = stream
                    yield packet

    def converted() -> Iterator[av.Packet]:
        with suppress(av.FFmpegError):
            for sound in source.decode(track):
                if sound.pts is not None and sound.time_base:
                    sound.pts = onward(sound.pts, sound.duration, sound.time_base)
                yield from stream.encode(sound)
        yield from stream.encode(None)

    if track.codec_context.name == "aac":
        stream = container.add_stream_from_template(track)
        return copied()
    stream = container.add_stream("aac", 48_000, layout="stereo")
    return converted()
