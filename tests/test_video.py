"""Videos as users have them, streams, and the live view. OpenCV and Chromium judge the files."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageGrab

from onelook import Detector, OnelookError
from onelook.api import outputs
from onelook.media import video
from onelook.media.draw import class_colour

from .making import NAMES, scene, write


def moving(number, size=(160, 120)):
    """A red block that moves right by a pixel a frame."""
    pixels = scene(np.random.default_rng(0), size, 0)[0]
    pixels[30:70, 20 + number % 60 : 60 + number % 60] = (230, 30, 30)
    return pixels


def film(
    path,
    rate=25,
    times=None,
    size=(160, 120),
    turned=0,
    sound=None,
    codec="libx264",
    start=0,
    frames=30,
):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, {"g": "10"})
        stream.codec_context.width, stream.codec_context.height = (
            size[::-1] if turned % 180 else size
        )
        stream.codec_context.pix_fmt = (
            "yuv444p" if size[0] % 2 else "yuvj420p" if codec == "mjpeg" else "yuv420p"
        )
        tick = stream.codec_context.time_base = Fraction(1, 1000) if times else 1 / Fraction(rate)
        if turned:
            stream.set_display_rotation(turned)
        track = sound and container.add_stream(sound, 48000, layout="mono")
        for number, at in enumerate(times or range(frames)):
            pixels = np.ascontiguousarray(np.rot90(moving(number, size), -turned // 90))
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = at + start, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if track:
            tone = (
                np.sin(np.arange(48000 * frames // rate) * 2 * np.pi * 440 / 48000, dtype="f")[None]
                / 2
            )
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            samples.sample_rate, samples.pts, samples.time_base = (
                48000,
                48000 * start // rate,
                Fraction(1, 48000),
            )
            container.mux([*track.encode(samples), *track.encode()])
    return path


def played(path):
    """Each frame's time and upright RGB pixels, by OpenCV."""
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append((capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, frame[..., ::-1]))
    return frames


def length(path):
    with av.open(str(path)) as container:
        return container.duration / av.time_base


CASES = {
    "ntsc.mp4": {"rate": Fraction(30000, 1001)},
    "variable.mkv": {"times": np.cumsum([0, *[20, 100, 33] * 9, 40, 40]).tolist()},
    "odd.mp4": {"size": (161, 121)},
    "phone.MOV": {"turned": -90, "sound": "aac"},
    "old.avi": {"codec": "mjpeg", "sound": "pcm_s16le"},
    "late.ts": {"start": 500, "sound": "mp2"},
}


@pytest.mark.parametrize("name", CASES)
def test_a_video_keeps_every_frame_its_time_and_its_sound(cli, run, browser, name):
    source = film(Path(name), **CASES[name]).rename(f"录像 {name}")
    lines = cli("predict", source, "-m", run.folder, "--json", "--out", "out").lines
    assert [line["frame"] for line in lines] == list(range(30))
    for n, line in enumerate(lines):
        assert line["detections"][0]["box"] == pytest.approx([20 + n, 30, 60 + n, 70], abs=5)
    out = shutil.copy(Path("out", source.stem + ".mp4"), "plain.mp4")
    before, after = played(shutil.copy(source, name)), played(out)
    assert np.diff([at for at, _ in after]) == pytest.approx(
        np.diff([at for at, _ in before]), abs=1e-3
    )
    assert length(out) == pytest.approx(length(source), abs=0.05)
    drawn = after[29][1].astype(int)
    assert (
        abs(
            drawn[80:120, :160] - moving(29, CASES[name].get("size", (160, 120)))[80:120, :160]
        ).mean()
        < 4
    )
    assert (
        abs(drawn[50, 70] - (230, 30, 30)).max() < 12
        and (abs(drawn - class_colour(0)).max(2) < 60).any()
        | (abs(drawn - class_colour(1)).max(2) < 60).any()
    )
    if "sound" in CASES[name]:
        with av.open(out) as container:
            heard = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
        assert abs(np.fft.rfft(heard[4800:52800])).argmax() == 440

    page = browser.new_page()
    page.goto(write(Path("page.html"), f"<video muted src={out}></video>").absolute().as_uri())
    seen = page.evaluate(
        "v => v.play().then(() => [v.videoWidth, v.duration])", page.query_selector("video")
    )
    assert seen == pytest.approx([drawn.shape[1], length(source)], abs=0.05)


def test_joined_recordings_reordered_frames_and_a_gbk_title_play_evenly(cli, run):
    write(Path("in/joined.ts"), film(Path("a.ts"), sound="aac").read_bytes() * 2)
    write(
        Path("in/titled.avi"),
        film(Path("a.avi")).read_bytes().replace(b"Lavf", "标题".encode("gbk")),
    )
    write(Path("out/desktop.ini"), "")
    cli("predict", "in", "-m", run.folder, "--out", "out")
    for name, frames in (("joined", 60), ("titled", 30)):
        assert [at for at, _ in played(f"out/{name}.mp4")][1:] == pytest.approx(
            np.arange(1, frames) / 25, abs=0.03
        )
    assert Path("out/.onelook-results").exists()


def test_a_damaged_video_gives_what_could_be_read_and_the_count(cli, run):
    whole = film(Path("a.avi"), codec="mjpeg", frames=90).read_bytes()
    write(Path("clips/cut.avi"), whole[: len(whole) // 2])
    write(Path("clips/junk.mp4"), b"no video")
    write(Path("clips/list.mp4"), "ffconcat version 1.0\nfile cut.avi")
    outcome = cli("predict", "clips", "-m", run.folder, "--json", "--out", "out")
    done = len(played("out/cut.mp4"))
    assert 30 < done == len(outcome.lines) < 60 and f"{done} of 90 frames were read" in outcome.err
    assert "junk.mp4: cannot be opened" in outcome.err and "2 skipped" in outcome.err


def test_ctrl_c_leaves_a_playable_video_and_whole_tables(cli, run, monkeypatch):
    dumps = outputs.json.dumps
    monkeypatch.setattr(
        outputs.json,
        "dumps",
        lambda v, **k: signal.raise_signal(signal.SIGINT) if v["frame"] == 12 else dumps(v, **k),
    )
    said = cli(
        "predict",
        film(Path("a.mp4"), sound="aac"),
        "-m",
        run.folder,
        "--out",
        "out",
        "--save",
        "jsonl",
    ).err
    assert "13 frames done" in said and len(played("out/a.mp4")) == 13 and length("out/a.mp4") < 0.7
    assert len(Path("out/detections.jsonl").read_text("utf-8").splitlines()) == 12


def test_frames_are_lazy_and_can_be_cropped_counted_and_limited(cli, run):
    path, detector = film(Path("a.mp4"), frames=200), Detector.load(run)
    first = next(detector.stream(path))
    assert (first.frame.number, first.pixels.shape, first.detections.names) == (
        0,
        (120, 160, 3),
        [NAMES[0]],
    )
    source = video.Video(str(path))
    assert (
        len(list(islice(detector.watch(source, detector.policy(), id), 2))) == 2 < source.read < 60
    )
    out = cli(
        "predict",
        path,
        "-m",
        run.folder,
        "--frames",
        3,
        "--count",
        "--crop",
        "--save",
        "txt",
        "--no-draw",
        "--out",
        "o",
    ).out
    assert out.splitlines()[-2:] == [f"a.mp4, frame 2: 1 {NAMES[0]}", f"In all: 3 {NAMES[0]}"]
    assert (
        len(list(Path("o").glob("crops/*/a.mp4-*.jpg"))) == 3
        and Path("o/txt/a.mp4/000002.txt").exists()
    )
    assert "is for pictures" in cli("predict", path, "--save", "voc", fails=True).err


class Camera:
    """An IP camera's MJPEG over HTTP, at 50 frames a second. It hangs up after each 40."""

    def __init__(self):
        self.listener, self.sent, self.calls = socket.create_server(("127.0.0.1", 0)), 0, 0
        self.url = f"http://user:secret@127.0.0.1:{self.listener.getsockname()[1]}/cam?key=secret"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self.listener.accept()[0] as client, suppress(OSError):
                    self.calls += 1
                    client.recv(4096)
                    client.sendall(
                        b"HTTP/1.0 200 OK\r\n"
                        b"Content-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n"
                    )
                    for _ in range(40):
                        pixels = moving(0)
                        pixels[100:] = 2 * self.sent % 256  # tells when it was sent
                        jpeg = cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()
                        client.sendall(
                            b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                            % (len(jpeg), jpeg)
                        )
                        self.sent += 1
                        time.sleep(0.02)

    def close(self):
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.setattr(video, "PATIENCE", 2.5)
    yield (made := Camera())
    made.close()


def test_a_stream_drops_stale_frames_reconnects_and_ends(run, camera):
    detector, numbers = Detector.load(run), []
    detector(moving(0))
    for found in detector.video(camera.url):
        numbers.append(found.frame.number)
        assert found.detections.names[:1] == [NAMES[0]] and "secret" not in found.source
        time.sleep(0.15)  # a slow consumer
        if camera.calls == 2:
            camera.close()
    assert numbers[-1] >= 75 and len(numbers) < 30 and found.pixels[110].mean() > 150


def test_a_camera_is_recorded_and_its_secret_is_not(cli, run, camera, monkeypatch):
    outcome = cli("predict", camera.url, "-m", run.folder, "--frames", 5, "--json", "--out", "out")
    assert len(played("out/stream.mp4")) == 5 and "secret" not in outcome.out + outcome.err
    opened, real = [], av.open
    monkeypatch.setattr(av, "open", lambda name, **how: opened.append(name) or real(camera.url))
    assert len(cli("predict", 1, "-m", run.folder, "--frames", 2, "--json").lines) == 2
    assert "1" in opened[0]


def test_an_absent_camera_is_explained(run):
    with pytest.raises(OnelookError, match="99: "):
        Detector.load(run).video(99)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_show_without_a_display_says_what_to_do(cli, run, blocks, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "--out" in cli("predict", blocks, "-m", run.folder, "--show", fails=True).err


@pytest.fixture
def screen():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "400x300x24", "-nolisten", "tcp"],
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def test_the_window_steps_through_pictures_and_plays_video_until_esc(run, screen):
    def shown(test):
        for _ in range(300):
            if test(pixels := np.array(ImageGrab.grab(xdisplay=screen["DISPLAY"])).astype(int)):
                return pixels
            time.sleep(0.05)
        raise AssertionError("it never appeared")

    def left_of_block(pixels):
        return np.nonzero(abs(pixels[50] - (230, 30, 30)).max(1) < 30)[0].min(initial=999)

    def press(key):
        subprocess.run(["xdotool", "mousemove", "50", "100", "key", key], env=screen, check=True)

    for n in (0, 50):
        write(Path(f"in/{n}.png"), Image.fromarray(moving(n)))
    film(Path("in/z.mp4"), frames=1500)
    command = [sys.executable, "-m", "onelook", "predict", "in", "-m", run.folder, "--show"]
    with subprocess.Popen(command, env=screen, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            for key, left in (("Right", 20), ("Left", 70), ("space", 20), ("space", 70)):
                shown(lambda pixels, left=left: abs(left_of_block(pixels) - left) < 6)
                press(key)
            live = shown(lambda pixels: 35 < left_of_block(pixels) < 55)
            assert live[2, 2].tolist() == [0, 0, 0] and live[:24, :60].max() > 200  # the FPS
            press("Escape")
            assert (
                "2 pictures and" in process.communicate(timeout=20)[1] and process.returncode == 0
            )
        finally:
            process.kill()
    assert not Path("runs").exists()
